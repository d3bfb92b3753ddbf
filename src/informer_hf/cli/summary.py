"""What a table turned out to hold."""

from typing import Any

import pandas as pd

from informer_hf.data.loading import span
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.tables.table import Table


def summary(table: Table, store: SeriesStore, schema: Schema) -> tuple[dict[str, Any], pd.DataFrame]:
    """Facts about the series, and one row for each column."""
    roles, (first, last) = schema.roles, span(store)
    facts = {
        "reading": table.reading,
        "rows": len(table.frame),
        "series": len(store),
        "frequency": str(store.frequency),
        "first": first,
        "last": last,
        "fewest steps": int(store.lengths.min()),
        "most steps": int(store.lengths.max()),
        "unobserved steps": int(store.lengths.sum() - pd.notna(store.values).any(axis=1).sum()),
        "notes": [*store.notes, *store.cautions],
    }
    parts = {"time": [schema.time_name], "id": schema.ids, "target": roles.targets}
    parts |= {"known": roles.known, "past": roles.past, "static": roles.static}
    role_of = {name: role for role, names in parts.items() for name in names}
    rows = []
    for name, column in table.frame.items():
        is_number = column.dtype.kind in "iuf"
        kind = {"M": "time", "b": "boolean"}.get(column.dtype.kind, "number" if is_number else "text")
        extremes = (float(column.min()), float(column.max())) if is_number else (None, None)
        rows.append(
            (str(name), role_of.get(name, "unused"), kind, int(column.isna().sum()), str(column.iloc[0]), *extremes)
        )
    return facts, pd.DataFrame(rows, columns=["column", "role", "type", "missing", "first", "min", "max"])
