"""The stages of a fit that starts from the pretrained model. `stages.py` runs them in order."""
