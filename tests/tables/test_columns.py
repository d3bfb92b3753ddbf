from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from informer_hf.tables.columns import as_numbers, is_mostly_numbers, match_columns


def test_names_match_exactly_first_and_then_without_case_and_spacing():
    frame = pd.DataFrame(columns=["Unit Sales", "y", "Y", 3])
    assert match_columns(frame, [" unit_sales", "Y", "3"]) == ["Unit Sales", "Y", 3]
    with pytest.raises(ValueError, match=r"no column 'price'\. The columns are 'Unit Sales', 'y', 'Y', '3'"):
        match_columns(frame, ["price"])
    with pytest.raises(ValueError, match="several columns: 'y', 'Y'"):
        match_columns(frame, ["y "])


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([1, None, 0], dtype="float32[pyarrow]"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([True, None, False]),
        pd.Series([Decimal(1), None, Decimal(0)]),
        pd.Series([" 1", "n/a", "0e0"]),
        pd.Series(["1", None, "0"], dtype="string"),
    ],
)
def test_numbers_of_any_type_become_floats_with_nan(column):
    assert is_mostly_numbers(column)
    np.testing.assert_array_equal(as_numbers(column), np.array([1, np.nan, 0]), strict=True)


@pytest.mark.parametrize("wrong", [np.inf, "-inf", "closed"])
def test_an_infinity_or_a_word_is_named_with_its_column_and_row(wrong):
    column = pd.Series([1, wrong, 3], index=[10, 11, 12], name="sales")
    assert is_mostly_numbers(column)
    with pytest.raises(ValueError, match=f"'sales' has '{wrong}' in row 11"):
        as_numbers(column)


@pytest.mark.parametrize("values", [["a", "b", "3"], ["007", "12"], pd.Categorical([1, 2]), pd.to_datetime(["2024"])])
def test_labels_and_dates_are_not_numbers(values):
    assert not is_mostly_numbers(pd.Series(values))
