"""Which series, or which groups of them, a plot shows."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from informer_hf.data.schema import labels
from informer_hf.tables.columns import list_names

USUAL_PANELS, MOST_PANELS = 4, 24
type Chosen = Hashable | Sequence[Hashable] | None


def chosen_rows(keys: pd.DataFrame, targets: list[str], series: Chosen, most: int | None) -> np.ndarray:
    """Places in `keys`, which has the ids of each panel on offer, in the order that they were asked for.

    A value picks the panels with it in any id column or as their target. A tuple, or text with commas, names all ids.
    """
    if most is not None and not 1 <= most <= MOST_PANELS:
        raise ValueError(f"max_series must be from 1 to {MOST_PANELS}, not {most}.")
    if series is None:
        return np.arange(len(keys))[: most or USUAL_PANELS]
    parts = [labels(column) for _, column in keys.items()]
    whole = [",".join(names) for names in zip(*parts, strict=True)] if parts else targets
    names, rows = np.array([whole, targets, *parts], dtype=object), []
    for wanted in [series] if isinstance(series, Hashable) else series:
        name = ",".join(map(str, wanted)) if isinstance(wanted, tuple) else str(wanted)
        found = np.flatnonzero((names == name).any(axis=0))
        if not len(found):
            offered = list_names(list(dict.fromkeys(whole)), 5)
            raise ValueError(f"There is no series {name!r} (--plot-series) with a forecast. There are {offered}.")
        rows += found.tolist()
    if not rows:
        raise ValueError("`series` is empty. Name at least one, or leave it out.")
    return np.array(list(dict.fromkeys(rows)))[: most or MOST_PANELS]
