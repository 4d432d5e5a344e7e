from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from models.advice.metallurgy import FLUXES
from models.advice.windows.adherence import heat_departures
from models.advice.windows.converter import converter_windows
from models.advice.windows.facts import ControlTest, GradeReach, Window, WindowBin
from models.advice.windows.limits import heat_room
from models.phosphorus.features import columns_of, heat_features
from plant.config import Converter
from plant.records import Heats
from simulator.chance import Chance
from simulator.converter import simulate_converter
from tasks.windows import worded

START = datetime(2025, 1, 1, tzinfo=UTC)
END = START + timedelta(days=300)
ROUTES = {"S235JR": "MP", "S355J2": "MP", "L450M": "LP", "L485M": "LP", "X7Ni9": "ULP", "": "all"}
ROWS = simulate_converter(START, END)
UNIT = Converter(name="BOF1")
NONE = {}


def advise(rows=ROWS, unit=UNIT, previous=NONE):
    labs = pd.DataFrame({"heat_id": rows["heat_id"], "known_at": rows["tapped_at"], "p_ppm": rows["p_pct"] * 1e4})
    heats = Heats(rows.drop(columns=["p_pct", "lab_at"], errors="ignore"), labs.dropna())
    return converter_windows(heats, unit, rows["grade"].map(ROUTES), previous)


def converter(**settings):
    return Converter.model_validate({"name": "BOF1", **settings})


def bounds(windows):
    return {(row.regime, row.signal, str(row.si_low_pct)): (row.low, row.high) for row in windows.itertuples()}


def heats_of(window, rows=ROWS):
    of_class = rows["hot_metal_si_pct"].between(window.si_low_pct, window.si_high_pct, "left")
    return rows[(rows["grade"].map(ROUTES) == window.regime) & (of_class | np.isnan(window.si_low_pct))]


@pytest.fixture(scope="module")
def advice():
    """Without P limits, so that every effect that is found can have a window."""
    return advise()


def test_the_simulated_effects_are_found_and_nothing_for_nitrogen_or_aluminium(advice):
    tests = advice[ControlTest].query("regime == 'LP'").set_index("signal")
    assert set(tests["result"][["lime_kg", "limestone_kg", "ar_total_nm3", "o2_total_nm3"]]) <= {"window", "outranked"}
    assert set(tests["result"][["n2_total_nm3", "al_charge_kg"]]) == {"no_evidence"}
    assert 0.02 <= tests["detectable"]["n2_total_nm3"] < 0.15


def test_windows_are_few_carry_their_evidence_and_lie_inside_practice(advice):
    for _, own in advice[Window].groupby("regime"):
        assert len(own) <= 5
        assert len(set(own["signal"]) & {*FLUXES, "basicity", "lime_share", "slag_kg"}) == 1
    for window in advice[Window].itertuples():
        assert window.effect_low < window.effect < window.effect_high < 0
        values = heats_of(window)[window.signal]
        assert values.min() <= window.low < window.high <= values.max()
        assert 0.85 < window.support / values.between(window.low, window.high).sum() <= 1
    assert set(advice[WindowBin]["priority"]) == set(range(1, len(advice[Window]) + 1))


def test_more_silicon_takes_more_lime():
    lime = advise(MP)[Window].query("signal == 'lime_kg'").sort_values("si_low_pct")
    assert len(lime) == 3
    assert (lime["low"].diff().dropna() > 0).all()


def test_a_shop_far_inside_its_limits_is_asked_for_nothing():
    advice = advise(unit=converter(grades={"default": {"p_max_pct": 0.08}}))
    assert advice[Window].empty
    assert {"not_needed", "in_charge_table"} <= set(advice[ControlTest]["result"])


def test_windows_go_by_avoidable_misses_and_leave_priced_controls_to_the_charge():
    grades = {"X7Ni9": {"p_max_pct": 0.0025}, "default": {"p_max_pct": 0.1}}
    advice = advise(unit=converter(grades=grades, prices={"lime_kg": 0.1, "ar_total_nm3": 1}))
    assert set(advice[Window]["regime"]) == {"ULP"}
    assert not {"lime_kg", "ar_total_nm3"} & set(advice[Window]["signal"])
    assert advice[Window].groupby("signal", sort=False)["avoidable_misses"].sum().is_monotonic_decreasing
    chances = advice[GradeReach].groupby("hot_metal_p_low")["chance"].mean()
    assert chances.is_monotonic_decreasing
    assert advice[GradeReach].eval("chance - share_made").mean() > 0.1


def test_windows_are_derived_again_only_from_other_evidence():
    first = advise(MP)
    assert advise(MP.iloc[1:-1], previous=first) is first
    corrected = MP.assign(p_pct=MP["p_pct"].mask(np.arange(len(MP)) == len(MP) // 2, 0.03))
    assert advise(corrected, previous=first) is not first


def test_shuffled_p_gives_no_windows():
    shuffled = (ROWS.assign(p_pct=np.random.default_rng(seed).permutation(ROWS["p_pct"])) for seed in range(3))
    assert sum(len(advise(rows)[Window]) for rows in shuffled) <= 1


def own_shop(knob, log_p, unit="", **others):
    """The windows of a shop that records nothing but its own signals."""
    rows = ROWS[["heat_id", "tapped_at"]].assign(grade="", knob=knob, p_pct=0.01 * np.exp(log_p), **others)
    signals = {"knob": {"column": "knob", "control": True, "unit": unit}} | {name: name for name in others}
    return advise(rows, converter(signals=signals))[Window]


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
    # Four times (2.49 times 0.15 / ln 1.25) squared is 11, and no trial is shorter than 24 heats.
    assert window.trial_rows == 24


def test_a_switch_gets_a_window():
    switch = (KNOB > 50) * 1.0
    assert bounds(own_shop(switch, NOISE - 0.2 * switch)) == {("all", "knob", "nan"): (1, 1)}


MP = ROWS[ROWS["grade"].map(ROUTES) == "MP"].drop(columns=["dolomite_kg", "limestone_kg", "ore_kg", "o2_total_nm3"])
LIMITS = {
    "no limit": ({}, "end_temp_c", (0, 2000), False),
    "a floor": ({"limits": {"end_temp_c": {"low": 1655}}}, "end_temp_c", (1655, 2000), True),
    "only a ceiling, while it leads down": ({"limits": {"end_temp_c": {"high": 1700}}}, "end_temp_c", (0, 1700), False),
    "one grade's floor": (
        {"limits": {"end_temp_c": {"low": 1600}}, "grades": {"S355J2": {"limits": {"end_temp_c": {"low": 1645}}}}},
        *("end_temp_c", (1645, 2000), True),
    ),
    "per tonne": ({"limits": {"lime_kg_t": {"high": 35}}}, "lime_kg", (0, 35 * 196), True),
}


@pytest.mark.parametrize(("settings", "signal", "allowed", "is_advice"), LIMITS.values(), ids=LIMITS)
def test_limits_bound_a_window_and_make_it_advice(settings, signal, allowed, is_advice, advice):
    windows = advise(MP, converter(**settings), advice)[Window].query("signal == @signal")
    assert allowed[0] <= windows["low"].min() < windows["high"].max() <= allowed[1]
    assert set(windows["is_advice"]) == {is_advice}


def test_no_end_of_a_lime_window_takes_a_heat_beyond_its_basicity():
    unit = converter(limits={"basicity": {"low": 1.5, "high": 4.4}})
    lime = advise(MP, unit)[Window].query("signal == 'lime_kg'")
    assert set(lime["is_advice"]) == {True}
    for window in lime.itertuples():
        for end in (window.low, window.high):
            assert (
                heat_features(heats_of(window, MP).assign(lime_kg=end), unit)["basicity"].between(1.5, 4.4).mean()
                > 0.98
            )


@pytest.mark.parametrize("quantity", ["basicity", "mgo_pct", "lime_share", "lime_kg_t"])
def test_at_a_heats_own_bound_the_limited_quantity_is_at_its_limit(quantity):
    heats = ROWS.drop(columns=["p_pct"]).query("limestone_kg > 0").dropna().iloc[:50]
    limit = heat_features(heats, UNIT)[quantity].median()
    unit = converter(limits={quantity: {"high": limit}})
    room = heat_room(columns_of(heats, list(unit.measured)), heats["grade"], "lime_kg", unit)
    lime_kg = room.lowest if quantity == "mgo_pct" else room.highest
    # Lime is 94.5% oxides, and all of them end in the slag.
    moved = heats.assign(lime_kg=lime_kg, slag_kg=heats["slag_kg"] + 0.945 * (lime_kg - heats["lime_kg"]))
    assert heat_features(moved, UNIT)[quantity].to_numpy() == pytest.approx(limit, rel=1e-5)


def test_windows_are_provisional_after_an_event_or_a_reline(advice):
    assert not advice[Window]["provisional"].any()
    changed = converter(events=[{"at": END - timedelta(days=3), "kind": "recalibration"}])
    assert set(advise(MP, changed)[Window]["provisional"]) == {True}
    assert set(advise(MP[MP["tapped_at"] < START + timedelta(days=175)])[Window]["provisional"]) == {True}


def test_excluded_heats_take_no_part():
    unit = converter(exclusions=[{"start": START, "end": START + timedelta(days=50), "reason": "trial"}])
    spoilt = MP.assign(p_pct=MP["p_pct"].mask(MP["tapped_at"] < START + timedelta(days=50), 0.3))
    pd.testing.assert_frame_equal(advise(spoilt, unit)[Window], advise(MP, unit)[Window])


def test_a_few_heats_less_change_no_window(advice):
    assert bounds(advise(ROWS.iloc[3:-7])[Window]) == bounds(advice[Window])


def test_windows_in_force_hold_still_through_a_further_month(advice):
    later = advise(simulate_converter(START, END + timedelta(days=30)), previous=advice)
    assert len(bounds(advice[Window]).items() - bounds(later[Window]).items()) <= 2


@pytest.mark.parametrize("count", [0, 1, 60])
def test_few_heats_give_empty_tables(count):
    advice = advise(ROWS.iloc[:count])
    assert list(advice[Window]) == Window.columns()
    assert advice[Window].empty


def test_a_window_is_worded_from_its_facts():
    facts = dict.fromkeys(Window.columns(), np.nan) | {
        **{"regime": "LP", "signal": "limestone_kg", "low": 0, "high": 1600, "si_low_pct": 0.3, "si_high_pct": 0.45},
        **{"outcome": "p_ppm", "effect": -9.04, "effect_share": -0.12, "is_advice": True, "steel_t": 200},
        **{"at_equal_basicity": True, "age_low": 50, "age_high": 3000},
    }
    (row,) = worded(pd.DataFrame([facts]), UNIT).itertuples()
    assert row.text == (
        "Keep limestone at 0–1,600 kg (0–8 kg/t in a 200 t heat) for hot-metal Si of 0.3–0.45%: there, P was 9.0 ppm "
        "(12%) lower. Lime is adjusted so that the basicity stays the same."
    )
    assert (row.condition, row.effect_unit) == ("Hot-metal Si 0.3–0.45 %; lining age 50–3,000 heats", "ppm")


def test_a_flux_window_holds_for_its_class_and_is_cut_to_each_heats_limits():
    window = {
        "regime": "LP",
        "signal": "lime_kg",
        "label": "",
        "low": 5000,
        "high": 9000,
        "si_low_pct": 0.3,
        "si_high_pct": 0.5,
    }
    inputs = pd.DataFrame({"grade": ["A", "B", "C", "A"], "hot_metal_si_pct": [0.3, 0.4, 0.4, 0.5], "lime_kg": 8000.0})
    unit = converter(
        grades={"B": {"limits": {"lime_kg": {"high": 7000}}}, "C": {"limits": {"lime_kg": {"high": 4000}}}}
    )
    checks = heat_departures(pd.DataFrame([window]), inputs, pd.Series(["LP"] * 4), unit)
    assert checks[["row", "high", "inside"]].to_numpy().tolist() == [[0, 9000, True], [1, 7000, False]]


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
    assert heat_departures(pd.DataFrame(), inputs, regimes, UNIT).empty
    assert heat_departures(windows, inputs.iloc[:0], regimes.iloc[:0], UNIT).empty
