"""A Forecaster, fitted or pretrained, as a gluonts Predictor."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol

import numpy as np
from gluonts.model import Predictor, SampleForecast

from informer_hf.data.loading import Declared
from informer_hf.data.schema import Schema
from informer_hf.data.sources import check_periods, entries_as_table
from informer_hf.inference.forecasts import cutter_of, last_windows
from informer_hf.inference.paths import model_samples
from informer_hf.model.prediction import InformerForPrediction

ENTRIES_AT_ONCE = 4096


class FittedForecaster(Protocol):
    """What the predictor needs of a `Forecaster`, which lies above this package and so cannot be imported."""

    prediction_length: int

    @property
    def model(self) -> InformerForPrediction: ...

    @property
    def columns(self) -> Schema | Declared: ...


class InformerPredictor(Predictor):
    """A Forecaster, fitted or pretrained, as a gluonts Predictor.

    Args:
        forecaster: With at most one id column.
        num_samples: Paths in each forecast.
        seed: Of the draws.
    """

    def __init__(self, forecaster: FittedForecaster, num_samples: int = 100, seed: int = 0) -> None:
        super().__init__(forecaster.prediction_length)
        self.model, self.num_samples, self.seed = forecaster.model, num_samples, seed
        columns = forecaster.columns
        ids = columns.roles.ids or ["item_id"]
        if len(ids) > 1:
            raise ValueError("A gluonts entry has one item_id, but this forecaster has several id columns.")
        time = columns.time_name if isinstance(columns, Schema) else "timestamp"
        self.id_name, self.columns = ids[0], replace(columns, roles=replace(columns.roles, ids=ids, time=[time]))

    def predict(self, dataset: Iterable[Any], num_samples: int | None = None) -> Iterator[SampleForecast]:
        """Forecast from the end of each entry's target.

        Args:
            dataset: Entries with `start`, `target`, and any covariates that the model was fitted on.
            num_samples: Overrides the constructor's.

        Returns:
            A forecast for each entry, in order, with `samples` of (samples, horizon[, targets]).
        """
        entries, done = iter(dataset), 0
        while chunk := list(islice(entries, ENTRIES_AT_ONCE)):
            check_periods(chunk, self.columns.frequency)
            ids = [done + at if entry.get("item_id") is None else entry["item_id"] for at, entry in enumerate(chunk)]
            paths: dict[int, np.ndarray] = {}
            for turn, group in enumerate(_with_distinct_ids(ids)):
                named = [{**chunk[at], self.id_name: ids[at]} for at in group]
                paths |= dict(
                    zip(group, self._sample(named, num_samples or self.num_samples, done + turn), strict=True)
                )
            for at, entry in enumerate(chunk):
                start = entry["start"] + np.shape(entry["target"])[-1]
                yield SampleForecast(paths[at], start, item_id=entry.get("item_id"))
            done += len(chunk)

    def _sample(self, entries: list[dict[str, Any]], samples: int, turn: int) -> np.ndarray:
        columns, id_name = self.columns, self.id_name
        table = entries_as_table(entries, columns.roles, columns.frequency)
        frame = table.frame
        lengths = {entry[id_name]: np.shape(entry["target"])[-1] for entry in entries}
        is_history = frame.groupby(id_name, sort=False).cumcount() < frame[id_name].map(lengths)
        future = None if is_history.all() else replace(table, frame=frame[~is_history])
        cutter = cutter_of(self.model, columns, replace(table, frame=frame[is_history]), future, align="series")
        paths = model_samples(self.model, cutter, last_windows(cutter), samples, seed=self.seed + turn)
        return paths[cutter.store.keys.reset_index().set_index(id_name)["index"].loc[list(lengths)].to_numpy()]


def _with_distinct_ids(ids: list[Any]) -> list[list[int]]:
    """Several test windows of one series share its id, so they are forecast in turns."""
    seen: Counter[Any] = Counter()
    turns: dict[int, list[int]] = {}
    for at, name in enumerate(ids):
        turns.setdefault(seen[name], []).append(at)
        seen[name] += 1
    return list(turns.values())
