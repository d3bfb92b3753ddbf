"""Names stay as they are in files and pipes, and cannot drive a terminal or break a plot."""

import io
import sys
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from builders import daily_sales

from informer_hf.cli.main import main
from informer_hf.files.write import write_table

RED = "\x1b[31mYork"


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    daily_sales((RED, "Łódź"), days=30).to_csv("a.csv", index=False)

    def run(line, kind):
        monkeypatch.setattr(sys, "stdout", stream := kind(io.BytesIO(), encoding="cp1252", write_through=True))
        assert main(line.split()) == 0
        return stream.buffer.getvalue()

    return run


def test_a_pipe_gets_the_names_in_utf_8_whatever_the_locale(printed):
    out = printed("forecast a.csv --horizon 1 --max-steps 0", io.TextIOWrapper)
    assert list(pd.read_csv(io.BytesIO(out))["store"]) == [RED, "Łódź"]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_terminal_and_a_plot_get_control_characters_spelled_out(printed):
    out = printed("forecast a.csv --horizon 1 --max-steps 0 --plot a.svg", Terminal)
    assert rb"\x1b[31mYork" in out
    assert b"\\u0141\xf3d\\u017a" in out
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert b"\x1b" not in out + printed("inspect a.csv", Terminal)


def test_an_error_spells_control_characters_out(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f"{RED},date,y\na,2024-01-12,1\na,2024-01-12,2\na,2024-01-13,2\n")
    assert main(["inspect", str(tmp_path / "a.csv"), "--id", RED]) == 1
    assert r"rows for \x1b[31mYork 'a'" in capsys.readouterr().err


def test_ids_that_a_sheet_would_round_are_written_as_text(tmp_path):
    write_table(pd.DataFrame({"id": [2**53 + 1, 7], "n": [1, 2]}), tmp_path / "a.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)
    assert rows[1:] == [("9007199254740993", 1), ("7", 2)]
