"""Which series get a forecast from their end: not those that stopped long ago, nor those that are yet to start."""

from dataclasses import replace

import numpy as np

from informer_hf.data.grid import series_names, time_name
from informer_hf.data.store import SeriesStore, check_align

# Collections such as the M competitions' put series from different years in one table. It has no common end if more
# than this share of them stop well before it does, on more than this many dates; or if over half and this many do.
MOST_EARLY_SHARE, MOST_END_DATES = 0.25, 4
EARLY_DAYS = 28


def without_ended(store: SeriesStore, horizon: int, align: str | None) -> SeriesStore:
    """The store with its `left_out` settled, and with a caution for each kind. `align` None decides from the table."""
    ends, is_new, cautions = store.first_steps + store.lengths, store.lengths == 0, []
    if align is not None:
        check_align(align)
    is_gone = (ends + horizon <= store.end) & ~is_new & (align != "series")
    if align is None and is_gone.any() and not _has_common_end(store, is_gone):
        cautions.append(
            f"The series end on unrelated dates, so each is forecast from its own end, and {is_gone.sum():,} of them "
            "for dates before the table's last. To leave those out, pass align='calendar' (--align calendar). If a "
            "step with no row is zero, pass absent='zero' (--absent zero)."
        )
        is_gone[:] = False
    has_ended = (is_gone | store.left_out) & ~is_new
    if has_ended.any():
        (last,) = store.frequency.times(np.array([store.end - 1]))
        cautions.append(
            f"No forecast for {has_ended.sum():,} series that ended before the table does ({time_name(last)}): "
            f"{series_names(store.keys, np.flatnonzero(has_ended))}. If a step with no row is zero, pass absent='zero' "
            "(--absent zero). To forecast each series from its own end, pass align='series' (--align series)."
        )
    if is_new.any():
        names = series_names(store.keys, np.flatnonzero(is_new))
        cautions.append(f"No forecast for {is_new.sum():,} series with no whole step of history yet: {names}.")
    if (has_ended | is_new).all():
        raise ValueError(f"There is no series to forecast. {' '.join(cautions)}")
    return replace(store, left_out=has_ended | is_new, cautions=[*store.cautions, *cautions])


def _has_common_end(store: SeriesStore, is_gone: np.ndarray) -> bool:
    """Yearly figures have none either: some are published many years later than others."""
    is_yearly = store.frequency.unit == "month" and store.frequency.size >= 12
    lags = store.end - store.first_steps - store.lengths
    is_early = is_gone | (lags * store.frequency.days_per_step >= EARLY_DAYS)
    is_scattered = is_early.mean() > MOST_EARLY_SHARE and len(np.unique(lags[is_early])) > MOST_END_DATES
    most_are_early = is_early.mean() > 0.5 and is_early.sum() > MOST_END_DATES
    return not (is_yearly or is_scattered or most_are_early)
