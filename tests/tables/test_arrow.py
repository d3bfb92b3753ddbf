import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from builders import daily_sales, stored
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster

SALES = daily_sales(days=20).round().drop(columns="promo")


def as_arrow():
    kinds = {"store": pa.dictionary(pa.uint32(), pa.string()), "date": pa.date32(), "sales": pa.decimal128(10, 2)}
    return pa.table({name: pa.array(SALES[name]).cast(kind) for name, kind in kinds.items()})


def as_polars():
    polars = pytest.importorskip("polars")
    return polars.from_pandas(SALES).cast({"store": polars.Categorical, "date": polars.Date, "sales": polars.Int32})


@pytest.mark.parametrize(
    "form",
    [as_arrow, lambda: as_arrow().to_batches()[0], as_polars, lambda: as_polars().cast({"store": str}).lazy()],
    ids=["table", "batch", "polars", "lazy"],
)
def test_arrow_and_polars_tables_give_the_forecast_of_a_pandas_frame(form):
    forecaster = Forecaster.pretrained(3)
    assert_frame_equal(forecaster.predict(form()).astype({"store": object}), forecaster.predict(SALES))


def test_an_arrow_table_may_hold_the_future(fitted, sales, upcoming):
    is_past = sales.date <= "2024-05-22"
    assert_frame_equal(fitted.predict(pa.table(sales[is_past]), pa.table(sales[~is_past])), fitted.predict(upcoming))


def test_an_arrow_table_of_lists_is_a_panel():
    table = pa.table({"start": [pd.Timestamp("2024")] * 2, "target": [[1.0, 2, 3], [4.0, 5]]})
    store, _ = stored(table, freq="D")
    assert store.lengths.tolist() == [3, 2]
    np.testing.assert_array_equal(store.values[:, 0], [1, 2, 3, 4, 5])


def test_a_bare_arrow_column_is_refused():
    with pytest.raises(ValueError, match="named columns"):
        stored(pa.chunked_array([[1.0, 2.0]]))
