import numpy as np
import openpyxl
import pandas as pd
import pytest

from informer_hf.files.read import read_table
from informer_hf.files.write import TABLE_SUFFIXES, atomic_path, check_output, csv_text, write_table

IDS = ["=1+1", "'=x", "@home", "-5", "007", "NA", "1.10", 'a, "b"\tc', "Zürich"]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_written_table_reads_back_with_its_ids_times_and_values(tmp_path, suffix, zone):
    times = pd.date_range("2024-10-27", periods=len(IDS), freq="h", tz=zone)
    frame = pd.DataFrame({"shop": IDS, "time": times, "0.5": np.append(np.arange(8) / -4, np.nan)})
    write_table(frame, tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out{suffix}").astype({"shop": object}), frame)
    assert [path.name for path in tmp_path.iterdir()] == [f"out{suffix}"]


def test_csv_is_plain_and_disarms_formulas():
    days = pd.date_range("2024-01-01", periods=2)
    frame = pd.DataFrame({"id": ["=1+1", "a"], "date": days, "+y": np.array([-0.1, np.nan], np.float32)})
    assert csv_text(frame) == "id,date,'+y\n'=1+1,2024-01-01,-0.1\na,2024-01-02,\n"


def test_a_sheet_holds_text_as_text_and_dates_as_dates(tmp_path):
    write_table(pd.DataFrame({"id": ["=1+1"], "date": [pd.Timestamp("2024-01-31")], "y": [2]}), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        ("=1+1", "s"),
        (pd.Timestamp("2024-01-31"), "d"),
        (2, "n"),
    ]


def test_too_many_rows_for_a_sheet_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"1,048,576.*\.parquet"):
        write_table(pd.DataFrame({"y": np.zeros(1_048_576)}), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half(path):
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_table(pd.DataFrame({"y": [1]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_outputs_are_checked_before_any_work(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(ValueError, match="would overwrite the input"):
            check_output(tmp_path / name, [source])
    with pytest.raises(ValueError, match=r"\.parquet"):
        check_output(tmp_path / "out.doc")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        check_output(tmp_path / "absent" / "out.csv")
    check_output(tmp_path / "out.png", [source], suffixes=[".png"])
