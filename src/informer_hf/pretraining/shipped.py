"""Where the pretrained checkpoint lies. This module imports nothing slow."""

from pathlib import Path

PRETRAINED: str = str(Path(__file__).with_name("informer-small"))
