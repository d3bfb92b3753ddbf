"""Is ProbSparse safe here? Compares it with full attention, head by head and in the forecast."""

import math
import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from informer_hf.model.configuration import InformerConfig
from informer_hf.model.merging import merged
from informer_hf.model.network.prob_sparse import ProbSparseAttention, active_count, set_sampling_factor
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FACTORS, FULL = (1, 2, 3, 5, 8, 16), 10**6
COMPARED_WINDOWS, SAMPLED_ROWS, MAP_SIZE = 8, 256, 128
# Up to this error, a head's sparse output counts as its full output; and likewise for the forecast's error.
TOLERATED_OUTPUT_ERROR, TOLERATED_LOSS = 0.25, 0.01
CROSSOVER_TOKENS = 128  # below about this many tokens, the fused kernel is no slower


@dataclass(repr=False)
class Diagnosis:
    """How ProbSparse compares with full attention. Printing it gives the tables and the recommendation.

    Attributes:
        heads: For each `layer` and `head`: `tokens`, `active_share`, `score_correlation` and `output_error`.
        scores: By layer and head, the first window's sparsity scores, falling: (tokens,).
        attention_map: Full attention of the least faithful head: (sampled queries, pooled keys).
        sweep: For each `method`: `sampling_factor`, `error`, `change_from_full` and `seconds`.
        sampling_factor: The model's own.
    """

    heads: pd.DataFrame
    scores: dict[tuple[int, int], np.ndarray]
    attention_map: np.ndarray
    sweep: pd.DataFrame
    sampling_factor: int

    @property
    def sparse_is_safe(self) -> bool:
        """Its output must be near full attention's, and its forecast error, if there are labels, no worse."""
        return bool(self.heads["output_error"].max() <= TOLERATED_OUTPUT_ERROR and not self._loss > TOLERATED_LOSS)

    @property
    def recommendation(self) -> str:
        """What to do about the attention, and why, in a sentence or two."""
        error, tokens = self.heads["output_error"].max(), int(self.heads["tokens"].max())
        if (self.heads["active_share"] == 1).all():
            return f"Nothing to change: with {tokens} tokens every query is active, so this is already full attention."
        forecast = (
            "" if math.isnan(self._loss) else f", and its forecast error is {self._loss:+.1%} against full attention's"
        )
        evidence = f"its least faithful head is {error:.0%} off full attention{forecast}"
        if self.sparse_is_safe:
            short = f" At {tokens} tokens it saves no time, though." if tokens <= CROSSOVER_TOKENS else ""
            return f"Keep ProbSparse at sampling factor {self.sampling_factor}: {evidence}.{short}"
        if self._loss <= TOLERATED_LOSS:
            return (
                f"Try attention_type='full' and compare backtests: ProbSparse is not close to it here ({evidence}). "
                "These weights forecast no worse for that, so keep ProbSparse if full attention is too slow."
            )
        return f"Use attention_type='full', or a larger sampling factor: ProbSparse is not safe here, as {evidence}."

    @property
    def _loss(self) -> float:
        errors = self.sweep.set_index("method")["error"]
        return float(errors[f"sparse {self.sampling_factor}"] / errors["full"] - 1) if errors["full"] > 0 else math.nan

    def __repr__(self) -> str:
        tables = (
            table.to_string(index=False, float_format="{:.3g}".format, na_rep="") for table in (self.heads, self.sweep)
        )
        return "\n\n".join([*tables, self.recommendation])

    def plot(self, path: str | Path | None = None) -> "Figure":
        """Draw the attention map, the sparsity scores, and the forecast by sampling factor.

        Args:
            path: An image file to write too.

        Returns:
            The figure.
        """
        from informer_hf.evaluation.plots import plot_diagnosis  # matplotlib is slow to import

        return plot_diagnosis(self, path)


def diagnose_attention(
    model: InformerForPrediction, batch: Mapping[str, Any], baseline: Tensor | None = None
) -> Diagnosis:
    """Compare ProbSparse with full attention on one batch, head by head and in the forecast.

    Args:
        model: With either kind of attention. It is not changed.
        batch: The tensors that `ModelInputs` describes. With `future_values`, the forecasts are scored too.
        baseline: Another forecast to score beside them, (batch, horizon[, targets]).

    Returns:
        The comparison, with a recommendation.
    """
    with torch.random.fork_rng([]):
        sparse = InformerForPrediction(InformerConfig.from_dict(model.config.to_dict(), attention_type="prob"))
    sparse.load_state_dict(deepcopy(merged(model).state_dict()))
    sparse.to(model.device, model.dtype).eval().requires_grad_(False)
    seen: list[tuple[ProbSparseAttention, Tensor]] = []
    hooks = [
        layer.self_attn.register_forward_pre_hook(lambda module, arguments: seen.append((module, arguments[0])))
        for layer in sparse.get_encoder().layers
    ]
    sparse.model.run(sparse.model.steps(sparse.unlabelled_inputs(**batch)[:COMPARED_WINDOWS]))
    for hook in hooks:
        hook.remove()
    rows, scores, maps = [], {}, []
    for layer, (attention, hidden) in enumerate(seen):
        for head, (row, curve, picture) in enumerate(_compare(attention, hidden)):
            rows.append({"layer": layer, "head": head} | row)
            scores[layer, head] = curve
            maps.append(picture)
    heads = pd.DataFrame(rows)
    worst = maps[heads["output_error"].argmax()]
    return Diagnosis(heads, scores, worst, _sweep(sparse, batch, baseline), model.config.sampling_factor)


@torch.no_grad()
def _compare(attention: ProbSparseAttention, hidden: Tensor) -> list[tuple[dict[str, Any], np.ndarray, np.ndarray]]:
    """Full attention is worked out for a sample of the rows only, so this stays linear in the length."""
    tokens = hidden.shape[1]
    count = active_count(tokens, attention.sampling_factor)
    rows = (
        torch.randperm(tokens, generator=torch.Generator().manual_seed(0))[:SAMPLED_ROWS]
        .sort()
        .values.to(hidden.device)
    )
    sampled = attention.sparsity(hidden).float()
    active = torch.zeros_like(sampled, dtype=torch.bool).scatter_(-1, sampled.topk(count).indices, True)[..., rows]
    queries, (keys, values) = attention.split_heads(attention.q_proj(hidden[:, rows])), attention.project(hidden)
    found = []
    for head in range(attention.num_heads):
        logits = (queries[:, head] @ keys[:, head].mT * attention.scale).float()
        distance, weights = logits.logsumexp(dim=-1) - logits.mean(dim=-1), logits.softmax(dim=-1)  # KL, plus ln L
        full = weights @ values[:, head].float()
        error = (full - values[:, head].float().mean(dim=1, keepdim=True)) * ~active[:, head, :, None]
        ranks = [part.argsort().argsort().flatten().float() for part in (sampled[:, head, rows], distance)]
        row = {
            "tokens": tokens,
            "active_share": count / tokens,
            "score_correlation": float(torch.corrcoef(torch.stack(ranks))[0, 1]),
            "output_error": float(error.norm(dim=-1).sum() / full.norm(dim=-1).sum().clamp(min=1e-12)),
        }
        picture = torch.nn.functional.adaptive_avg_pool1d(weights[0], min(tokens, MAP_SIZE)) * tokens
        found.append((row, sampled[0, head].sort(descending=True).values.cpu().numpy(), picture.cpu().numpy()))
    return found


def _sweep(model: InformerForPrediction, batch: Mapping[str, Any], baseline: Tensor | None) -> pd.DataFrame:
    def median(factor: int) -> tuple[Tensor, float]:
        set_sampling_factor(model.get_encoder(), factor)
        start = time.perf_counter()
        found = (
            model.predict_quantiles([0.5], torch.Generator(model.device).manual_seed(0), **batch).quantiles[:, 0].cpu()
        )
        return found, time.perf_counter() - start

    median(1)  # a warm-up
    runs = {
        f"sparse {factor}": (factor, *median(factor)) for factor in sorted({*FACTORS, model.config.sampling_factor})
    }
    runs["full"] = (math.nan, *median(FULL))  # type: ignore[assignment]
    full, labels = runs["full"][1], batch.get("future_values")
    if baseline is not None:
        runs["linear"] = (math.nan, baseline.view_as(full), math.nan)  # type: ignore[assignment]
    truth = torch.full_like(full, math.nan) if labels is None else labels.cpu().view_as(full)
    if "future_observed_mask" in batch:
        truth = truth.where(batch["future_observed_mask"].cpu().view_as(full) != 0, math.nan)
    unit = batch["loss_scale"].cpu().view(len(full), 1, *full.shape[2:]) if "loss_scale" in batch else 1
    table = [
        (name, factor, *(float(((found - other).abs() / unit).nanmean()) for other in (truth, full)), seconds)
        for name, (factor, found, seconds) in runs.items()
    ]
    return pd.DataFrame(table, columns=["method", "sampling_factor", "error", "change_from_full", "seconds"])
