import numpy as np
import pandas as pd
import pytest

from informer_hf.tables.codes import ColumnCodes

RUNS = ["b"] * 50 + ["a"] * 50 + ["b"] * 3


@pytest.mark.parametrize(
    "labels",
    [RUNS, ["b", "a"] * 50, [*RUNS, None, None], [*RUNS, pd.NA, "c"], [*RUNS, np.nan, np.nan], [3, 1, 1, 2]],
    ids=["runs", "turns", "none", "na", "nan", "numbers"],
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_codes_give_the_column_back_and_count_as_pandas_does(labels, dtype):
    frame = pd.DataFrame({"id": pd.Series(labels, dtype=dtype), "parity": np.arange(len(labels)) % 2})
    coded = ColumnCodes(frame)
    codes, values = coded["id"]
    present = frame.id.notna().to_numpy()
    assert values[codes][present].tolist() == frame.id[present].tolist()
    assert pd.isna(values[codes][~present]).all()
    assert coded.count("id") == frame.id.nunique()
    assert coded.repeated_share(["id", "parity"]) == pytest.approx(frame.duplicated().mean())
