from math import nan

import numpy as np
import pandas as pd
import pytest

from plant.catalogue import CONVERTER_SIGNALS, FURNACE_SIGNALS
from plant.errors import InputError, PlantFileError
from plant.units import conversion


def hourly(**columns):
    frame = pd.DataFrame(columns)
    frame.insert(0, "time", pd.date_range("2024-01-01", periods=len(frame), freq="h"))
    frame.insert(0, "heat_id", frame.index + 1)
    return frame.assign(tapped_at=frame["time"]).to_csv(sep=";", index=False)


CELLS = {
    "status text": (["Bad Input", "I/O Timeout", "#N/A", "NaN", "", "5"], [nan, nan, nan, nan, nan, 5]),
    "sentinels": (["-9999", "-32768", "3.4e38", "inf", "9999", "-5"], [nan, nan, nan, nan, 9999, -5]),
    "detection limit": (["<0.002", "< 0,002", "0.004"], [0.002, 0.002, 0.004]),
    "signs": (["−1.5", "(2.5)", "3.5-", "+4.5", "(5"], [-1.5, -2.5, -3.5, 4.5, nan]),
    "full-width digits": (["１２．５"], [12.5]),
    "groups": (
        ["1 234,5", "1\u00a0234", "1'234.5", "1,234,567", "1.234.567,5"],
        [1234.5, 1234, 1234.5, 1234567, 1234567.5],
    ),
    "point proved a decimal mark": (["1.234", "0.5"], [1.234, 0.5]),
    "point proved a separator": (["1.234", "980,5", "1,234"], [1234, 980.5, 1.234]),
    "comma proved a separator": (["1,234", "980.5"], [1234, 980.5]),
    "not one number": (["1.2.3", "12 34", "5-6", "about 5", "5 apples", "7"], [nan, nan, nan, nan, nan, 7]),
    "flags": (["yes", "FALSE"], [1, 0]),
}


@pytest.mark.parametrize(("cells", "expected"), CELLS.values(), ids=CELLS)
def test_cells(read, cells, expected):
    batch = read(hourly(x=cells), signals='x = "x"')
    np.testing.assert_array_equal(batch.rows["x"], expected)
    lost = sum(np.isnan(value) and cell != "" for cell, value in zip(cells, expected, strict=True))
    assert sum(each.count for each in batch.remarks if each.signal == "x" and "limit" not in each.reason) == lost


@pytest.mark.parametrize(("group", "mark"), [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")])
def test_any_number_survives_any_notation(read, group, mark):
    random = np.random.default_rng(7)
    sizes = random.normal(size=300) * 10.0 ** random.integers(-2, 8, 300)
    written = [f"{size:,.{random.integers(0, 5)}f}" for size in sizes]
    cells = [text.translate({ord(","): group, ord("."): mark}) for text in written]
    expected = [float(text.replace(",", "")) for text in written]
    np.testing.assert_array_equal(read(hourly(x=cells), signals='x = "x"').rows["x"], expected)


def test_a_number_that_could_be_either_needs_the_option(read):
    text = hourly(x=["1.234", "2.500"])
    with pytest.raises(InputError, match=r"row 2: 1\.234 in column 'x' could be 1\.234 or 1234.*--decimal"):
        read(text, signals='x = "x"')
    assert read(text, signals='x = "x"', decimal=",").rows["x"].tolist() == [1234, 2500]
    assert read(text, signals='x = "x"', decimal=".").rows["x"].tolist() == [1.234, 2.5]


def test_a_temperature_settles_the_mark_for_the_whole_file(read):
    rows = read(hourly(blast_temp_c=["1.150"], x=["2.500"]), signals='x = "x"').rows
    assert rows.iloc[0].tolist() == [1150, 2500]


UNITS = {
    "MPa": ("furnace", "blast_pressure_kpa", "MPa", [0.41, 0.402], [410, 402]),
    "bar": ("furnace", "pressure_drop_kpa", "bar", [1.8, 1.75], [180, 175]),
    "ten thousands an hour": ("furnace", "blast_flow_nm3_min", "1e4 Nm3/h", [30, 33], [5000, 5500]),
    "Fahrenheit": ("converter", "end_temp_c", "degF", [3002, 3020], [1650, 1660]),
    "ppm": ("converter", "p_pct", "ppm", [85, 120], [0.0085, 0.012]),
    "fraction": ("converter", "p_pct", "fraction", [0.000215, 0.00012], [0.0215, 0.012]),
    "tonnes for kilograms": ("converter", "lime_kg", "t", [6.5, 7.25], [6500, 7250]),
    "kilograms for tonnes": ("converter", "steel_t", "kg", [74400, 74200], [74.4, 74.2]),
    "minutes": ("converter", "blow_time_s", "min", [16.5, 18], [990, 1080]),
}


@pytest.mark.parametrize(("kind", "name", "unit", "given", "stored"), UNITS.values(), ids=UNITS)
def test_a_unit_is_converted_when_declared_and_refused_when_not(read, kind, name, unit, given, stored):
    declaration = f'{name} = {{ column = "{name}", unit = "{unit}" }}'
    assert read(hourly(**{name: given}), kind=kind, signals=declaration).rows[name].tolist() == stored
    with pytest.raises(InputError) as undeclared:
        read(hourly(**{name: given}), kind=kind)
    assert declaration in str(undeclared.value)
    with pytest.raises(InputError, match=f"not (in|as a) {unit}"):
        read(hourly(**{name: stored}), kind=kind, signals=declaration)


def test_a_unit_that_the_file_states_must_be_declared(read):
    with pytest.raises(InputError, match='unit = "psi"'):
        read(hourly(**{"top_pressure_kpa (psi)": [33, 34]}))


def test_a_plants_own_signal_is_not_converted_or_limited(read):
    batch = read(hourly(x=[-22955, 0.5]), signals='x = { column = "x", unit = "bushels" }')
    assert batch.rows["x"].tolist() == [-22955, 0.5]


@pytest.mark.parametrize("unit", ["furlongs", "kg", "0 kPa"])
def test_an_inconvertible_unit_names_its_key(make_unit, unit):
    with pytest.raises(PlantFileError, match=r"furnaces\.U1\.signals\.top_pressure_kpa\.unit.*kPa, MPa"):
        make_unit(signals=f'top_pressure_kpa = {{ column = "a", unit = "{unit}" }}')


def test_every_catalogue_unit_can_be_declared():
    for signal in (*FURNACE_SIGNALS.values(), *CONVERTER_SIGNALS.values()):
        assert not signal.unit or conversion(signal.unit, signal).factor == 1


STOPPED_FLOW, STOPPED_PRESSURE = [0, -3, 12, 30, 0, 25], [0.4, -0.2, 0.3, 0.4, 0, 0.35]


@pytest.mark.parametrize("running_hours", [0, 2])
def test_a_stoppage_is_kept_and_not_taken_for_another_unit(read, running_hours):
    flow, pressure = STOPPED_FLOW + [5200] * running_hours, STOPPED_PRESSURE + [400] * running_hours
    rows = read(hourly(blast_flow_nm3_min=flow, blast_pressure_kpa=pressure)).rows
    assert rows.to_dict("list") == {"blast_flow_nm3_min": flow, "blast_pressure_kpa": pressure}


def test_impossible_readings_and_a_stretch_in_another_unit_are_blanked(read):
    batch = read(hourly(blast_flow_nm3_min=[5200] * 5, blast_pressure_kpa=[400, 9000, 405, 0.41, 402]))
    np.testing.assert_array_equal(batch.rows["blast_pressure_kpa"], [400, nan, 405, nan, 402])
    assert [each.rows for each in batch.remarks if each.signal] == [(3,), (5,)]


PER_TONNE = {
    "lime": ("converter", 'lime_kg = "X"', "heat_id,tapped_at,X (kg/t)\n1,2024-01-01 10:00,45\n"),
    "oxygen": ("converter", 'o2_total_nm3 = "X"', "heat_id,tapped_at,X [Nm³/t]\n1,2024-01-01 10:00,52\n"),
    "coal": ("furnace", 'coal_injection_t_h = "X"', "time,X\n,kg/tHM\n2024-01-01 10:00,145\n"),
}


@pytest.mark.parametrize(("kind", "signals", "content"), PER_TONNE.values(), ids=PER_TONNE)
def test_an_amount_per_tonne_is_not_taken_for_the_whole_amount(read, kind, signals, content):
    with pytest.raises(InputError, match="name of the plant's own"):
        read(content, kind=kind, signals=signals)
    assert read(content, kind=kind, signals='own = "X"').rows["own"].count() == 1


def test_a_signal_that_is_itself_per_tonne_may_say_so_in_any_way(read):
    assert read("time,coke_rate_kg_t (kg/tonne)\n2024-01-01 10:00,345\n").rows["coke_rate_kg_t"].tolist() == [345]


def test_a_plants_own_signal_may_have_a_range(read):
    batch = read(hourly(x=[-0.23, 5, 900]), signals='x = { column = "x", low = 0, high = 100 }')
    np.testing.assert_array_equal(batch.rows["x"], [nan, 5, nan])
    assert [(each.signal, each.rows) for each in batch.remarks if each.signal] == [("x", (2, 4))]


IDLE = {
    "whole kilograms are kept": ([0, 2, 4, 1], "", [0, 2, 4, 1]),
    "decimals could be tonnes": ([0.1, 2.4, 3.9, 1.2], "", [nan] * 4),
    "unless the plant says": (
        [0.1, 2.4, 3.9, 1.2],
        'ore_kg = { column = "ore_kg", unit = "kg" }',
        [0.1, 2.4, 3.9, 1.2],
    ),
}


@pytest.mark.parametrize(("given", "signals", "stored"), IDLE.values(), ids=IDLE)
def test_an_unused_scale_is_named_and_not_taken_for_tonnes(read, given, signals, stored):
    batch = read(hourly(ore_kg=given), kind="converter", signals=signals)
    np.testing.assert_array_equal(batch.rows["ore_kg"], stored)
    assert ["unused scale" in each.reason for each in batch.remarks if each.signal] == [True]
