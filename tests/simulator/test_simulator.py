from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from plant.catalogue import CONVERTER_KEYS, CONVERTER_SIGNALS, FURNACE_SIGNALS
from plant.errors import InputError
from plant.loading import parse_plant
from simulator.converter import CHARGE_MODEL_SHOP, CREWS, Change, Shop, SimulatedConverter, simulate_converter
from simulator.furnace import ergun_resistance, simulate_furnace
from simulator.plant_file import PLANT_FILE

START = datetime(2025, 1, 1, 0, 20, tzinfo=UTC)
END = START + timedelta(days=365)


@pytest.fixture(scope="module")
def readings():
    return simulate_furnace(START, END)


@pytest.fixture(scope="module")
def heats():
    return simulate_converter(START, END)


@pytest.mark.parametrize("step_min", [60, 10])
@pytest.mark.parametrize("hours", [0, 0.5, 7.3, 1500])
def test_a_later_end_only_adds_readings(step_min, hours):
    cut = START + timedelta(hours=hours)
    longer = simulate_furnace(START, START + timedelta(days=90), 3, step_min)
    pd.testing.assert_frame_equal(simulate_furnace(START, cut, 3, step_min), longer[:cut], check_freq=False)


@pytest.mark.parametrize("hours", [0, 1.3, 50, 2000.7])
def test_a_later_end_only_adds_heats_and_lab_results(heats, hours):
    cut = START + timedelta(hours=hours)
    known = heats[heats["tapped_at"] <= cut].copy()
    known.loc[known["lab_at"] > cut, ["lab_at", "p_pct"]] = None
    pd.testing.assert_frame_equal(simulate_converter(START, cut), known)


def test_seeds_give_different_plants(readings, heats):
    assert not simulate_furnace(START, END, seed=1).equals(readings)
    assert not simulate_converter(START, END, seed=1).equals(heats)


def test_a_step_must_divide_the_hour():
    with pytest.raises(InputError, match="divides an hour"):
        simulate_furnace(START, END, step_min=7)


def test_every_value_is_a_possible_reading_of_a_known_signal(readings, heats):
    for frame, catalogue in [
        (readings, FURNACE_SIGNALS),
        (heats.drop(columns=list(CONVERTER_KEYS)), CONVERTER_SIGNALS),
    ]:
        for name in frame:
            assert frame[name].dropna().between(*catalogue[name].possible).all(), name


def test_ergun_resistance():
    assert ergun_resistance(0.40) == pytest.approx(1)
    assert ergun_resistance(0.35) == pytest.approx(1.617, abs=0.001)


def test_the_furnace_stops_hangs_and_has_sensor_faults(readings):
    flow = readings["blast_flow_nm3_min"]
    assert 0.002 < (flow == 0).mean() < 0.04
    cuts = (flow.pct_change() < -0.1) & (flow > 0) & (flow.shift(2) > 4000)
    assert cuts.sum() >= 10
    assert readings["pressure_drop_kpa"].shift()[cuts].mean() > readings["pressure_drop_kpa"].median() + 10
    assert readings["top_temp_c"].isna().any()
    assert (readings["top_temp_c"] > 500).any()
    assert (readings.filter(like="temp").diff().abs().rolling(6).sum() == 0).any(axis=None)


def test_much_coal_makes_the_following_hours_restless(readings):
    running = readings.where(readings["blast_flow_nm3_min"] > 4200)
    later_movement = running["permeability"].diff().abs().shift(-5)
    coal = running["coal_injection_t_h"]
    assert later_movement[coal > 41].mean() > 1.3 * later_movement[coal < 37].mean()


def test_the_converter_is_relined_and_its_lab_is_sometimes_late_or_silent(heats):
    assert (heats["age"].diff() < 0).sum() == 1
    delay = heats["lab_at"] - heats["tapped_at"]
    assert delay.min() > timedelta(0)
    assert delay.max() > timedelta(hours=3)
    assert 0 < heats["p_pct"].isna().mean() < 0.03
    assert (heats["steel_t"] / (heats["hot_metal_t"] + heats["scrap_t"])).between(0.88, 0.99).all()


def test_a_few_heats_of_each_grade_miss_their_limit(heats):
    converter = parse_plant(PLANT_FILE).converters["BOF1"]
    missed = np.round(heats["p_pct"] * 1e4) > heats["grade"].map(converter.turndown_limit_ppm)
    assert missed.groupby(heats["grade"]).mean().between(0.005, 0.1).all()


def test_the_plant_file_says_that_it_is_simulated():
    plant = parse_plant(PLANT_FILE)
    assert plant.simulated
    assert "Simulated" in plant.name
    assert list(plant.units) == ["BF1", "BOF1"]


def test_the_true_p_of_the_charge_as_made_is_what_the_lab_samples():
    converter = SimulatedConverter(START, END, shop=CHARGE_MODEL_SHOP)
    heats = converter.records()
    as_made = converter.true_p_ppm(heats[["lime_kg", "ar_total_nm3"]])
    errors = np.log(heats["p_pct"] * 1e4 / as_made)[heats["grade"] == "S235JR"]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.09), abs=0.007)
    for name in ("lime_kg", "ar_total_nm3", "o2_total_nm3"):
        assert (converter.true_p_ppm(0.97 * heats[[name]]) > as_made).mean() > 0.99


def test_crews_add_lime_after_high_p_and_never_see_ahead():
    heats = simulate_converter(START, END, shop=CHARGE_MODEL_SHOP)
    excess = np.log(heats["p_pct"] / heats.groupby("grade")["p_pct"].transform("median"))
    unmoved = simulate_converter(START, END, shop=replace(CHARGE_MODEL_SHOP, feedback=0))
    assert (heats["lime_kg"] - unmoved["lime_kg"]).corr(excess.rolling(10, min_periods=1).mean().shift()) > 0.7
    shorter = simulate_converter(START, START + timedelta(days=50), shop=CHARGE_MODEL_SHOP)
    pd.testing.assert_series_equal(shorter["lime_kg"], heats["lime_kg"][: len(shorter)])


def test_a_trial_changes_only_its_own_heats(heats):
    start, end = START + timedelta(days=100), START + timedelta(days=160)
    tried = simulate_converter(START, END, shop=Shop(changes=(Change("lime_kg", 0.75, start, end, ("L450M",)),)))
    inside = heats["tapped_at"].between(start, end) & (heats["grade"] == "L450M")
    pd.testing.assert_frame_equal(tried[~inside], heats[~inside])
    assert (tried["lime_kg"] / heats["lime_kg"])[inside].to_numpy() == pytest.approx(0.75, abs=0.001)
    assert (tried["p_pct"] / heats["p_pct"])[inside].mean() > 1.1


def test_crews_differ_by_their_factors_and_one_makes_the_hard_grade(heats):
    manned = simulate_converter(START, END, shop=Shop(crews=CREWS))
    assert (manned["p_pct"] / heats["p_pct"]).groupby(manned["crew"]).mean().to_dict() == pytest.approx(
        CREWS, abs=0.005
    )
    assert (manned.loc[manned["grade"] == "X7Ni9", "crew"] == "A").mean() > 0.6


def test_the_luck_of_a_blow_is_what_its_plan_does_not_tell():
    converter = SimulatedConverter(START, END)
    as_made = converter.records()[[]]
    actual, foreseen, lucky = (np.log(converter.true_p_ppm(as_made, luck)) for luck in (None, 0, 1))
    luck = (actual - foreseen) / (lucky - foreseen)
    assert (luck.mean(), luck.std()) == pytest.approx((0, 1), abs=0.12)
    assert abs(np.corrcoef(luck, foreseen)[0, 1]) < 0.05
