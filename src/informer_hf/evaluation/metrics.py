"""Forecast scores. Each is a ratio of sums, so that any grouping of the same cells is cheap."""

import numpy as np
import pandas as pd

from informer_hf.inference.quantiles import Forecasts

WQL_LEVELS = [round(0.1 * tenth, 1) for tenth in range(1, 10)]


def cell_terms(
    forecasts: Forecasts, levels: list[float], truth: np.ndarray, units: np.ndarray
) -> dict[str, np.ndarray]:
    """What each cell adds to each sum, (windows, horizon, targets). `units` holds each window's MASE scales.

    Without a median among the `levels`, the mean takes its place. What needs other levels that are not there is NaN.
    """
    observed = ~np.isnan(truth)
    truth = np.where(observed, truth, 0)
    quantile = {level: forecasts.quantiles[:, at] for at, level in enumerate(levels)}
    point, interval = quantile.get(0.5, forecasts.mean), interval_of(levels)
    error, size = np.abs(truth - point), np.abs(truth) + np.abs(point)
    scalable = np.broadcast_to(units[:, None] > 0, truth.shape)
    pinball = np.full_like(truth, 0 if levels else np.nan)
    for level in levels:
        miss = truth - quantile[level]
        pinball += miss * (level - (miss < 0)) * (2 / len(levels))
    terms = {
        "cells": observed,
        "scalable": scalable,
        "scaled": np.divide(error, units[:, None], out=np.zeros_like(error), where=scalable),
        "absolute": error,
        "squared": np.square(truth - forecasts.mean),
        "relative": np.divide(2 * error, size, out=np.zeros_like(error), where=size > 0),
        "pinball": pinball,
        "scaled_pinball": np.divide(pinball, units[:, None], out=np.zeros_like(error), where=scalable),
        "excess": forecasts.mean - truth,
        "size": np.abs(truth),
        "covered": (quantile[interval[0]] <= truth) & (truth <= quantile[interval[1]]) if interval else np.nan,
    }
    return {name: term * observed for name, term in terms.items()}


def interval_of(levels: list[float]) -> tuple[float, float] | None:
    """The levels between which coverage counts: the 80% interval if it is there, and else the widest."""
    if {0.1, 0.9} <= set(levels):
        return 0.1, 0.9
    return (min(levels), max(levels)) if len(levels) > 1 else None


def scores(sums: pd.DataFrame) -> pd.DataFrame:
    size = sums["size"].where(sums["size"] > 0)
    return pd.DataFrame(
        {
            "MASE": sums["scaled"] / sums["scalable"],
            "WQL": sums["pinball"] / size,
            "MAE": sums["absolute"] / sums["cells"],
            "MSE": sums["squared"] / sums["cells"],
            "sMAPE": sums["relative"] / sums["cells"],
            "coverage": sums["covered"] / sums["cells"],
            "SQL": sums["scaled_pinball"] / sums["scalable"],
            "WAPE": sums["absolute"] / size,
            "bias": sums["excess"] / size,
        }
    )
