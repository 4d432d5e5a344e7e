import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.permeability.features import prepare
from models.permeability.hours import HOUR, MEMORY, hourly
from plant.config import Furnace
from plant.entries import Range

START = pd.Timestamp("2024-01-01", tz="UTC")
WIND = ["blast_flow_nm3_min", "blast_pressure_kpa", "top_pressure_kpa"]


def steady(hours, freq="h"):
    times = pd.date_range("2024-01-01", pd.Timestamp("2024-01-01") + pd.Timedelta(hours=hours), freq=freq, tz="UTC")
    noise = 1 + 0.003 * np.random.default_rng(0).normal(size=(len(times), 3))
    return pd.DataFrame(noise * [4000, 380, 220], times.rename("time"), WIND)


def at_wind(shares):
    readings = steady(100 + len(shares) - 1)
    return readings.mul([1] * 100 + shares, axis=0).dropna()


@pytest.mark.parametrize(
    ("shares", "states"),
    [
        pytest.param([0.55, 0.7, 1], "running running running", id="deep wind cut"),
        pytest.param([0, 0, 0.5, 0.8, 0.9, 0.7], "stopped stopped restart restart running running", id="stoppage"),
        pytest.param([np.nan, np.nan, 0.7], "missing missing running", id="short gap in a wind cut"),
        pytest.param([np.nan] * 6 + [0.7, 1], "missing " * 6 + "restart running", id="unrecorded stoppage"),
        pytest.param([np.nan] * 6 + [1], "missing " * 6 + "running", id="historian outage"),
        pytest.param([0.002] * 1200 + [0.5], "stopped " * 1200 + "restart", id="seven weeks off blast"),
    ],
)
def test_states(shares, states, furnace):
    assert hourly(at_wind(shares), furnace)["state"].iloc[100:].tolist() == states.split()


def test_a_dead_flow_meter_is_no_stoppage(furnace):
    readings = steady(100).assign(permeability=25.0)
    readings.iloc[80:, 0] = 0
    assert set(hourly(readings, furnace)["state"]) == {"running"}


@pytest.mark.parametrize(("zone", "first_end"), [("UTC", "01:00"), ("Asia/Kolkata", "00:30")])
def test_hours_end_on_the_plant_clock_and_only_complete_ones_count(zone, first_end):
    times = pd.date_range("2024-01-01 00:10", "2024-01-01 02:20", freq="10min", tz="UTC", name="time")
    readings = pd.DataFrame({"permeability": np.arange(1.0, 15)}, times)
    hours = hourly(readings, Furnace(name="BF", timezone=zone))
    assert hours.index[0] == pd.Timestamp(f"2024-01-01 {first_end}", tz="UTC")
    assert hours["permeability"].tolist() == ([3.5, 9.5] if zone == "UTC" else [2, 6.5])


def test_the_index_is_derived_only_where_the_plant_records_none(furnace):
    readings = steady(0) * 0 + [4000, 380, 220]
    assert hourly(readings, furnace)["permeability"].tolist() == [25]
    assert hourly(readings, Furnace(name="BF", signals={"permeability": "K"}))["permeability"].isna().all()


def test_a_fixed_limit_replaces_one_end_of_the_band():
    last = hourly(steady(100), Furnace(name="BF", band=Range(low=20))).iloc[-1]
    assert last["band_low"] == 20
    assert 25 < last["band_high"] < 26


@pytest.mark.parametrize("outage_days", [0, 3, 30, 45])
@pytest.mark.parametrize("written_as", [np.nan, 0.0])
def test_an_hour_depends_only_on_its_memory(readings, furnace, outage_days, written_as):
    broken = readings.copy()
    broken.iloc[2400 - 24 * outage_days : 2400] = written_as
    broken = broken.dropna(how="all")
    whole = hourly(broken, furnace)
    for hour in readings.index[[2400, 2403, 2430, 2700]]:
        alone = hourly(broken[hour - MEMORY : hour], furnace)
        pd.testing.assert_series_equal(alone.loc[hour], whole.loc[hour])


def logged(**tags):
    """Readings from each tag's {minute: value}."""
    frame = pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in tags.items()}).sort_index()
    return frame.set_axis(pd.DatetimeIndex(START + pd.to_timedelta(frame.index, "min"), name="time"))


def every(step, until, value, first=0):
    return {minute: value + np.sin(minute) for minute in range(first, until + 1, step)}


def test_a_dip_logged_as_many_events_counts_for_its_three_minutes(furnace):
    flow = every(20, 600, 5600, 7) | {600.1: 5600} | {630 + tenth * 0.3: 3800 for tenth in range(10)} | {633: 5600}
    hours = hourly(logged(blast_flow_nm3_min=flow, pressure_drop_kpa=every(20, 740, 170, 7)), furnace)
    assert hours["blast_flow_nm3_min"].iloc[10] == pytest.approx(5600 - 1800 * 3 / 60, abs=0.01)
    assert hours["blast_flow_nm3_min"].iloc[11] == 5600


def test_a_value_holds_until_the_next_but_not_while_the_feed_is_silent(furnace):
    index = {minute: value for minute, value in every(10, 600, 25).items() if not 240 < minute <= 420}
    hours = hourly(logged(permeability=index, coal_injection_t_h={0: 42, 135: 30, 450: 20}), furnace)
    expected = [42, 42, 42, 42 / 4 + 30 * 3 / 4, 30, np.nan, np.nan, np.nan, 20, 20, 20]
    np.testing.assert_allclose(hours["coal_injection_t_h"], expected)
    assert hours["state"].iloc[5:8].tolist() == ["missing"] * 3


def test_a_set_point_that_was_logged_at_every_scan_for_a_day_holds_again_after_two_changes(furnace):
    coke = every(20, 30 * 60, 345) | {40 * 60: 350, 50 * 60: 355}
    hours = hourly(logged(permeability=every(20, 70 * 60, 25), coke_rate_kg_t=coke), furnace)
    assert hours["coke_rate_kg_t"].iloc[31:40].isna().all()
    assert hours["coke_rate_kg_t"].iloc[51:].tolist() == [355] * 20


@pytest.mark.parametrize(("step_min", "late_min"), [(60, 0), (60, 25), (30, 5), (10, 0), (1, 0), (120, 0)])
def test_regular_readings_give_their_plain_mean_whatever_is_lost(furnace, step_min, late_min):
    readings = steady(300, f"{step_min}min").shift(late_min, freq="min")
    readings.iloc[len(readings) // 3 :, 0] = np.nan if step_min <= 60 else 4000
    readings = readings.drop(readings.index[20:][np.random.default_rng(0).random(len(readings) - 20) < 0.03])
    hours = hourly(readings, furnace)
    expected = readings.groupby(readings.index.ceil("h")).mean().reindex(hours.index)
    pd.testing.assert_frame_equal(hours[WIND], expected)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(3, 40))
def test_random_events_give_the_mean_of_their_steps_and_know_no_future(seed, events_an_hour):
    random = np.random.default_rng(seed)
    seconds = np.unique(np.r_[0, random.integers(1, 8 * 3600, 8 * events_an_hour)])
    values = pd.Series(random.uniform(20, 50, len(seconds)), seconds)
    readings = logged(permeability=every(1, 480, 25), coal_injection_t_h=values.set_axis(seconds / 60))
    hours, furnace = hourly(readings, Furnace(name="BF")), Furnace(name="BF")
    expected = values.reindex(range(8 * 3600)).ffill().to_numpy().reshape(8, 3600).mean(axis=1)
    np.testing.assert_allclose(hours["coal_injection_t_h"].iloc[1:], expected, rtol=1e-6)
    pd.testing.assert_frame_equal(hourly(readings[: START + 5 * HOUR], furnace), hours.iloc[:6])


def test_samples_of_casts_change_no_hour(furnace):
    readings = steady(200).drop(steady(200).index[100:104])
    casts = logged(hot_metal_si_pct=every(17, 60 * 204, 2, -200))
    both = hourly(pd.concat([readings, casts], axis=1, sort=True), furnace)
    pd.testing.assert_frame_equal(both.drop(columns="hot_metal_si_pct"), hourly(readings, furnace))


@pytest.mark.parametrize(
    ("usual", "after", "states"),
    [
        pytest.param((4, 45), [(0, 5), (1, 30), (3, 40)], "restart restart running", id="both off"),
        pytest.param((4, 45), [(4, 0), (4, 40), (0, 0)], "restart running running", id="coal off"),
        pytest.param((4, 45), [(3, 35)], "running", id="historian outage"),
        pytest.param((0.02, 45), [(0, 45)], "running", id="no enrichment"),
        pytest.param((4, 45), [(0, 45)] * 7, "restart " * 6 + "running", id="oxygen plant down"),
    ],
)
def test_a_short_gap_that_ends_with_injection_off_is_a_restart(furnace, usual, after, states):
    readings = steady(101 + len(after))
    readings[["oxygen_enrichment_pct", "coal_injection_t_h"]] = [usual] * 102 + after
    assert hourly(readings.drop(readings.index[100:102]), furnace)["state"].iloc[102:].tolist() == states.split()


@pytest.mark.parametrize("freq", ["h", "10min"])
def test_a_feed_in_which_every_tag_repeats_is_dead_until_one_moves(furnace, freq):
    readings = steady(130, freq).assign(coal_injection_t_h=40.0)
    readings[START + 100 * HOUR : START + 120 * HOUR] = readings.loc[START + 100 * HOUR].to_numpy()
    state = hourly(readings, furnace)["state"]
    assert set(state.iloc[104:121]) == {"frozen"}
    assert set(state.iloc[:101]) == set(state.iloc[121:]) == {"running"}
    alive = readings.assign(top_temp_c=np.linspace(150, 160, len(readings)))
    assert set(hourly(alive, furnace)["state"]) == {"running"}


def test_a_coarse_index_that_often_repeats_is_no_dead_feed(furnace):
    readings = steady(2000)[[]].assign(permeability=25 + np.random.default_rng(0).normal(0, 0.5, 2001).round())
    assert set(hourly(readings, furnace)["state"]) == {"running"}


def test_an_analyser_without_a_range_is_blank_to_the_models_while_it_reads_air(furnace):
    readings = steady(300)
    readings["co2"], readings["tilt"] = 21 + np.sin(np.arange(301)), np.sin(np.arange(301))
    readings.iloc[200:204, 3] = [-0.23, 0.4, 3, 19]
    readings.iloc[250, 3] = 200
    blank = prepare(readings, furnace).ahead.levels.isna()
    assert np.flatnonzero(blank["co2"]).tolist() == [200, 201, 202, 250]
    assert not blank["tilt"].any()
