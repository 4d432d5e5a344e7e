"""Duplicates, overlapping files, lab results and plans."""

from math import nan

import numpy as np
import pandas as pd
import pytest

from plant.errors import InputError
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


@pytest.mark.parametrize("lab", LABS.values(), ids=LABS)
def test_lab_results_join_their_heats(read, lab):
    for files in ((HEATS, lab), (lab, HEATS)):
        rows = read(*files, kind="converter").rows
        assert rows["heat_id"].tolist() == ["101", "102", "99"]
        assert rows["grade"].tolist() == ["X52", "", ""]
        assert rows["tapped_at"].dt.hour.fillna(-1).tolist() == [13, 14, -1]
        np.testing.assert_array_equal(rows["p_pct"], [nan, 0.012, 0.02])


def test_the_latest_analysis_counts(read):
    lab = "heat_id,lab_at,p_pct\n101,2024-01-31 15:00,0.011\n101,2024-01-31 13:20,0.03\n101,2024-01-31 16:00,\n"
    [row] = read(lab, kind="converter").rows.itertuples()
    assert (row.p_pct, row.lab_at) == (0.011, pd.Timestamp("2024-01-31 15:00Z"))


def test_a_bare_date_does_not_make_a_result_known_at_midnight(read):
    assert read(HEATS, "heat_id,lab_at,p_pct\n101,2024-01-31,0.011\n", kind="converter").rows["lab_at"].isna().all()


def test_overlapping_files_of_heats_fill_and_correct_each_other(read):
    blank = "heat_id,tapped_at,grade,lime_kg\n101,2024-01-31 12:00,,5000\n100,2024-01-31 11:00,,4000\n"
    for files, lime_kg in (((blank, HEATS), 6000), ((HEATS, blank), 5000)):
        rows = read(*files, kind="converter").rows
        assert rows[["grade", "lime_kg"]].to_numpy().tolist() == [["", 4000], ["X52", lime_kg], ["", 6500]]


def test_a_heat_number_with_two_tap_times_is_set_aside(read):
    batch = read(HEATS + "101,2024-02-05 10:00,X70,5000\n103,,X70,5000\n", kind="converter")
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
