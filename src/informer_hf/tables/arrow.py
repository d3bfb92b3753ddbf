"""Takes Arrow tables, polars frames and their kin through Arrow's stream interface, with no import of their library."""

from typing import Any

import pandas as pd
import pyarrow as pa


def is_dataset(data: Any) -> bool:
    """Whether it is from the library `datasets`, which is slow to import."""
    return hasattr(data, "column_names") and hasattr(data, "with_format")


def from_arrow(data: Any) -> Any:
    """A pandas frame or, from a table with lists in `target`, its entries. Any other data is returned as it is."""
    if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):  # a lazy polars frame
        data = data.collect()
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(type(data), "__arrow_c_stream__"):
        return data
    if is_dataset(data):  # its stream has neither its transform nor its choice of columns
        return data
    try:
        table = pa.table(data)
    except pa.ArrowInvalid as error:
        raise ValueError(f"Cannot take a {type(data).__name__} as data. Pass a table with named columns.") from error
    table = table.cast(
        pa.schema([field.with_type(_plain(field.type)) for field in table.schema], table.schema.metadata)
    )
    frame = table.to_pandas(date_as_object=False)
    has_lists = "target" in table.column_names and pa.types.is_nested(table.schema.field("target").type)
    return frame.to_dict("records") if has_lists else frame


def _plain(kind: pa.DataType) -> pa.DataType:
    """A type that pandas holds as numbers or categories, and not as Python objects."""
    if pa.types.is_decimal(kind):
        return pa.float64()
    if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):
        return pa.dictionary(pa.int32(), kind.value_type)
    return kind
