import gzip
import zipfile

import pandas as pd
import pytest

from informer_hf import read_table
from informer_hf.files import decoding

CITIES = "date,city,n\n2024-01-12,{},1\n2024-01-13,Leeds,2\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


@pytest.mark.parametrize("city", ["Ü", "€", "Überlingen", "Łódź", "Москва", "北京"])
def test_utf_8_with_few_accents_is_read_as_written(path, city):
    path.write_bytes(CITIES.format(city).encode())
    assert read_table(path)["city"][0] == city


@pytest.mark.parametrize(("encoding", "city"), [("cp1252", "Zürich"), ("latin-1", "Côte"), ("cp1251", "Москва")])
def test_other_encodings_are_refused_until_they_are_named(path, encoding, city):
    path.write_bytes(CITIES.format(city).encode(encoding))
    with pytest.raises(ValueError, match=r"Line 2 is not text in utf-8.*--encoding.*cp1252"):
        read_table(path)
    assert read_table(path, encoding=encoding)["city"][0] == city


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_outranks_the_named_encoding(path, encoding):
    path.write_bytes(("\ufeff" + CITIES.format("Zürich")).encode(encoding))
    assert read_table(path, encoding="cp1252").iloc[0, :2].to_dict() == {
        "date": pd.Timestamp("2024-01-12"),
        "city": "Zürich",
    }


def test_utf_16_without_a_mark_and_an_unknown_encoding_name_the_option(path):
    path.write_bytes(CITIES.format("York").encode("utf-16-le"))
    with pytest.raises(ValueError, match=r"NUL bytes.*--encoding"):
        read_table(path)
    with pytest.raises(ValueError, match="no encoding 'ansi-x'"):
        read_table(path, encoding="ansi-x")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "a.xlsx"])
def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch, name):
    table = pd.DataFrame({"step": range(2000), "y": 1.5})
    (table.to_excel if name.endswith("xlsx") else table.to_csv)(tmp_path / name, index=False)
    assert len(read_table(tmp_path / name)) == 2000
    monkeypatch.setattr(decoding, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(tmp_path / name)


def test_an_endless_line_is_refused_before_it_is_split(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1," * 1_500_000))
    with pytest.raises(ValueError, match="first line is longer than the limit of 2,000,000"):
        read_table(tmp_path / "a.csv.gz")


def test_an_archive_of_several_files_names_them_but_not_those_that_macos_adds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CITIES.format("York"))
        archive.writestr("__MACOSX/._a.csv", "x")
    assert len(read_table(tmp_path / "a.zip")) == 2
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("notes.txt", "x")
    with pytest.raises(ValueError, match=r"2 files \('a.csv', 'notes.txt'\)"):
        read_table(tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.parquet", "a.csv.gz", "a.tsf"])
def test_an_empty_file_is_called_empty(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(ValueError, match="The file is empty"):
        read_table(tmp_path / name)
