"""Which column plays which part, as the user declared or, where that is unambiguous, as the table shows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency
from informer_hf.data.stray_time import check_ids, repeats_time, warn_of_time_across
from informer_hf.dates.time_column import with_time_column
from informer_hf.dates.timestamps import DateOptions
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.columns import counts_rows, is_mostly_numbers, list_names, match_columns, plain_name
from informer_hf.tables.table import Table, row_name

ID_NAME = re.compile(r"(item|unique|series|ts)?id")
ROW_NUMBER_NAME = re.compile(r"(?i:(^|[\s_.])(id|no|nr|number))$|[a-z]I[dD]$")
OUTPUT_NAMES = ("target_name", "mean", "cutoff", "actual")
ONE_SERIES_SHARE = 0.9  # with this share of distinct times among the rows, a table is one series
STRAY_REPEATS = 0.01  # the share of rows that may still repeat once ids have told the series apart
FEWEST_ROWS, SPARSEST_SHARE = 8, 0.1  # inferred series have this many rows on average, or this share of the times


@dataclass(frozen=True)
class Roles:
    targets: list[str] = field(default_factory=list)
    time: list[str] = field(default_factory=list)  # the columns that make up the time
    ids: list[str] | None = None  # None: to be inferred
    known: list[str] = field(default_factory=list)
    past: list[str] = field(default_factory=list)
    static: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)  # covariates whose numbers are codes

    @property
    def covariates(self) -> list[str]:
        return [*self.known, *self.past, *self.static]

    def settled(
        self, source: Table, frequency: Frequency | None, is_aggregated: bool = False, labels: Sequence[str] = ()
    ) -> tuple[Roles, ColumnCodes, str]:
        """Every role filled with the frame's own labels; the frame with one time column; that column's name.

        `labels` are columns that describe the series, and so are no targets.
        """
        options = DateOptions(freq=str(frequency or ""))
        table = with_time_column(source, self.time, self.ids or (), options, measured=[*self.targets, *self.covariates])
        table = _with_melted_roles(table)
        timed, time = table.frame, table.time
        assert time is not None
        codes = ColumnCodes(timed)
        declared = self if self.covariates else Roles(**table.covariates)
        known, past, static, targets = (
            match_columns(timed, names) for names in (declared.known, declared.past, declared.static, self.targets)
        )
        free = [name for name in timed.columns if name not in {time, *known, *past, *static, *targets}]
        if self.ids is not None:
            ids = match_columns(timed, self.ids)
        elif table.ids is not None:
            ids = [name for name in table.ids if name in free or name in static]
        else:
            ids = _lasting_ids(codes, time, _infer_ids(codes, time, free, static), is_aggregated)
        if self.ids is None and is_aggregated:  # orders that are to be summed by region are series by region
            ids = list(dict.fromkeys([*ids, *(name for name in match_columns(timed, labels) if name in free)]))
        texts = [name for name in free if name not in ids and not is_mostly_numbers(timed[name])]
        if any(_is_blank(codes[name][1]).any() for name in [*ids, *texts]):
            _check_labels_are_filled(timed[[*ids, *texts]], timed[time])
        if self.ids is None:
            check_ids(timed, time, ids)
        described = {*ids, *match_columns(timed, labels)}
        if is_aggregated:  # a sum of order numbers means nothing
            described |= {name for name in free if ROW_NUMBER_NAME.search(str(name))}
        targets = targets or _infer_targets(table, [name for name in free if name not in described])
        time_columns = [time] if time in source.frame.columns else []
        roles = Roles(
            targets, self.time or time_columns, ids, known, past, static, match_columns(timed, self.categorical)
        )
        roles._check(time)
        return roles, codes, time

    def _check(self, time: str) -> None:
        ids = self.ids or []
        names = Counter([time, *self.targets, *self.known, *self.past, *dict.fromkeys([*ids, *self.static])])
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"Column {twice[0]!r} is given two roles. Give it one.")
        if clashes := [name for name in (time, *ids) if name in OUTPUT_NAMES]:
            raise ValueError(f"Forecasts have a column {clashes[0]!r} of their own. Rename yours.")


def _with_melted_roles(table: Table) -> Table:
    """Recognise a frame that `read_table` melted: labels with a row for every time, then the time and 'value'."""
    frame = table.frame
    if table.ids is not None or table.time not in ("date", "step") or list(frame.columns[-2:]) != [table.time, "value"]:
        return table
    others = list(frame.columns[:-2])
    labels = [label for label in others if not is_mostly_numbers(frame[label])]
    series = len(frame) / frame[table.time].nunique()
    is_grid = all((len(frame[names].drop_duplicates()) if names else 1) == series for names in (labels, others))
    return replace(table, ids=labels, target="value") if is_grid else table


def _check_labels_are_filled(labels: pd.DataFrame, times: pd.Series) -> None:
    """Reports give a label once for a group of rows. Read as blanks, the rest of the groups would run together."""
    if not pd.concat([labels, times], axis=1).duplicated().any():
        return
    blank = labels.apply(lambda column: _is_blank(column.to_numpy()))
    if not pd.concat([labels.mask(blank).ffill(), times], axis=1).duplicated().any():
        name = blank.any().idxmax()
        raise ValueError(
            f"Column {name!r} is empty in {row_name(labels[name], int(blank[name].argmax()))}, so series cannot be "
            "told apart. If a label stands for the rows below it, as a merged cell does, repeat it in each of them."
        )


def _is_blank(labels: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(labels), "", labels.astype(object)) == ""


def _infer_ids(codes: ColumnCodes, time: str, free: list[str], static: list[str]) -> list[str]:
    frame = codes.frame
    labels = [name for name in free if frame[name].dtype.kind not in "fbM" and codes.count(name) <= len(frame) / 2]
    named = [name for name in labels if ID_NAME.fullmatch(plain_name(name))]
    if len(named) == 1 and labels == named:
        return named
    stamps = codes.count(time)
    if stamps > ONE_SERIES_SHARE * len(frame):
        return named[:1]
    text = [name for name in labels if not is_mostly_numbers(frame[name])]
    most_at_once = np.bincount(codes[time][0]).max()

    def tells_apart(names: list[str]) -> bool:
        return codes.repeated_share([*names, time]) < STRAY_REPEATS

    if named and tells_apart(named[:1]):
        return named[:1]
    for group in (text, [name for name in labels if name not in text], static):
        # A column with many more values than there are rows at a time is a measurement, however it splits them.
        single = [name for name in group if codes.count(name) <= 2 * most_at_once and tells_apart([name])]
        if len(single) > 1 and codes.combined(single)[1] > codes.count(single[0]):
            raise ValueError(f"Any of {list_names(single)} could identify the series. Choose with id_column (--id).")
        if single:
            return single[:1]
        if group is text and len(text) > 1 and tells_apart(text):
            return text
    return named[:1] or (text if len(text) == 1 else [])


def _lasting_ids(codes: ColumnCodes, time: str, ids: list[str], is_aggregated: bool) -> list[str]:
    """Customers and products tell a list of orders apart too, but into series of a row or two over many dates."""
    if not ids or (len(ids) == 1 and ID_NAME.fullmatch(plain_name(ids[0]))):
        return ids
    rows, series = len(codes.frame), codes.combined(ids)[1]
    if rows >= FEWEST_ROWS * series or rows / series >= SPARSEST_SHARE * codes.count(time):
        return ids
    if is_aggregated:
        return []
    raise ValueError(
        f"{list_names(ids)} would split {rows:,} rows into {series:,} series. Name what tells the series apart with "
        "id_column (--id), or add all rows up with aggregate='sum' (--aggregate sum) and a freq (--freq)."
    )


def _infer_targets(table: Table, free: list[str]) -> list[str]:
    if table.target in free:
        return [table.target]
    frame = table.frame
    numbers = [name for name in free if is_mostly_numbers(frame[name]) and frame[name].notna().any()]
    if "target" in numbers:
        return ["target"]
    measured = [name for name in numbers if frame[name].dtype.kind != "b" and not counts_rows(frame[name])]
    measured = [name for name in measured if not repeats_time(frame[name], frame[table.time])]
    warn_of_time_across(measured, frame[table.time])
    if not numbers:
        raise ValueError(f"There is no column of numbers to forecast. The columns are {list_names(frame.columns)}.")
    return measured or numbers
