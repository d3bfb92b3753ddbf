"""The recipe, the draft, the training loop and calibration."""
