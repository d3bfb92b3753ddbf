import holidays
import numpy as np
import pytest
from builders import one_series, stored

from informer_hf import Forecaster
from informer_hf.data import calendars
from informer_hf.data.loading import training_store
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter


def holiday_days(store, schema):
    cutter = WindowCutter(store, schema, 4, 31, calendar_codes=True)
    flags = cutter.cut(cutter.every_target(np.array([0]), store.lengths))["future_time_features"][0, :, 0]
    return (1 + np.flatnonzero(flags)).tolist()


@pytest.mark.parametrize(
    ("country", "month", "days"),
    [
        ("GB-ENG", "2024-04", [1]),
        ("gb-eng", "2024-08", [26]),
        ("DE-Augsburg", "2024-08", [8, 15]),
        ("de-bayern", "2024-11", [1]),
    ],
)
def test_a_subdivision_has_its_own_holidays_in_any_case(country, month, days):
    history = one_series(np.ones(10), start=np.datetime64(f"{month}-01") - 10)
    assert holiday_days(*stored(history, holidays=country)) == days


def test_an_unknown_subdivision_is_refused_with_those_that_there_are():
    with pytest.raises(ValueError, match=r"no subdivision of GB.*'ENG'"):
        Forecaster(7, holidays="GB-Mercia")


def test_a_models_holidays_stay_when_the_library_changes_even_through_an_update(monkeypatch):
    history = one_series(np.ones(30), start="2024-06-01")
    store, schema = stored(history, holidays="US")
    saved = Schema.from_dict(schema.to_dict())
    monkeypatch.setattr(calendars, "holiday_calendar", lambda _, years: holidays.country_holidays("FR", years=years))
    assert holiday_days(store, saved) == holiday_days(*training_store(history, saved)) == [4]
    assert holiday_days(*stored(history, holidays="US")) == [14]
