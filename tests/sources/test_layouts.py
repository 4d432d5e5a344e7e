"""The same two readings, saved in the ways that plants save them."""

import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
from openpyxl import Workbook

from plant.config import Converter
from plant.errors import InputError
from plant.sources import limits
from plant.sources.options import ReadOptions
from plant.sources.reading import read_exports, read_plans

EXPECTED = pd.DataFrame(
    {"permeability": [17.5, 18.25], "blast_flow_nm3_min": [5200.0, 5310.5]},
    pd.DatetimeIndex(["2024-01-31 13:00", "2024-01-31 14:00"], tz="UTC", name="time"),
)
HEADER = "time,permeability,blast_flow_nm3_min\n"
FIRST, SECOND = "2024-01-31 13:00,17.5,5200\n", "2024-01-31 14:00,18.25,5310.5\n"
PLAIN = HEADER + FIRST + SECOND
NAMES = HEADER.strip().split(",")
ROWS = [[datetime(2024, 1, 31, 13), 17.5, 5200], [datetime(2024, 1, 31, 14), 18.25, 5310.5]]

SAME = {
    "plain": PLAIN,
    "byte-order mark and Windows line ends": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": PLAIN.replace(",", ";").replace(".", ",").replace("5200", "5.200").replace("5310", "5.310"),
    "thousands commas": PLAIN.replace("5200", '"5,200"').replace("5310.5", '"5,310.5"'),
    "spaces after separators": PLAIN.replace(",", ", ").replace("5200", '"5,200"'),
    "everything quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "title rows": "Furnace 1, hourly, January\n\n# Exported: 2024-02-01\n" + PLAIN,
    "group row above the header": "Details,Values,\n" + PLAIN,
    "header merged over two rows": "time,Process,\n,permeability,blast_flow_nm3_min\n" + FIRST + SECOND,
    "unit row": HEADER + ",-,Nm³/min\n" + FIRST + SECOND,
    "blank and total rows": HEADER + FIRST + "\n,,\n" + SECOND + "Total,35.75,10510.5\n",
    "header repeated at a page break": HEADER + FIRST + HEADER + SECOND,
    "padded and recased header": " Time ,PERMEABILITY,Blast Flow Nm3 Min\n" + FIRST + SECOND,
    "unit in the header": "timestamp,permeability,blast_flow_nm3_min [Nm3/min]\n" + FIRST + SECOND,
    "separator after each row": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "separator after the header and one row": (HEADER + FIRST).replace("\n", ",\n") + SECOND,
    "newest first": HEADER + SECOND + FIRST,
    "a row twice": PLAIN + FIRST,
    "date and time apart": "Date," + HEADER + (FIRST + SECOND).replace(" ", ","),
    "date and hour": "Date,Hour,permeability,blast_flow_nm3_min\n31/01/2024,13,17.5,5200\n31/01/2024,14,18.25,5310.5\n",
    "a number among the headers, below a title": "Title\n140107," + HEADER + "1," + FIRST + "2," + SECOND,
    "note over two lines": "note," + HEADER + '"one,\ntwo",' + FIRST + "," + SECOND,
    "time, tag, value": "Timestamp,TagName,Value,Quality\n2024-01-31 13:00,permeability,17.5,Good\n"
    "2024-01-31 14:00,permeability,18.25,Good\n2024-01-31 15:00,permeability,0,Bad\n2024-01-31 16:00,other,1,Good\n"
    "2024-01-31 13:00,blast_flow_nm3_min ,5200,Good\n2024-01-31 14:00,blast_flow_nm3_min,5310.5,Good\n",
    "workbook": {"Data": [NAMES, *ROWS]},
    "table away from the corner, on a later sheet": {
        "Notes": [["Read me"]],
        "Empty": [],
        "Data": [[], [None, "Title"], *([None, *row] for row in [NAMES, *ROWS])],
    },
    "a sheet a period": {"A": [NAMES, ROWS[0]], "B": [NAMES, ROWS[1]]},
    "numbers as text": {"Data": [NAMES, ["31.01.2024 13:00", "17,5", 5200], [45322 + 14 / 24, 18.25, " 5 310,5 "]]},
    "date and time cells": {
        "Data": [["Date", *NAMES], *([date(2024, 1, 31), time(row[0].hour), *row[1:]] for row in ROWS)]
    },
    "times drifted by filling down": {
        "Data": [NAMES, [datetime(2024, 1, 31, 12, 59, 59, 997000), *ROWS[0][1:]], ROWS[1]]
    },
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_the_same(read, content):
    pd.testing.assert_frame_equal(read(content).rows, EXPECTED)


REFUSED = {
    "empty": ("", "It is empty"),
    "header only": (HEADER, "no rows to import"),
    "not UTF-8": (("Température," + HEADER).encode("cp1252"), "--encoding"),
    "not UTF-8 far down": ((HEADER + FIRST * 60_000).encode() + b"\xe9,1,2\n", "--encoding"),
    "UTF-16": (PLAIN.encode("utf-16"), "--encoding"),
    "day or month": (HEADER + "01/02/2024 10:00,17,5200\n", "date_order = .*--date-order"),
    "decimal mark": ("time;permeability\n2024-01-31 13:00;1.234\n", "decimal = .*--decimal"),
    "no time": ("permeability,a\n1,2\n", "no column 'time'"),
    "no signal": ("time,a\n2024-01-31 13:00,2\n", "None of its columns"),
    "no known tag": ("time,tag,value\n2024-01-31 13:00,FI-101,2\n", "None of its tags.*FI-101"),
    "signal twice": ("time,permeability,permeability\n" + FIRST, "repeated header.*columns 2 and 3"),
    "bare decimal commas": (HEADER + SECOND.replace(".", ",") * 9, "row 2 has 5 cells where the header has 3"),
    "quote left open": (HEADER + FIRST.replace("5200", '"5200') + SECOND, "row 2 opens a quote"),
    "two furnaces in one file": (HEADER + (FIRST + FIRST.replace("17.5", "9")) * 20, "several furnaces"),
    "time of day alone": (HEADER + "13:00,17.5,5200\n", "has no date"),
    "sheets that disagree": ({"Hours": [NAMES, *ROWS], "Days": [NAMES, [ROWS[0][0], 1, 5200]]}, "--sheet"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(content)
    assert not re.search("--|`tuyere", error.value.reason)  # a browser shows this part, and has no shell


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_a_named_encoding_is_used(read, encoding):
    batch = read(
        PLAIN.replace("permeability", "指数").encode(encoding), signals='permeability = "指数"', encoding=encoding
    )
    pd.testing.assert_frame_equal(batch.rows, EXPECTED)


def test_a_named_sheet_is_the_only_one_read(read):
    book = {"Hours": [NAMES, *ROWS], "Days": [NAMES, [ROWS[0][0], 1, 5200]]}
    pd.testing.assert_frame_equal(read(book, sheet="hours").rows, EXPECTED)
    with pytest.raises(InputError, match="'Hours', 'Days'"):
        read(book, sheet="Weeks")


def test_remarks_number_rows_as_a_spreadsheet_does(read):
    text = "Title\n\nspare," + HEADER + "1," + FIRST + "\n1,2024-01-31 14:00,Bad Input,5300\n2024-01-31 15:00,18,5300\n"
    remarks = {(each.reason, each.signal, each.rows, each.rows_set_aside) for each in read(text).remarks}
    assert remarks == {
        ("not read, being neither known nor listed: 'spare'", "", (), False),
        ("text in place of a number: 'Bad Input'", "permeability", (6,), False),
        ("not the header's 4 cells", "", (7,), True),
    }
    book = {"Data": [[], ["Title"], NAMES, ROWS[0], [ROWS[1][0], "#N/A", 5300]]}
    assert [(each.reason, each.rows) for each in read(book).remarks] == [("text in place of a number: '#N/A'", (5,))]


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(PLAIN)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(write, make_unit, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10**6)
    path = write({"Data": [NAMES, *ROWS]})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2 * 10**6)
    with pytest.raises(InputError, match="once unpacked"):
        read_exports([path], make_unit(), ReadOptions())


def test_a_stray_cell_in_the_far_corner_is_refused(write, make_unit):
    path = write({"Data": [NAMES, *ROWS]})
    workbook = openpyxl.load_workbook(path)
    workbook["Data"]["XFD1048576"] = 1
    workbook.save(path)
    with pytest.raises(InputError, match="stray cells"):
        read_exports([path], make_unit(), ReadOptions())


def test_text_named_as_a_workbook_is_refused(tmp_path, make_unit):
    (path := tmp_path / "export.xlsx").write_text(PLAIN)
    with pytest.raises(InputError, match="cannot be opened as an Excel workbook"):
        read_exports([path], make_unit(), ReadOptions())


def test_a_workbook_of_plans_with_a_far_stray_cell_is_refused_before_it_is_opened(tmp_path):
    book = Workbook()
    book.active.append(["grade", "lime_kg"])
    book.active.append(["X70", 8000])
    book.active["AZ100000"] = "stray"
    book.save(tmp_path / "plans.xlsx")
    with pytest.raises(InputError, match="more than 2,000,000 cells"):
        read_plans(tmp_path / "plans.xlsx", Converter(name="BOF1"), ReadOptions())
