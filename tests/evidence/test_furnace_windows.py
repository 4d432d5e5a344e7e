import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from models.advice.windows.adherence import furnace_departures
from models.advice.windows.facts import Window
from models.advice.windows.furnace import furnace_windows
from models.advice.windows.steady import undisturbed
from models.permeability.hours import hourly
from plant.config import Furnace
from plant.loading import parse_plant
from simulator.chance import Chance
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=365)
UNIT = parse_plant(PLANT_FILE).furnaces["BF1"]
HOURS = hourly(simulate_furnace(START, END), UNIT)
NONE = {}


def furnace(**settings):
    return Furnace.model_validate({"name": "BF1", **settings})


def test_too_much_coal_is_found_and_the_arithmetic_of_flow_is_not():
    windows = furnace_windows(HOURS, UNIT, NONE)[Window].set_index("signal")
    coal = windows.loc["coal_injection_t_h"]
    assert 38 <= coal["high"] <= 41
    assert 0 < coal["effect_low"] < coal["effect"] < coal["effect_high"]
    assert (coal["regime"], coal["is_advice"], coal["provisional"]) == ("all", True, False)
    assert not {"blast_flow_nm3_min", "stock_level_m"} & set(windows.index)


def test_a_plants_own_control_gets_an_observation():
    unit = furnace(signals={"pci": {"column": "pci", "control": True}}, events=[{"at": END, "kind": "burden change"}])
    hours = HOURS[["permeability", "state", "band_low", "band_high"]].assign(pci=HOURS["coal_injection_t_h"])
    (window,) = furnace_windows(hours, unit, NONE)[Window].itertuples()
    assert (window.signal, window.is_advice, window.provisional) == ("pci", False, True)


def test_set_points_without_effect_get_no_window_however_long_they_are_held():
    held_h = {f"idle_{hours}": hours for hours in (6, 24, 100, 400)}
    unit = furnace(signals={name: {"column": name, "control": True} for name in held_h})
    false_windows = 0
    for seed in range(10):
        idle = {name: Chance(seed, len(HOURS)).set_point(name, 1, hours) for name, hours in held_h.items()}
        false_windows += furnace_windows(HOURS.assign(**idle), unit, NONE)[Window]["signal"].isin(held_h).sum()
    assert false_windows <= 1


def test_a_control_that_operators_cut_because_of_trouble_gets_no_window():
    unit = furnace(signals={"answer": {"column": "answer", "control": True}})
    trouble = HOURS["permeability"].diff().abs().rolling(8).mean()
    hours = HOURS.assign(answer=10 - 4 * trouble + Chance(0, len(HOURS)).set_point("habit", 1, 12))
    assert "answer" not in set(furnace_windows(hours, unit, NONE)[Window]["signal"])


NOTHING_TO_LEARN = {
    "no hours": (HOURS.iloc[:0], UNIT),
    "two days": (HOURS.iloc[:48], UNIT),
    "stopped throughout": (HOURS.assign(state="stopped"), UNIT),
    "no controls": (HOURS[["permeability", "state", "band_low", "band_high"]], UNIT),
    "a frozen index": (HOURS.assign(permeability=26.0, band_low=25.0, band_high=27.0, blast_flow_nm3_min=4500), UNIT),
    "all excluded": (HOURS, furnace(exclusions=[{"start": START, "end": END, "reason": "trial"}])),
}


@pytest.mark.parametrize(("hours", "unit"), NOTHING_TO_LEARN.values(), ids=NOTHING_TO_LEARN)
def test_nothing_to_learn_gives_an_empty_table(hours, unit):
    windows = furnace_windows(hours, unit, NONE)[Window]
    assert list(windows) == Window.columns()
    assert windows.empty


def test_a_wind_cut_a_stoppage_or_a_warned_hour_is_no_departure():
    hours = pd.DataFrame(
        {
            "coal": [40.0, 45, 20, 0, 45, 45],
            "blast_flow_nm3_min": [4500.0, 4500, 3600, 0, 4500, 4500],
            "state": ["running", "running", "running", "stopped", "running", "running"],
            "permeability": [26.0, 26, 26, 0, 26, 20],
        },
    ).assign(band_low=24.0, band_high=28.0)
    # Twelve hours come first, which tell the usual wind.
    hours = hours.iloc[[0] * 12 + list(range(6))].set_axis(pd.date_range(START, periods=18, freq="h"))
    windows = pd.DataFrame([{"regime": "all", "signal": "coal", "label": "Coal", "low": 35, "high": 40}])
    departures = furnace_departures(windows, hours, hours.index[[16]])
    assert departures["row"].tolist() == hours.index[:14].tolist()
    assert departures["inside"].tolist() == [True] * 13 + [False]


def test_a_dead_flow_meter_is_no_wind_cut():
    hours = HOURS[undisturbed(HOURS)].head(30).assign(blast_flow_nm3_min=[4500.0] * 28 + [3600, 0])
    assert undisturbed(hours).tolist()[-3:] == [True, False, True]


def test_adherence_imports_no_model_library():
    code = "import sys, models.advice.windows.adherence; print(sorted({'sklearn', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
