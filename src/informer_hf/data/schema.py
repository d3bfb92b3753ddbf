"""What a fitted forecaster knows about its tables: roles, frequency, vocabularies and covariate scales."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency
from informer_hf.data.roles import Roles
from informer_hf.tables.columns import as_numbers, is_mostly_numbers, mixes_digits_and_words

UNKNOWN = 0  # the code of a category or series that training never saw


@dataclass
class Schema:
    roles: Roles
    time_name: str
    frequency: Frequency
    aggregate: str | None = None
    holidays: str | None = None
    joint: bool = False
    # Every covariate is in one of these two. A category's code is its place in the vocabulary, plus one.
    vocabularies: dict[str, list[str]] = field(default_factory=dict)
    moments: dict[str, list[float]] = field(default_factory=dict)  # mean and standard deviation
    series: list[str] = field(default_factory=list)
    trained_until: list[int] = field(default_factory=list)  # for each of `series`, the first step not trained on
    signed_targets: list[str] = field(default_factory=list)
    fractional_targets: list[str] = field(default_factory=list)
    calendar: list[str] = field(default_factory=list)
    embeds_series: bool = False  # only wrapped checkpoints do; otherwise an id can be named as a static covariate
    holiday_names: list[str] = field(default_factory=list)  # the vocabulary of the calendar's holiday field
    support: dict[str, bool] = field(default_factory=dict)  # `nonnegative` and `whole_numbers`, if the user set them
    absent: str | None = None  # what a step with no row is, "zero" or "gap", once the user or a table has settled it
    holiday_dates: dict[str, str] = field(default_factory=dict)  # names by ISO date, as the library had them at `fit`

    @property
    def ids(self) -> list[str]:
        return self.roles.ids or []

    @property
    def embeds_target(self) -> bool:
        return len(self.roles.targets) > 1 and not self.joint

    def reals(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.vocabularies]

    def categoricals(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self.vocabularies]

    def cardinalities(self, names: list[str]) -> list[int]:
        return [len(self.vocabularies[name]) + 1 for name in self.categoricals(names)]

    @property
    def static_cardinalities(self) -> list[int]:
        """The series, the static categories, then the target."""
        series = [len(self.series) + 1] if self.embeds_series else []
        target = [len(self.roles.targets) + 1] if self.embeds_target else []
        return [*series, *self.cardinalities(self.roles.static), *target]

    def learn(self, frame: pd.DataFrame) -> None:
        """Take in training rows. Known categories keep their codes, and known covariates their scale."""
        for name in self.roles.covariates:
            column = frame[name]
            if name in self.vocabularies or (name not in self.moments and self._is_categorical(name, column)):
                known = self.vocabularies.setdefault(name, [])
                known += sorted(set(labels(column.dropna().drop_duplicates())) - set(known))
            elif name not in self.moments:
                numbers = pd.Series(as_numbers(column)).dropna()
                if numbers.empty:
                    raise ValueError(f"The covariate {name!r} has no values in the training rows.")
                self.moments[name] = [float(numbers.mean()), float(numbers.std(ddof=0)) if np.ptp(numbers) else 1.0]

    def _is_categorical(self, name: str, column: pd.Series) -> bool:
        return name in self.roles.categorical or not is_mostly_numbers(column) or mixes_digits_and_words(column)

    def encode(self, name: str, column: pd.Series) -> np.ndarray:
        """Standardised numbers with NaN for missing ones, or codes with -1 for missing ones."""
        if name not in self.vocabularies:
            mean, deviation = self.moments[name]
            return ((as_numbers(column) - mean) / deviation).astype(np.float32)
        codes, distinct = pd.factorize(column)
        return np.append(pd.Index(self.vocabularies[name]).get_indexer(labels(pd.Series(distinct))) + 1, -1)[codes]

    def series_codes(self, keys: pd.DataFrame) -> np.ndarray:
        return pd.Index(self.series, dtype=object).get_indexer(series_labels(keys)) + 1

    def trained_lengths(self, keys: pd.DataFrame, first_steps: np.ndarray) -> np.ndarray:
        """How many steps after each series' first one training ended."""
        codes = self.series_codes(keys)
        return np.where(codes > 0, np.maximum(np.array([0, *self.trained_until])[codes] - first_steps, 0), 0)

    def record_training(self, keys: pd.DataFrame, until: np.ndarray) -> None:
        seen = dict(zip(self.series, self.trained_until, strict=True))
        for label, step in zip(series_labels(keys), until.tolist(), strict=True):
            seen[label] = max(step, seen.get(label, step))
        self.series, self.trained_until = list(seen), list(seen.values())

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        # As pairs, because JSON would turn an integer column name into text.
        return fields | {name: list(fields[name].items()) for name in ("vocabularies", "moments")}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Schema:
        parts: dict[str, Any] = {"roles": Roles(**fields["roles"]), "frequency": Frequency(**fields["frequency"])}
        parts |= {name: dict(fields[name]) for name in ("vocabularies", "moments")}
        return cls(**fields | parts)


def labels(column: pd.Series) -> list[str]:
    """Values as text, so that 7, 7.0 and "7" are one category however a file was read."""
    whole = column.dtype.kind == "f" and bool((column.dropna() % 1 == 0).all())
    return (column.astype("Int64") if whole else column).astype(object).where(column.notna(), "").astype(str).tolist()


def series_labels(keys: pd.DataFrame) -> list[str]:
    parts = [labels(column) for _, column in keys.items()]
    if len(parts) > 1:
        return [json.dumps(key, ensure_ascii=False) for key in zip(*parts, strict=True)]
    return parts[0] if parts else [""]
