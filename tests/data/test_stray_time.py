import numpy as np
import pandas as pd
import pytest
from builders import stored

YEARS, DAYS = pd.date_range("2015", periods=6, freq="YS"), pd.date_range("2024-01-12", periods=6)
POLISH_MONTHS = ["sty", "lut", "mar", "kwi", "maj", "cze", "lip", "sie", "wrz", "paź", "lis", "gru"]


def panel(times, name, values):
    frame = pd.MultiIndex.from_product([times, values], names=["date", name]).to_frame(index=False)
    return frame.assign(y=np.sin(frame.index))


@pytest.mark.parametrize(
    ("times", "name", "values"),
    [
        (YEARS, "Miesiac", range(1, 13)),
        (YEARS, "Okres", POLISH_MONTHS),
        (YEARS, "Fecha corta", ["30/01", "31/01", "01/02"]),
        (YEARS, "tsuki", [f"{month}月" for month in range(1, 13)]),
        (YEARS, "part", ["Winter", "Spring", "Summer", "Autumn"]),
        (DAYS, "SETTLEMENT_PERIOD", range(1, 51)),
        (DAYS, "Godzina", ["00:00", "12:00"]),
    ],
)
def test_a_part_of_the_time_is_an_id_only_when_the_user_says_so(times, name, values):
    with pytest.raises(ValueError, match=f"'{name}'.*part of the time.*--timestamp.*--id"):
        stored(panel(times, name, values))
    assert len(stored(panel(times, name, values), id_column=name)[0]) == len(values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("store", range(1, 13)),
        ("age", ["15-19", "20-24"]),
        ("who", ["May", "Jan"]),
        ("who", list("abcdefghijkl")),
        ("geo\\TIME_PERIOD", ["AT", "BE"]),
        ("tag", ["new", "used"]),
        ("unique_id", ["Q1", "Q2", "Q3", "Q4"]),
    ],
)
def test_ordinary_ids_are_still_inferred(name, values):
    assert stored(panel(YEARS, name, values))[1].ids == [name]


@pytest.mark.parametrize("values", [range(1, 13), list("qwertyuiopas")])
def test_twelve_series_that_stand_one_after_another_are_not_months(values):
    frame = panel(YEARS, "who", values)
    assert len(stored(frame.iloc[np.argsort(frame.index % 12, kind="stable")])[0]) == 12


def test_half_hours_numbered_through_the_day_are_not_read_as_minutes():
    with pytest.raises(ValueError, match=r"'25'.*time of day"):
        stored(panel(DAYS, "period", range(1, 49)), timestamp_column=["date", "period"])


def test_columns_that_repeat_the_time_are_not_targets():
    frame = pd.DataFrame({"date": DAYS, "Year": 2024, "day": DAYS.day, "min": 1.5, "y": 2.5})
    assert stored(frame)[1].roles.targets == ["min", "y"]


def test_twenty_four_numbered_columns_beside_days_get_a_warning():
    frame = pd.DataFrame({"date": DAYS} | {f"H{hour}": 1.5 for hour in range(1, 25)})
    with pytest.warns(UserWarning, match="24 columns 'H1'.*separate targets"):
        stored(frame)
