"""A frame with the facts that its source showed about it."""

from dataclasses import dataclass, field

import pandas as pd

# The name of an index that holds each row's number in its file, counted from 1.
FILE_ROW = "row of the file"


@dataclass(frozen=True)
class Table:
    """Facts travel here and never in `frame.attrs`, which pandas keeps after a `rename` has made them wrong."""

    frame: pd.DataFrame
    time: str | None = None  # the column of datetime64[ns] or int64 steps, once there is one
    ids: list[str] | None = None  # the columns that name a series, where the layout shows them
    target: str | None = None
    covariates: dict[str, list[str]] = field(default_factory=dict)  # by role: "known", "past" and "static"
    notes: tuple[str, ...] = ()  # what was decided in reading it

    @property
    def reading(self) -> str:
        return "; ".join(self.notes)


def row_name(column: pd.Series, position: int) -> str:
    """Where a user finds this value: the row of the file if that is known, else the frame's index label."""
    label = column.index[position]
    return f"row {label} of the file" if column.index.name == FILE_ROW else f"row {label}"
