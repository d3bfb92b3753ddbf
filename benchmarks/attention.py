"""The shipped model with its attention cut off, for the variants in suite.py."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from unittest.mock import patch

import torch

from informer_hf import PRETRAINED, InformerForPrediction
from informer_hf.model.network.analogues import Analogues
from informer_hf.model.prior.mixer import DraftMixer
from informer_hf.pretraining.run import Pretraining, pretrain

RECOVERY = Pretraining(steps=1000, learning_rate=0.001, seed=1)


@dataclass
class Variant:
    copies: bool  # from past cycles: in the pretrained model, and as the adapter's analogues
    encodes: bool  # whether the encoder and the decoder reach the forecast

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Patches the classes, since `fit` builds new models and hooks would be lost."""
        mix, find_analogues = DraftMixer.forward, Analogues.forward

        def cut_mix(mixer, decoded, window):
            if not self.copies:
                cycles = replace(window.cycles, available=torch.zeros_like(window.cycles.available))
                window = replace(window, cycles=cycles)
            return mix(mixer, decoded if self.encodes else 0 * decoded, window)

        def cut_analogues(analogues, steps):
            found = find_analogues(analogues, steps)
            return found if self.copies else 0 * found

        with patch.object(DraftMixer, "forward", cut_mix), patch.object(Analogues, "forward", cut_analogues):
            yield

    @cached_property
    def checkpoint(self) -> tempfile.TemporaryDirectory:
        """The shipped weights, pretrained on so that the rest can make up for what is cut."""
        model, folder = InformerForPrediction.from_pretrained(PRETRAINED), tempfile.TemporaryDirectory()
        with self.in_force():
            pretrain(model, RECOVERY)
        model.save_pretrained(folder.name)
        return folder


NO_ATTENTION = Variant(copies=False, encodes=False)
VARIANTS = {
    "nothing cut": Variant(copies=True, encodes=True),
    "no copying": Variant(copies=False, encodes=True),
    "no encoder or decoder": Variant(copies=True, encodes=False),
    "no attention": NO_ATTENTION,
    "fitted, no attention": NO_ATTENTION,
}
