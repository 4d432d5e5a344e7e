import numpy as np
import pandas as pd
import pytest

from models.permeability.hours import MEMORY, hourly
from plant.config import Furnace, Range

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
