import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from informer_hf.dates.time_column import with_time_column
from informer_hf.files.read import ReadOptions, read_file, read_table
from informer_hf.tables.columns import as_numbers, is_mostly_numbers
from informer_hf.tables.table import Table

DAYS = pd.date_range("2024-01-12", periods=4)
SALES = [1234.5, -20.25, 7.0, 1000000.0]
CLEAN = "date,sales\n2024-01-12,1234.5\n2024-01-13,-20.25\n2024-01-14,7\n2024-01-15,1000000\n"
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read_text(text, saved_as="utf-8", name="data.csv", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return read_table(tmp_path / name, **options)

    return read_text


def sales_as(*values, separator=";"):
    return "\n".join(map(separator.join, [("date", "sales"), *zip(DAYS.astype(str), values, strict=False)]))


SAME_TABLE = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "    "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n") + ",,,\n,,,\n",
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "title": "Sales, all stores\n\n" + CLEAN,
    "metadata": "Exported,2024-02-01\nLatitude,13.7\nSource,Till\n" + CLEAN,
    "comments": "# made by a logger\n" + CLEAN.replace("2024-01-14", "# restarted at 12:00\n2024-01-14"),
    "commented header": "# " + CLEAN,
    "units": f"{HEADER}\nyyyy-mm-dd,EUR\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "repeated header": CLEAN.replace("2024-01-14", f"{HEADER}\n2024-01-14"),
    "total": CLEAN + "Total,1001221.25\n",
    "footnotes": CLEAN + "\n1) provisional, may change, see below\nSource: the till\nRows:,4\n",
    "saved index": ",date,sales\n" + "".join(f"{at},{row}\n" for at, row in enumerate(BODY.split())),
    "decimal commas": sales_as("1234,5", "-20,25", "7", "1000000"),
    "thousands dots": sales_as("1.234,50", "-20,25", "7,00", "1.000.000,00"),
    "thousands commas": sales_as('"1,234.5"', "-20.25", "7", '"1,000,000"', separator=","),
    "indian grouping": sales_as("1,234.5", "-20.25", "7", "10,00,000"),
    "thousands spaces": sales_as("1\u202f234,5", "\u221220,25", "7", "1 000 000"),
    "swiss": sales_as("CHF 1'234.50", "20.25-", "7.00", "1'000'000.00"),
    "accounting": sales_as("$1,234.50", "($20.25)", " $7.00 ", "$1,000,000.00"),
    "euros": sales_as("1.234,50 €", "-20,25 €", "7,00 €", "1.000.000,00 €"),
    "percent": sales_as("1234.5%", "-20.25%", "+7%", "1e6%"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_way_a_file_is_saved_does_not_change_the_table(read, text):
    pd.testing.assert_frame_equal(read(text), pd.DataFrame({"date": DAYS, "sales": SALES}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accents_survive_in_utf_8_and_with_a_byte_order_mark(read, encoding):
    frame = read("date;Côte °C;city\n2024-01-12;1;Zürich\n2024-01-13;2;São Paulo\n", encoding)
    assert list(frame) == ["date", "Côte °C", "city"]
    assert list(frame["city"]) == ["Zürich", "São Paulo"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "a.parquet", "a.jsonl", "a.xlsx"])
def test_every_format_gives_the_same_table(tmp_path, name):
    table = pd.DataFrame({"id": ["007", "NA"] * 2, "date": DAYS, "sales": [13.718, 1.5, np.nan, 2], "on": True})
    path = tmp_path / name
    if name.endswith("parquet"):
        table.set_index(["id", "date"]).to_parquet(path)
    elif name.endswith("jsonl"):
        path.write_text("\n".join(map(json.dumps, table.astype({"date": str}).to_dict("records"))))
    elif name.endswith("xlsx"):
        table.to_excel(path, index=False)
    else:
        table.to_csv(path, index=False)
    pd.testing.assert_frame_equal(read_table(path).astype({"id": object}), table)


def test_a_cover_sheet_is_passed_over_and_the_choice_is_reported(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this release"])
    sheet = book.create_sheet("Data")
    for row in [["Load"], [], ["Day", "Time", "kW"], *([DAYS[0].date(), datetime.time(h), 1.125] for h in range(3))]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx")
    assert list(frame["timestamp"]) == list(pd.date_range(DAYS[0], periods=3, freq="h"))
    assert list(frame["kW"]) == [1.125] * 3
    assert "sheet 'Data'" in frame.attrs["reading"]
    with pytest.raises(ValueError, match=r"no sheet 'Dta'.*'Sheet', 'Data'"):
        read_table(tmp_path / "a.xlsx", sheet="Dta")


def test_the_reading_line_names_every_decision(read):
    line = read("Umsatz\nDatum;Wert\n13.01.2024;1,5\n14.01.2024;2\nSumme;3,5\n").attrs["reading"]
    for words in ("semicolon", "utf-8", "day-month-year", "decimal mark ','", "1 title row", "1 total row ('Summe')"):
        assert words in line


def test_a_number_with_two_readings_is_refused_until_the_file_or_the_user_settles_it(read):
    text = sales_as("13.718", "NaN", "12.001")
    with pytest.raises(ValueError, match=r"'13.718'.*--decimal"):
        read(text)
    assert read(text, decimal=",")["sales"][0] == 13718
    assert read(text, decimal=".")["sales"][0] == 13.718
    assert read(text.replace(";", ","))["sales"][0] == 13.718
    assert read("date;sales;rate\n2024-01-12;13.718;0,5\n")["sales"][0] == 13718
    assert read("date;sales;rate\n2024-01-12;13.718;0.5\n")["sales"][0] == 13.718


def test_the_last_row_can_settle_the_decimal_mark(read):
    assert read("step;y\n" + "".join(f"{at};1.234\n" for at in range(1000)) + "1000;0,5\n")["y"][0] == 1234


def test_missing_words_and_declared_codes_become_nan(read):
    frame = read(sales_as("n/a", "-200,0", "kaputt", "2,5"), missing_values=[-200, "kaputt"])
    np.testing.assert_array_equal(frame["sales"], [np.nan, np.nan, np.nan, 2.5])


def test_ids_come_back_as_typed(read):
    def ids(name, *values, **options):
        text = f"{name},date,y\n" + "".join(f"{value},{day:%F},1\n" for value in values for day in DAYS)
        return list(read(text, **options)[name].unique())

    assert ids("shop", "007", "NA", "7") == ["007", "NA", "7"]
    assert ids("shop", "NA", "EU") == ["NA", "EU"]
    assert ids("shop", "1.10", "1.1", id_column="SHOP") == ["1.10", "1.1"]
    assert ids("item_id", "1.10", "1.1") == ["1.10", "1.1"]
    assert ids("shop", "Gen 1", "Set 2", "1234-56") == ["Gen 1", "Set 2", "1234-56"]
    assert ids("shop", "Z\u00fcrich", "Zu\u0308rich ") == ["Zürich"]


def test_a_stray_word_is_reported_with_its_row_of_the_file_only_when_used(tmp_path):
    (tmp_path / "a.csv").write_text("Title\n" + sales_as("1,5", "2,5", "closed", "1.000,5"))
    frame = read_file(tmp_path / "a.csv", ReadOptions()).frame
    assert is_mostly_numbers(frame["sales"])
    with pytest.raises(ValueError, match="'sales' has 'closed' in row 5 of the file"):
        as_numbers(frame["sales"])
    assert list(as_numbers(frame["sales"].drop(5))) == [1.5, 2.5, 1000.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "2024-01-32,5\n", "'2024-01-32' in row 6"),
        (CLEAN + "tomorrow,5\n", "'tomorrow' in row 6"),
        (CLEAN + ",5\n", "no time in row 6"),
        (f"{HEADER}\nyesterday,5\n{BODY}", "'yesterday' in row 2"),
        (CLEAN.replace("2024-01-13", "\n3024-01-13"), "'3024-01-13' in row 4"),
        (CLEAN.replace("-20.25", "-20,25"), "Row 3 has more cells"),
        (CLEAN.replace("-20.25", '"-20.25'), "quotation mark"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
)
def test_a_broken_row_is_named_and_never_dropped(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_short_rows_keep_their_place(read):
    frame = read("date,a,b\n2024-01-12,1,2\n2024-01-13,3\n2024-01-14,5,6\n2024-01-15\n")
    assert list(frame["date"]) == list(DAYS)
    np.testing.assert_array_equal(frame[["a", "b"]], [[1, 2], [3, np.nan], [5, 6], [np.nan, np.nan]])


def test_a_file_without_a_header_loses_no_row(read):
    assert list(read(BODY)["column 2"]) == SALES


def test_a_lone_column_is_numbered_and_keeps_its_gaps(read):
    frame = read("y\n1.5\nNA\n\n4\n")
    assert list(frame["step"]) == [0, 1, 3]
    np.testing.assert_array_equal(frame["y"], [1.5, np.nan, 4])


def test_a_nameless_first_column_of_dates_is_the_time(read):
    assert list(read(f",sales\n{BODY}")["timestamp"]) == list(DAYS)


def test_a_header_block_above_time_in_four_columns_is_skipped(read):
    frame = read("-BEGIN-\nLatitude 13.7\nDates: 01/01/2021\n-END-\nYEAR,MO,DY,HR,T\n2021,1,1,23,9.5\n2021,1,2,0,8\n")
    assert frame.to_dict("list") == {"timestamp": list(pd.date_range("2021-01-01 23:00", periods=2, freq="h"))} | {
        "T": [9.5, 8]
    }


def test_dates_as_columns_are_melted_with_partly_empty_ids(read):
    frame = read("State,Country,Lat,1/30/20,1/31/20,2/1/20\n,Chad,15.4,0,1,2\nBali,Indonesia,-8.3,3,4,5\n")
    assert list(frame["State"]) == [""] * 3 + ["Bali"] * 3
    assert list(frame["date"]) == list(pd.date_range("2020-01-30", periods=3)) * 2
    assert list(frame["value"]) == list(range(6))


def test_years_as_columns_are_found_below_release_details(read):
    frame = read("Source,Bank\n\nUpdated,2024-05-01\n\nCountry,2001,2002,2003,\nChad,1,..,3,\nPeru,4,5,6,\n")
    assert list(frame["date"].dt.year) == [2001, 2002, 2003] * 2
    np.testing.assert_array_equal(frame["value"], [1, np.nan, 3, 4, 5, 6])


def test_years_down_and_months_across_lose_their_summaries_and_unfilled_months(read):
    months = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
    frame = read(f"Means\nYear,{months},J-D\n1880,1,2,3,4,5,6,7,8,9,10,11,12,6.5\n1881,13,14{',***' * 11}\n")
    assert frame.to_dict("list") == {"date": list(pd.date_range("1880", periods=14, freq="MS"))} | {
        "value": list(range(1, 15))
    }


def test_days_down_and_hours_across_are_melted(read):
    rows = [["date", *(f"{hour:02}:00" for hour in range(24))]]
    rows += [[f"{day:%F}", *map(str, range(24 * at, 24 * at + 24))] for at, day in enumerate(DAYS)]
    frame = read("\n".join(map(",".join, rows)))
    assert list(frame["date"]) == list(pd.date_range(DAYS[0], periods=96, freq="h"))
    assert list(frame["value"]) == list(range(96))


def test_a_frame_that_was_read_passes_through_again_with_the_same_names(read):
    frame = read("Date;Time;y\n13/03/2004;18.00.00;1\n13/03/2004;19.00.00;2\n", timestamp_column=["date", "time"])
    assert list(frame["timestamp"]) == list(pd.date_range("2004-03-13 18:00", periods=2, freq="h"))
    for names in (["date", "time"], []):
        again = with_time_column(Table(frame), names)
        assert again.time == "timestamp"
        pd.testing.assert_frame_equal(again.frame, frame)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "a.jsonl"])
def test_a_damaged_file_gives_a_one_line_error_with_its_name(read, name):
    with pytest.raises((ValueError, OSError), match=rf"^Cannot read {name}: .*\Z"):
        read("not what the suffix says", name=name)


PUBLISHED = {
    "release details for a header": (
        "Title,GDP\nUnit,m\nRelease date,12-01-2024\nNotes,\n2023 Q3,1\n2023 Q4,2\n2024 Q1,3\n",
        ("GDP", "2023-07-01", "QS"),
    ),
    "logger with two rows of units": (
        "TOA5,Site,1234\nTIMESTAMP,Batt\nTS,Volts\n,Min\n2024-01-01 00:00,1\n2024-01-01 01:00,2\n2024-01-01 02:00,3\n",
        ("Batt", "2024-01-01", "h"),
    ),
    "commented header over aligned columns": (
        "# CO2\n# year month ppm\n 1958   3  1\n 1958   4  2\n 1958   5  3\n",
        ("ppm", "1958-03-01", "MS"),
    ),
    "start and end of each interval": (
        "Datum von;Datum bis;MW\n" + "".join(f"01.02.2024 0{h}:00;01.02.2024 0{h + 1}:00;{h + 1}\n" for h in range(3)),
        ("MW", "2024-02-01", "h"),
    ),
    "padded digits with the hour": (
        "STATION;MESS_DATUM;T\n  44;2024010100;  1\n  44;2024010101;  2\n  44;2024010102;  3\n",
        ("T", "2024-01-01", "h"),
    ),
    "year and period code": ("Year,Period,CPI\n2023,M12,1\n2024,M01,2\n2024,M02,3\n", ("CPI", "2023-12-01", "MS")),
    "nameless year and month": (",RF\n192611,1\n192612,2\n192701,3\n", ("RF", "1926-11-01", "MS")),
    "years with no header": ("1990,1\n1991,2\n1992,3\n", ("column 2", "1990-01-01", "YS")),
}


@pytest.mark.parametrize(("text", "expected"), PUBLISHED.values(), ids=PUBLISHED)
def test_layouts_that_offices_and_loggers_publish_need_no_option(read, text, expected):
    frame, (column, start, frequency) = read(text), expected
    assert list(frame[frame.attrs["timestamp_column"]]) == list(pd.date_range(start, periods=3, freq=frequency))
    assert list(frame[column]) == [1, 2, 3]
