"""Duplicates, overlapping files, vessels, lab samples and plans."""

from datetime import date, time
from math import nan

import numpy as np
import openpyxl
import pandas as pd
import pytest

from plant.errors import InputError
from plant.identity import FILE_ORDINAL, P_ABOVE
from plant.sources.options import ReadOptions
from plant.sources.reading import read_exports, read_plans

HEATS = "heat_id,tapped_at,grade,lime_kg\n101,2024-01-31 13:00, X52 ,6000\n102,2024-01-31 14:00,,6500\n"


def test_conflicting_duplicates_are_named_and_neither_is_taken(read):
    batch = read("time,permeability,top_temp_c\n2024-01-31 13:00,17,100\n2024-01-31 13:00,18,100\n", zone="Asia/Tokyo")
    np.testing.assert_array_equal(batch.rows, [[nan, 100]])
    [remark] = batch.remarks
    assert (remark.signal, remark.rows) == ("permeability", (2, 3))
    assert "2024-01-31 13:00" in remark.reason


def test_a_later_file_corrects_and_erases_nothing(read):
    batch = read(
        "time,permeability,top_temp_c\n2024-01-31 13:00,17,100\n2024-01-31 14:00,18,110\n",
        "time,permeability\n2024-01-31 13:00,\n2024-01-31 14:00,18.5\n2024-01-31 15:00,19\n",
    )
    np.testing.assert_array_equal(batch.rows, [[17, 100], [18.5, 110], [19, nan]])
    assert ["14:00" in remark.reason for remark in batch.remarks] == [True]


LABS = {
    "text": "Heat No,p_pct,Sample time\n 102 ,0.012,2024-01-31 14:10\n99,0.02,2024-01-31 09:00\nAverage,0.016,\n",
    "workbook with numbers for heats": {"Lab": [["heat_id", "p_pct"], [102.0, 0.012], [99, 0.02]]},
}


def results(batch, *columns):
    return batch.rows.dropna(subset="p_pct")[["heat_id", "p_pct", *columns]].to_numpy().tolist()


@pytest.mark.parametrize("lab", LABS.values(), ids=LABS)
def test_heats_and_lab_results_come_as_rows_of_their_own(read, lab):
    batch = read(HEATS, lab, kind="converter")
    assert batch.rows.dropna(subset="tapped_at")[["heat_id", "grade"]].to_numpy().tolist() == [
        ["101", "X52"],
        ["102", ""],
    ]
    assert results(batch, FILE_ORDINAL) == [["102", 0.012, 1], ["99", 0.02, 1]]


def test_a_result_above_the_measuring_range_is_a_lower_bound(read):
    lab = "heat_id;p_pct\n1;>0,05\n2;≥ 0,6\n3;0,05\n4;<0,002\n"
    assert results(read(lab, kind="converter"), P_ABOVE) == [
        ["1", 0.05, True],
        ["2", 0.6, True],
        ["3", 0.05, False],
        ["4", 0.002, False],
    ]


def samples(column, *labels):
    """Two heats' samples, of which the second is the turndown's."""
    rows = (
        f"{heat},{label.format(heat)},{p}\n"
        for heat in (41001, 41002)
        for label, p in zip(labels, (0.09, 0.011, 0.015), strict=True)
    )
    return f"heat_id,{column},p_pct\n" + "".join(rows)


SAMPLES = {
    "English": (samples("Sample type", "Hot metal", "BOF turndown", "Tundish"), ""),
    "German, under an unknown header": (samples("Ort", "Roheisen", "Konverter", "Pfanne"), ""),
    "Chinese": (samples("试样类型", "铁水", "终点", "成品"), ""),
    "within the sample's number": (samples("Sample ID", "{}-HM", "{}-TD", "{}-LF"), ""),
    "by the key": (samples("K", "A", "b ", "C"), 'sample_column = "K"\nturndown_samples = "B"'),
    "numbered": (samples("Sample no", "1", "2", "3"), "turndown_samples = [2]"),
}


@pytest.mark.parametrize(("lab", "settings"), SAMPLES.values(), ids=SAMPLES)
def test_only_the_turndown_sample_counts(read, lab, settings):
    assert results(read(lab, kind="converter", settings=settings)) == [["41001", 0.011], ["41002", 0.011]]


@pytest.mark.parametrize("lab", [samples("K", "A", "B", "C"), samples("Sample no", "1", "2", "3")])
def test_samples_of_unknown_kinds_stop_the_import(read, lab):
    with pytest.raises(InputError, match=r"sample_column = .*turndown_samples"):
        read(lab, kind="converter")


def test_samples_may_be_sorted_by_their_kind(read):
    rows = (f"{heat},{label},{p}\n" for label, p in (("HM", 0.09), ("EP", 0.011)) for heat in range(1, 121))
    assert read("heat_id,Pos,p_pct\n" + "".join(rows), kind="converter").rows["p_pct"].tolist() == [0.011] * 120


def test_last_years_analyst_is_not_another_kind_of_sample(read):
    rows = (
        f"{heat},{year}-01-31 13:00,{name},0.011\n" for year, name in ((2023, "AB"), (2024, "CD")) for heat in (1, 2)
    )
    assert read("heat_id,lab_at,Analyst,p_pct\n" + "".join(rows), kind="converter").rows["p_pct"].count() == 4


def test_a_heat_with_a_row_for_each_sample_is_one_heat_even_without_a_turndown_sample(read):
    rows = [
        "1,2024-01-31 13:00,6000,Hot metal,0.09",
        "1,2024-01-31 13:00,6000,Turndown,0.011",
        "2,2024-01-31 14:00,6100,Hot metal,0.1",
    ]
    batch = read("\n".join(["heat_id,tapped_at,lime_kg,Sample,p_pct", *rows]), kind="converter")
    assert batch.rows["lime_kg"].dropna().tolist() == [6000, 6100]
    assert results(batch) == [["1", 0.011]]


def test_a_lab_system_may_give_a_row_for_each_element_and_reject_results(read):
    lab = "Heat,Element,Result,Status\n1,C,0.04,ok\n1,P,0.011,ok\n2,P,0.08,rejected\n"
    assert results(read(lab, kind="converter", signals='p_pct = "P"')) == [["1", 0.011]]


def test_a_bare_p_as_high_as_the_hot_metals_is_not_end_point_p(read):
    with pytest.raises(InputError, match='hot_metal_p_pct = "P \\(%\\)"'):
        read("heat_id,tapped_at,P (%)\n1,2024-01-31 13:00,0.089\n", kind="converter")


def test_a_number_that_comes_again_next_year_is_another_heat(read):
    rows = read(HEATS + "0101,2025-01-30 10:00,x70,5000\n", kind="converter").rows
    assert rows[["heat_id", "grade"]].to_numpy().tolist() == [["101", "X52"], ["102", ""], ["0101", "X70"]]


def two_vessels(column):
    rows = (
        f"{heat},2024-01-31 {heat + 5 * vessel:02}:00,{vessel},{1000 * vessel}\n"
        for heat in range(1, 13)
        for vessel in (1, 2)
    )
    return f"heat_id,tapped_at,{column},age\n" + "".join(rows)


def test_vessels_that_count_their_own_heats_feed_one_converter_or_several(read):
    assert read(two_vessels("Konverter"), kind="converter").rows["vessel"].value_counts().tolist() == [12, 12]
    lab = "heat_id,lab_at,p_pct\n1,2024-01-31 06:20,0.011\n1,2024-01-31 11:20,0.022\n"
    batch = read(two_vessels("Konverter"), lab, kind="converter", settings="vessels = 2")
    assert batch.rows["age"].dropna().tolist() == [2000] * 12
    assert results(batch) == [["1", 0.022]]
    with pytest.raises(InputError, match='vessel = "…"'):
        read(two_vessels("X"), kind="converter")


def test_a_result_that_fits_either_converters_heat_goes_to_neither(read):
    heats = "heat_id,tapped_at,vessel\n1,2024-01-31 06:00,1\n1,2024-01-31 06:20,2\n"
    batch = read(heats, "heat_id,lab_at,p_pct\n1,2024-01-31 06:30,0.011\n", kind="converter", settings="vessels = 2")
    assert results(batch) == []
    assert ["`vessel`" in each.reason for each in batch.remarks] == [True]


def test_text_columns_come_as_categories(read):
    text = "heat_id,tapped_at,Crew,lance,From\n1,2024-01-31 13:00, B,7.0,North quarry\n2,2024-01-31 14:00,,8,South\n"
    rows = read(text, kind="converter", signals='supplier = { column = "From", category = true }').rows
    assert rows[["crew", "lance", "supplier"]].to_numpy().tolist() == [["B", "7", "North quarry"], ["", "8", "South"]]
    with pytest.raises(InputError, match="category = false"):
        read("heat_id,tapped_at,Height\n1,2024-01-31 13:00,1.52\n", kind="converter", signals='lance = "Height"')


def test_merged_cells_fill_their_range(write, make_unit):
    rows = [
        [None, day if hour == 1 else None, time(hour), day.day * 10 + hour, "X70" if hour == 1 else None, 6000]
        for day in (date(2024, 1, 30), date(2024, 1, 31))
        for hour in (1, 2, 3)
    ]
    path = write({"Heats": [[None, "January"], [None, "Date", "Time", "heat_id", "grade", "lime_kg"], *rows]})
    workbook = openpyxl.load_workbook(path)
    for cells in ("B1:F1", "B3:B5", "B6:B8", "E3:E5"):
        workbook["Heats"].merge_cells(cells)
    workbook.save(path)
    heats = read_exports([path], make_unit("converter"), ReadOptions()).rows
    assert heats["tapped_at"].dt.day.tolist() == [30, 30, 30, 31, 31, 31]
    assert heats["grade"].tolist() == ["X70"] * 4 + ["", ""]


def test_a_bare_date_does_not_make_a_result_known_at_midnight(read):
    assert read(HEATS, "heat_id,lab_at,p_pct\n101,2024-01-31,0.011\n", kind="converter").rows["lab_at"].isna().all()


def test_a_heat_number_with_two_tap_times_is_set_aside(read):
    batch = read(HEATS + "101,2024-01-31 19:00,X70,5000\n103,,X70,5000\n", kind="converter")
    assert batch.rows["heat_id"].tolist() == ["102"]
    assert [(each.rows, "'101'" in each.reason) for each in batch.remarks] == [((5,), False), ((2, 4), True)]


def test_inputs_without_tap_times_need_stored_heats(write, make_unit):
    files, unit = [write("heat_id,lime_kg\n101,6100\n")], make_unit("converter")
    with pytest.raises(InputError, match="no tap times"):
        read_exports(files, unit, ReadOptions())
    assert read_exports(files, unit, ReadOptions(), heats_stored=True).rows["lime_kg"].tolist() == [6100]


def test_plans_need_no_keys_and_come_in_stored_units(write, make_unit):
    unit = make_unit("converter", 'lime_kg = { column = "Kalk", unit = "t" }')
    plans = read_plans(write("grade,Kalk,end_temp_c\nX52,6.5,1640\n\n,7,\n"), unit, ReadOptions())
    expected = pd.DataFrame({"lime_kg": [6500.0, 7000], "end_temp_c": [1640, nan], "grade": ["X52", ""]})
    pd.testing.assert_frame_equal(plans, expected, check_like=True, check_dtype=False)
    assert read_plans(write("lime_kg\n6500\n"), unit, ReadOptions()).to_dict("records") == [
        {"lime_kg": 6500, "grade": ""}
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lime_kg,end_temp_c\n6000,164\n", "row 2: end_temp_c impossible"),
        ("lime_kg,end_tmp_c\n6000,1640\n", "end_temp_c"),
    ],
)
def test_a_slip_in_a_plan_is_refused(write, make_unit, text, message):
    with pytest.raises(InputError, match=message):
        read_plans(write(text), make_unit("converter"), ReadOptions())
