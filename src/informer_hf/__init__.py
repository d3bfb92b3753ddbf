"""Probabilistic long-horizon forecasting with Informer, compatible with Hugging Face Transformers."""

from importlib import import_module
from typing import TYPE_CHECKING

from wrapt import register_post_import_hook

from informer_hf.pretraining.shipped import PRETRAINED

__version__ = "0.1.0"

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "InformerConfig": "model.configuration",
    "InformerModel": "model.modeling",
    "InformerForPrediction": "model.prediction",
    "InformerPreTrainedModel": "model.base",
    "InformerEncoder": "model.network.encoder",
    "InformerDecoder": "model.network.decoder",
    "ProbSparseAttention": "model.network.prob_sparse",
    "Forecaster": "forecaster",
    "WindowDataset": "integrations.window_dataset",
    "collate_windows": "integrations.window_dataset",
    "InformerPredictor": "integrations.gluonts_predictor",
    "diagnose_attention": "evaluation.diagnosis",
    "read_table": "files.read",
    "score_forecast": "evaluation.grading",
}
__all__ = [
    "PRETRAINED",
    "Forecaster",
    "InformerConfig",
    "InformerDecoder",
    "InformerEncoder",
    "InformerForPrediction",
    "InformerModel",
    "InformerPreTrainedModel",
    "InformerPredictor",
    "ProbSparseAttention",
    "WindowDataset",
    "collate_windows",
    "diagnose_attention",
    "read_table",
    "score_forecast",
]

# Importing these modules registers our classes, as soon as transformers has the place for them.
register_post_import_hook(lambda _: import_module(".integrations.auto", __name__), "transformers")
register_post_import_hook(lambda _: import_module(".integrations.pipeline", __name__), "transformers.pipelines")
register_post_import_hook(lambda _: import_module(".integrations.trainer", __name__), "transformers.trainer")

if TYPE_CHECKING:
    from informer_hf.evaluation.diagnosis import diagnose_attention
    from informer_hf.evaluation.grading import score_forecast
    from informer_hf.files.read import read_table
    from informer_hf.forecaster import Forecaster
    from informer_hf.integrations.gluonts_predictor import InformerPredictor
    from informer_hf.integrations.window_dataset import WindowDataset, collate_windows
    from informer_hf.model.base import InformerPreTrainedModel
    from informer_hf.model.configuration import InformerConfig
    from informer_hf.model.modeling import InformerModel
    from informer_hf.model.network.decoder import InformerDecoder
    from informer_hf.model.network.encoder import InformerEncoder
    from informer_hf.model.network.prob_sparse import ProbSparseAttention
    from informer_hf.model.prediction import InformerForPrediction
else:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
