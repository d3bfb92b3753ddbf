"""Forecast scores. Each is a ratio of sums, so that any grouping of the same cells is cheap."""

import numpy as np
import pandas as pd

from informer_hf.inference.forecasts import Forecasts

WQL_LEVELS = [round(0.1 * tenth, 1) for tenth in range(1, 10)]


def cell_terms(
    forecasts: Forecasts, levels: list[float], truth: np.ndarray, units: np.ndarray
) -> dict[str, np.ndarray]:
    """What each cell adds to each sum, (windows, horizon, targets). `units` holds each window's MASE scales."""
    observed = ~np.isnan(truth)
    truth = np.where(observed, truth, 0)
    quantile = {level: forecasts.quantiles[:, at] for at, level in enumerate(levels)}
    error, size = np.abs(truth - quantile[0.5]), np.abs(truth) + np.abs(quantile[0.5])
    scalable = np.broadcast_to(units[:, None] > 0, truth.shape)
    pinball = np.zeros_like(truth)
    for level in WQL_LEVELS:
        miss = truth - quantile[level]
        pinball += miss * (level - (miss < 0))
    terms = {
        "cells": observed,
        "scalable": scalable,
        "scaled": np.divide(error, units[:, None], out=np.zeros_like(error), where=scalable),
        "absolute": error,
        "squared": np.square(truth - forecasts.mean),
        "relative": np.divide(2 * error, size, out=np.zeros_like(error), where=size > 0),
        "pinball": 2 * pinball / len(WQL_LEVELS),
        "scaled_pinball": np.divide(
            2 * pinball / len(WQL_LEVELS), units[:, None], out=np.zeros_like(error), where=scalable
        ),
        "excess": forecasts.mean - truth,
        "size": np.abs(truth),
        "covered": (quantile[0.1] <= truth) & (truth <= quantile[0.9]),
    }
    return {name: term * observed for name, term in terms.items()}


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
