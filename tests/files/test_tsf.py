import numpy as np
import pandas as pd
import pytest
from builders import stored

from informer_hf import read_table

HEADER = "# Made up\n@relation Demo\n@attribute series_name string\n@attribute start_timestamp date\n"


@pytest.fixture
def archive(tmp_path):
    def write(frequency, *lines, header=HEADER):
        (tmp_path / "a.tsf").write_text(f"{header}@frequency {frequency}\n@data\n" + "\n".join(lines))
        return tmp_path / "a.tsf"

    return write


@pytest.mark.parametrize(
    ("frequency", "alias"),
    [("yearly", "YS"), ("quarterly", "QS"), ("weekly", "7D"), ("half_hourly", "30min"), ("4_seconds", "4s")],
)
def test_each_line_is_a_series_from_its_own_start(archive, frequency, alias):
    frame = read_table(archive(frequency, "T1:2020-01-01 00-00-00:1,?,3", "T2:2021-01-01 00-00-00:4,5"))
    assert list(frame["series_name"]) == ["T1"] * 3 + ["T2"] * 2
    assert list(frame["date"]) == [*pd.date_range("2020", None, 3, alias), *pd.date_range("2021", None, 2, alias)]
    np.testing.assert_array_equal(frame["value"], [1, np.nan, 3, 4, 5])


def test_it_is_a_panel_by_path_and_as_a_frame(archive):
    path = archive("daily", "T1:2020-01-06 12-00-00:1,2,3,4", "T2:2020-01-06 12-00-00:4,5,6")
    for data in (path, read_table(path)):
        store, schema = stored(data)
        assert (schema.ids, schema.roles.targets, list(store.lengths)) == (["series_name"], ["value"], [4, 3])


def test_series_with_no_start_or_with_dates_out_of_range_are_numbered(archive):
    undated = read_table(archive("yearly", "T1:7,8", header="@relation Demo\n@attribute series_name string\n"))
    ancient = read_table(archive("yearly", "T1:1500-01-01 00-00-00:7,8"))
    for frame in (undated, ancient):
        assert frame.to_dict("list") == {"series_name": ["T1", "T1"], "step": [1, 2], "value": [7, 8]}
        assert "so steps" in frame.attrs["reading"]


@pytest.mark.parametrize(
    ("frequency", "line", "message"),
    [
        ("daily", "T1:1,2", "Row 7 has 1 fields"),
        ("daily", "T1:2020-01-01 00-00-00:1,x", "Row 7 has a value that is neither"),
        ("often", "T1:2020-01-01 00-00-00:1,2", "@frequency often"),
        ("daily", "", "no series"),
    ],
)
def test_a_broken_archive_is_refused_with_its_cause(archive, frequency, line, message):
    with pytest.raises(ValueError, match=message):
        read_table(archive(frequency, line))
