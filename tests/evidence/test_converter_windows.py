from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from models.advice.windows.adherence import heat_departures
from models.advice.windows.converter import converter_windows
from models.advice.windows.facts import Window
from plant.config import Converter
from plant.loading import parse_plant
from plant.records import Heats
from simulator.chance import Chance
from simulator.converter import simulate_converter
from simulator.plant_file import PLANT_FILE
from tasks.windows import worded

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=300)
ROUTES = {"S235JR": "MP", "S355J2": "MP", "L450M": "LP", "L485M": "LP", "X7Ni9": "ULP", "": "all"}
ROWS = simulate_converter(START, END)
UNIT = parse_plant(PLANT_FILE).converters["BOF1"]
NONE = pd.DataFrame()


def advise(rows=ROWS, unit=UNIT, previous=NONE):
    labs = pd.DataFrame({"heat_id": rows["heat_id"], "known_at": rows["tapped_at"], "p_ppm": rows["p_pct"] * 1e4})
    heats = Heats(rows.drop(columns=["p_pct", "lab_at"], errors="ignore"), labs.dropna())
    return converter_windows(heats, unit, rows["grade"].map(ROUTES), previous)


def converter(**settings):
    return Converter.model_validate({"name": "BOF1", **settings})


def bounds(windows):
    return {(row.regime, row.signal): (row.low, row.high) for row in windows.itertuples()}


@pytest.fixture(scope="module")
def advice():
    return advise()


def test_the_simulated_effects_are_found_and_nothing_for_nitrogen_or_aluminium(advice):
    found, usual = bounds(advice.windows), ROWS[ROWS["grade"].map(ROUTES) == "LP"]
    assert found["LP", "limestone_kg"][1] < usual["limestone_kg"].quantile(0.9)
    assert found["LP", "ar_total_nm3"][0] > usual["ar_total_nm3"].quantile(0.1)
    assert found["MP", "end_temp_c"][1] < 1685
    assert not advice.windows["signal"].str.match("n2_|al_").any()


def test_each_window_carries_its_evidence_and_lies_inside_practice(advice):
    assert list(advice.windows) == Window.columns()
    for window in advice.windows.itertuples():
        assert window.effect_low < window.effect < window.effect_high < 0
        if window.signal in ROWS:
            values = ROWS.loc[(ROWS["grade"].map(ROUTES) == window.regime) & ROWS["p_pct"].notna(), window.signal]
            assert values.min() <= window.low < window.high <= values.max()
            assert window.support == values.between(window.low, window.high).sum()


def test_shuffled_p_gives_no_windows():
    shuffled = (ROWS.assign(p_pct=np.random.default_rng(seed).permutation(ROWS["p_pct"])) for seed in range(10))
    assert sum(not advise(rows).windows.empty for rows in shuffled) <= 1


def own_shop(knob, log_p, unit="", **others):
    """The windows of a shop that records nothing but its own signals."""
    rows = ROWS[["heat_id", "tapped_at"]].assign(grade="", knob=knob, p_pct=0.01 * np.exp(log_p), **others)
    signals = {"knob": {"column": "knob", "control": True, "unit": unit}} | {name: name for name in others}
    return advise(rows, converter(signals=signals)).windows


CHANCE = Chance(5, len(ROWS))
KNOB, NOISE, CAUSE = 50 + CHANCE.normal("knob", 5), CHANCE.normal("noise", 0.15), CHANCE.normal("cause")
DRIFT, EARLY = np.linspace(-1, 1, len(ROWS)), np.arange(len(ROWS)) < 0.6 * len(ROWS)
TYPOS = np.where(CHANCE.happens("typo", 0.01), 10, 1)
NO_EVIDENCE = {
    "a recorded common cause": (KNOB + 5 * CAUSE, NOISE + 0.2 * CAUSE, "", {"cause": CAUSE}),
    "a common cause with typos": (KNOB + 5 * CAUSE, NOISE + 0.2 * CAUSE, "", {"cause": (CAUSE + 9) * TYPOS}),
    "a shared drift": (KNOB + 10 * DRIFT, NOISE + 0.4 * DRIFT, "", {}),
    "two slow wanderers": (CHANCE.wander("a", 5, 40), NOISE + CHANCE.wander("b", 0.3, 40), "", {}),
    "an effect that ended": (KNOB, NOISE + 0.2 * (KNOB > 50) * EARLY, "", {}),
    "longer heats": (KNOB, NOISE - 0.2 * (KNOB > 50), "min", {}),
    "a constant control": (7.0, NOISE, "", {}),
    "a blank control": (np.nan, NOISE, "", {}),
}


@pytest.mark.parametrize(("knob", "log_p", "unit", "others"), NO_EVIDENCE.values(), ids=NO_EVIDENCE)
def test_no_evidence_no_window(knob, log_p, unit, others):
    assert own_shop(knob, log_p, unit, **others).empty


def test_a_planted_step_is_measured_in_ppm():
    (window,) = own_shop(KNOB, NOISE + np.log(1.25) * (KNOB > 50)).itertuples()
    assert window.high == pytest.approx(50, abs=0.5)
    assert window.effect == pytest.approx(-25, abs=3)
    assert window.share_inside == pytest.approx(0.48, abs=0.08)
    assert not window.is_advice


def test_a_switch_gets_a_window():
    switch = (KNOB > 50) * 1.0
    assert bounds(own_shop(switch, NOISE - 0.2 * switch)) == {("all", "knob"): (1, 1)}


LIMITS = {
    "no limit": ({}, "end_temp_c", (0, 2000), False),
    "a floor": ({"end_temp_c": {"low": 1655}}, "end_temp_c", (1655, 2000), True),
    "only a ceiling, while the window leads down": ({"end_temp_c": {"high": 1700}}, "end_temp_c", (0, 1700), False),
    "per tonne": ({"lime_kg_t": {"high": 35}}, "lime_kg", (0, 35 * 204), True),
}


@pytest.mark.parametrize(("limits", "signal", "allowed", "is_advice"), LIMITS.values(), ids=LIMITS)
def test_limits_bound_a_window_and_make_it_advice(limits, signal, allowed, is_advice, advice):
    windows = advise(unit=converter(limits=limits), previous=advice.windows).windows
    window = windows.set_index(["regime", "signal"]).loc["MP", signal]
    assert allowed[0] <= window["low"] < window["high"] <= allowed[1]
    assert window["is_advice"] == is_advice


@pytest.mark.parametrize(("grade", "p_max_pct"), [("X7Ni9", 0.003), ("L450M", 0.008)])
def test_the_regime_whose_limit_is_threatened_comes_first(grade, p_max_pct):
    unit = converter(grades={grade: {"p_max_pct": p_max_pct}, "default": {"p_max_pct": 0.1}})
    assert advise(unit=unit).windows["regime"].iloc[0] == ROUTES[grade]


def test_windows_are_provisional_after_an_event_or_a_reline(advice):
    assert not advice.windows["provisional"].any()
    changed = converter(events=[{"at": END - timedelta(days=3), "kind": "recalibration"}])
    assert set(advise(unit=changed).windows["provisional"]) == {True}
    assert set(advise(ROWS[ROWS["tapped_at"] < START + timedelta(days=175)]).windows["provisional"]) == {True}


def test_excluded_heats_take_no_part():
    unit = converter(exclusions=[{"start": START, "end": START + timedelta(days=50), "reason": "trial"}])
    spoilt = ROWS.assign(p_pct=ROWS["p_pct"].mask(ROWS["tapped_at"] < START + timedelta(days=50), 0.3))
    pd.testing.assert_frame_equal(advise(spoilt, unit).windows, advise(ROWS, unit).windows)


def test_windows_hold_still_from_night_to_night(advice):
    previous, changes = advice.windows, 0
    for nights in range(1, 6):
        windows = advise(simulate_converter(START, END + timedelta(days=nights)), previous=previous).windows
        changes += len(bounds(windows).items() ^ bounds(previous).items())
        previous = windows
    assert changes <= 3


@pytest.mark.parametrize("count", [0, 1, 60])
def test_few_heats_give_empty_tables(count):
    advice = advise(ROWS.iloc[:count])
    assert list(advice.windows) == Window.columns()
    assert advice.windows.empty


def test_a_window_is_worded_from_its_facts():
    facts = Window("LP", "limestone_kg", 0, 1600, 300, 0.5, True, False, "p_ppm", -9.04, -12, -6, -0.12, 200, True)
    (row,) = worded(Window.table([replace(facts, age_low=50, age_high=3000)]), UNIT).itertuples()
    assert row.text == (
        "Keep limestone at 0–1,600 kg (0–8 kg/t in a 200 t heat): there, P was 9.0 ppm (12%) lower. "
        "Lime is adjusted so that the basicity stays the same."
    )
    assert (row.condition, row.effect_unit, row.priority) == ("Lining age 50–3,000 heats", "ppm", 1)


def test_departures_are_of_the_heats_own_regime_and_known_values():
    windows = pd.DataFrame(
        [("LP", "lime_kg", "Lime", 5000, 7000), ("LP", "lime_share", "Share", 0.9, 1)],
        columns=["regime", "signal", "label", "low", "high"],
    )
    inputs = pd.DataFrame({"lime_kg": [7000, 9000, np.nan, 1], "limestone_kg": [3000.0, 0, 0, 0]}, [7, 8, 9, 10])
    regimes = pd.Series(["LP", "LP", "LP", "MP"], inputs.index)
    assert heat_departures(windows, inputs, regimes, UNIT)[["row", "value", "inside"]].to_numpy().tolist() == [
        [7, 7000, True],
        [7, 0.7, False],
        [8, 9000, False],
        [8, 1, True],
    ]
    assert heat_departures(NONE, inputs, regimes, UNIT).empty
    assert heat_departures(windows, inputs.iloc[:0], regimes.iloc[:0], UNIT).empty
