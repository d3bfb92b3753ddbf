"""What a file showed about itself holds for its frame too, and does not outlive changes to that frame."""

import pandas as pd
import pytest
from builders import stored

from informer_hf import read_table

ACROSS = "State,Country,Lat,1/30/20,1/31/20,2/1/20\n,Chad,15.4,0,1,2\nBali,Indonesia,-8.3,3,4,5\n"


@pytest.fixture
def across(tmp_path):
    (tmp_path / "across.csv").write_text(ACROSS)
    return tmp_path / "across.csv"


def test_a_melted_file_has_the_same_roles_by_path_and_as_a_frame(across):
    for data in (across, read_table(across), read_table(across).sort_values("value", ascending=False)):
        _, schema = stored(data)
        assert (schema.ids, schema.roles.targets) == (["State", "Country"], ["value"])


def test_a_renamed_id_is_found_under_its_new_name(across):
    _, schema = stored(read_table(across).rename(columns={"Country": "land"}))
    assert schema.ids == ["State", "land"]


def test_numbers_that_change_within_a_series_stay_targets_beside_value():
    frame = pd.DataFrame({"shop": list("aabb"), "cost": [1.5, 2, 3, 4], "date": ["2024-01", "2024-02"] * 2})
    assert stored(frame.assign(value=1.5))[1].roles.targets == ["cost", "value"]


def test_attrs_are_never_read(across):
    frame = read_table(across)
    frame.attrs = {"timestamp_column": "Lat", "id_columns": ["nothing"], "target": "Lat", "first_row": 7}
    _, schema = stored(frame)
    assert (schema.time_name, schema.ids, schema.roles.targets) == ("date", ["State", "Country"], ["value"])


def test_an_error_names_the_row_of_the_file_by_path_and_the_index_label_in_a_sorted_frame(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Title\ndate,y\n2024-01-03,closed\n\n2024-01-02,2\n2024-01-01,1\n")
    with pytest.raises(ValueError, match="'closed' in row 3 of the file"):
        stored(path)
    with pytest.raises(ValueError, match="'closed' in row 2,"):
        stored(read_table(path).sort_values("date", ignore_index=True))
