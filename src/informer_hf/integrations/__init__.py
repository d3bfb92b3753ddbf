"""Checkpoints, the Hub, and the tools around Transformers."""
