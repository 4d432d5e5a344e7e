from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from models.common.checks import check_new_data
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=200)
FURNACE = simulate_furnace(START, END).query("blast_flow_nm3_min > 2000")
HEATS = simulate_converter(START, END).set_index("tapped_at").select_dtypes(float)


def spoil(frame, signal, change, rows):
    """The frame with some of its last 40 rows changed, and the time after which rows are new."""
    spoilt = frame.copy()
    times = frame.index[-35 : -35 + rows]
    spoilt.loc[times, signal] = change(frame.loc[times, signal])
    return spoilt, frame.index[-41]


WRONG_UNITS = {
    "index tenfold": (FURNACE, "permeability", lambda x: x * 10, 10),
    "flow per hour": (FURNACE, "blast_flow_nm3_min", lambda x: x * 60, 60),
    "pressure in bar": (FURNACE, "blast_pressure_kpa", lambda x: x / 100, 1 / 100),
    "pressure in psi": (FURNACE, "top_pressure_kpa", lambda x: x / 6.895, 1 / 6.895),
    "blast in °F": (FURNACE, "blast_temp_c", lambda x: x * 1.8 + 32, 1.8),
    "P tenfold": (HEATS, "p_pct", lambda x: x * 10, 10),
    "P as a fraction": (HEATS, "p_pct", lambda x: x / 100, 1 / 100),
    "lime in tonnes": (HEATS, "lime_kg", lambda x: x / 1000, 1 / 1000),
    "blow in minutes": (HEATS, "blow_time_s", lambda x: x / 60, 1 / 60),
}


@pytest.mark.parametrize("rows", [8, 24])
@pytest.mark.parametrize(("frame", "signal", "change", "factor"), WRONG_UNITS.values(), ids=WRONG_UNITS)
def test_a_night_in_the_wrong_unit_is_found_though_later_rows_are_right(frame, signal, change, factor, rows):
    (problem,) = check_new_data(*spoil(frame, signal, change, rows))
    assert problem.signal == signal
    # P varies so much between grades that only the direction is sure.
    assert problem.mix_up.factor == pytest.approx(factor, rel=2 if signal == "p_pct" else 1e-9)
    assert (problem.mix_up.factor > 1) == (factor > 1)
    # A wrong P and a right one of another grade can be alike, so an edge may take in one more row.
    assert problem.start in frame.index[-36:-34]
    assert problem.end in frame.index[-36 + rows : -34 + rows]


def test_a_wrong_unit_that_lasts_to_the_last_row_is_found():
    frame, since = spoil(FURNACE, "permeability", lambda x: x / 10, 8)
    assert [problem.end for problem in check_new_data(frame.iloc[:-27], since)] == [frame.index[-28]]


HARMLESS = {
    "two typos": (HEATS, "lime_kg", lambda x: x * 10, 2),
    "a dead sensor": (FURNACE, "top_temp_c", lambda x: 15.0, 24),
    "a sensor at zero": (FURNACE, "top_temp_c", lambda x: 0.0, 24),
    "a negative reading": (FURNACE, "top_temp_c", lambda x: -x / 10, 24),
    "a blank sensor": (FURNACE, "top_temp_c", lambda x: np.nan, 24),
    "a deep wind cut": (FURNACE, "blast_flow_nm3_min", lambda x: x * 0.6, 24),
    "a new set point": (FURNACE, "oxygen_enrichment_pct", lambda x: x * 1.6, 24),
    "a rare addition in every heat": (HEATS, "fesi_charge_kg", lambda x: 600.0, 24),
}


@pytest.mark.parametrize("case", HARMLESS.values(), ids=HARMLESS)
def test_what_plants_really_do_raises_nothing(case):
    assert check_new_data(*spoil(*case)) == []


@pytest.mark.parametrize("frame", [FURNACE, HEATS], ids=["furnace", "converter"])
def test_ordinary_weeks_raise_nothing(frame):
    for since in pd.date_range(START, END, freq="14D"):
        assert check_new_data(frame[: since + timedelta(days=14)], since) == []


def test_no_rows_raise_nothing():
    assert check_new_data(FURNACE.iloc[:0], END) == []
    assert check_new_data(FURNACE, END) == []
