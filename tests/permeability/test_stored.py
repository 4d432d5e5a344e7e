"""Hours, episodes, feed faults and warning emails, on a real database."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import text

from db.engine import open_database
from db.frames import read_frame
from db.hours import known_hours
from db.model_store import Lineage, save_model
from models.common.contracts import Model, Predictions
from models.permeability.hours import HOUR
from plant.entries import Range
from plant.loading import parse_plant
from plant.records import Batch
from tasks.feeds import feed_fault
from tasks.site import Site
from tasks.units import kind_of
from tasks.warnings import queue_warning

PLANT = parse_plant(
    'name = "W"\ntimezone = "UTC"\n[furnaces.BF]\n'
    '[email]\nrecipients = [{ address = "a@example.com", reports = ["warning"] }]'
)
UNIT, START = PLANT.unit("BF"), pd.Timestamp("2024-01-01", tz="UTC")


@pytest.fixture(scope="module")
def engine(new_database):
    engine = open_database(new_database())
    yield engine
    engine.dispose()


@pytest.fixture
def connection(engine):
    with engine.connect() as connection:
        yield connection


def steady(hours):
    swing = np.sin(np.arange(hours))
    times = pd.date_range(START, periods=hours, freq="h", name="time", unit="us")
    return pd.DataFrame({"blast_flow_nm3_min": 4000 + 16 * swing, "pressure_drop_kpa": 160.0}, times)


def store(connection, rows, now=None):
    kind_of(UNIT).store(connection, Batch(rows), now or rows.index[-1])


def view(connection, name):
    return read_frame(connection, f"select * from tuyere.{name} order by 2, 3, 4")


def test_stored_hours_follow_an_edit_of_the_band(connection):
    store(connection, steady(100))
    kind_of(UNIT.model_copy(update={"band": Range(low=26, high=30)})).refresh(connection, None)
    assert set(view(connection, "furnace_hours")["band_low"]) == {26}
    assert view(connection, "furnace_episodes")[["side", "hours"]].to_numpy().tolist() == [["tight", 100]]


def test_a_later_correction_is_hidden_from_an_earlier_moment(connection):
    readings = steady(100)
    store(connection, readings)
    end = readings.index[-1]
    before = known_hours(connection, UNIT, START, end, end)
    store(connection, readings.iloc[90:91] * [0.9, 1], end + 5 * HOUR)
    pd.testing.assert_frame_equal(
        known_hours(connection, UNIT, START, end, end), before, check_like=True, check_freq=False
    )
    assert known_hours(connection, UNIT, START, end, end + 5 * HOUR)["permeability"].min() < 23


def test_an_unlisted_index_keeps_its_scale_however_long_it_is_blank(connection):
    readings = steady(24 * 100).assign(permeability=np.nan)
    store(connection, readings.iloc[:100])
    assert view(connection, "furnace_hours")["permeability"].between(24, 26).all()
    readings.iloc[100:200, 2] = 16 + np.cos(np.arange(100))
    for part in (readings.iloc[100:200], readings.iloc[200:-1], readings.iloc[-1:]):
        store(connection, part)
    assert view(connection, "furnace_hours")["permeability"].dropna().between(15, 17).tolist() == [True] * 100
    recent = kind_of(UNIT).load(connection, readings.index[-50], readings.index[-1], None)
    assert kind_of(UNIT).working_signals(recent)["permeability"].isna().all()


def test_episodes_are_the_same_whether_hours_come_singly_or_at_once(connection):
    readings = steady(240).assign(coal_injection_t_h=40.0)
    readings.iloc[200:203, 1] = [176, 200, 176]
    readings.iloc[210:212, :2] *= 0.8
    readings.iloc[224, 2] = 0
    readings = readings.drop(readings.index[220:224])
    store(connection, readings.iloc[:199])
    for hour in range(199, 223):
        store(connection, readings.iloc[hour : hour + 1])
    singly = view(connection, "furnace_episodes")
    kind_of(UNIT).refresh(connection, None)
    pd.testing.assert_frame_equal(view(connection, "furnace_episodes"), singly)

    found = singly.set_index("kind").loc[["upset", "wind_cut", "stoppage"]]
    assert ((found["started_at"] - START) / HOUR).tolist() == [200, 210, 220]
    assert found["hours"].tolist() == [3, 2, 5]
    np.testing.assert_allclose(found["depth_pct"], [20, 20, 100], atol=0.6)
    np.testing.assert_allclose(found["lost_wind_nm3"], [0, 2 * 800 * 60, 4 * 4000 * 60], atol=2000)


def test_a_dead_feed_is_a_fault_and_casts_do_not_hide_a_stale_one(connection):
    readings = steady(120)
    readings.iloc[100:] = readings.iloc[99].to_numpy()
    store(connection, readings)
    assert feed_fault(connection, PLANT, UNIT, readings.index[99]) is None
    assert "The feed is dead" in feed_fault(connection, PLANT, UNIT, readings.index[-1]).sentence
    cast = readings.index[-1:] + 9.5 * HOUR
    store(connection, pd.DataFrame({"hot_metal_si_pct": 0.5}, cast))
    assert feed_fault(connection, PLANT, UNIT, cast[0]).kind == "stale"


@pytest.mark.parametrize(
    ("kinds", "subjects"),
    [
        pytest.param("reduced_wind - - - tight tight", ["reduced wind", "tight"], id="graver"),
        pytest.param("tight - tight - - - tight", ["tight"], id="one episode"),
        pytest.param("tight - - - - tight", ["tight", "tight"], id="two episodes"),
        pytest.param("tight reduced_wind", ["tight"], id="milder"),
        pytest.param("tight channelling", ["tight", "channelling"], id="the other side"),
        pytest.param("reduced_wind+tight" + " reduced_wind" * 6, ["tight, reduced wind"], id="told together"),
    ],
)
def test_an_episode_is_emailed_once_and_a_graver_one_always(connection, engine, kinds, subjects):
    lineage = Lineage("BF", "service", START, START, 1, "", "", None, "")
    model_id = save_model(connection, Model({}, {}, {}, START, START, 1), lineage)
    for number, raised in enumerate(kinds.split()):
        hour = START + number * HOUR
        warnings = pd.DataFrame({"issued_at": hour, "kind": raised.split("+"), "chance": 1.0, "message": "Look."})
        predictions = Predictions(pd.DataFrame(), pd.DataFrame(), warnings[warnings["kind"] != "-"])
        kind_of(UNIT).store_predictions(connection, predictions, model_id, live_from=hour)
        site = Site(None, PLANT, engine, hour + HOUR / 12, hour + HOUR / 12)
        for run in (site, replace(site, now=site.now + HOUR / 2)):
            queue_warning(connection, run, UNIT, hour)
    sent = connection.scalars(text("select subject from messages order by created_at"))
    assert [subject.removeprefix("BF warning: ") for subject in sent] == subjects
