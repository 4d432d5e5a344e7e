from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import text

from db.frames import read_frame
from db.heats import load_heats
from db.observations import store_batch
from db.readings import load_readings
from plant.config import Converter, Furnace
from plant.records import Batch
from simulator.furnace import simulate_furnace
from tasks.units import kind_of

FURNACE = Furnace(name="高炉 '1'", timezone="Europe/Berlin")
CONVERTER = Converter(name="BOF1")
START = datetime(2026, 10, 24, 22, tzinfo=UTC)
NOW = datetime(2026, 12, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def readings(**signals):
    frame = pd.DataFrame(signals, dtype=float)
    return Batch(frame.set_axis(pd.date_range(START, periods=len(frame), freq="h", name="time", unit="us")))


def heat(**columns):
    return Batch(pd.DataFrame([{"heat_id": "007", **columns}]))


def counts(changes):
    return changes.added, changes.completed, changes.corrected, changes.unchanged


def test_both_repeated_autumn_hours_survive_any_session_time_zone(connection):
    batch = readings(permeability=[1, 2, 3, 4, 5])
    connection.execute(text("set local time zone 'Europe/Berlin'"))
    store_batch(connection, FURNACE, batch, NOW)
    stored = load_readings(connection, FURNACE, START, NOW)
    pd.testing.assert_frame_equal(stored, batch.rows, check_freq=False)
    assert list(stored.index.tz_convert("Europe/Berlin").hour) == [0, 1, 2, 2, 3]


def test_a_correction_keeps_the_earlier_value_and_a_narrower_file_erases_nothing(connection):
    store_batch(connection, FURNACE, readings(permeability=[1, 2, np.nan], top_temp_c=[7, 8, 9]), NOW)
    changes = store_batch(connection, FURNACE, readings(permeability=[np.nan, 2.5, 3, 4]), NOW)
    assert counts(changes) == (1, 1, 1, 0)
    now = load_readings(connection, FURNACE, START, NOW)
    assert now.fillna(0).to_dict("list") == {"permeability": [1, 2.5, 3, 4], "top_temp_c": [7, 8, 9, 0]}
    assert load_readings(connection, FURNACE, START, NOW - MINUTE)["permeability"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_pieces_in_any_order_equal_one_file(connection, seed):
    random = np.random.default_rng(seed)
    whole = simulate_furnace(START - timedelta(days=45), START, seed, step_min=20).dropna(how="all")
    other = Furnace(name="whole", timezone="Europe/Berlin")
    kind_of(other).store(connection, Batch(whole), NOW)
    for start in random.permutation(range(0, len(whole), 700)):
        for columns in np.array_split(random.permutation(whole.columns), 2):
            assert (
                not kind_of(FURNACE).store(connection, Batch(whole.iloc[start : start + 900][columns]), NOW).corrected
            )
    assert counts(store_batch(connection, FURNACE, Batch(whole), NOW)) == (0, 0, 0, len(whole))
    query = "select * from tuyere.furnace_hours where furnace = :name order by hour"
    pieces, at_once = (
        read_frame(connection, query, name=unit.name).drop(columns="furnace") for unit in (FURNACE, other)
    )
    assert len(pieces) >= 45 * 24 - 1
    pd.testing.assert_frame_equal(pieces, at_once)


def test_a_lab_result_is_known_after_the_delay_and_its_correction_when_it_came(connection):
    store_batch(connection, CONVERTER, heat(tapped_at=START, grade="X70", lime_kg=6000, p_pct=0.0051), NOW)
    assert counts(store_batch(connection, CONVERTER, heat(p_pct=0.006), NOW)) == (0, 0, 1, 0)
    assert counts(store_batch(connection, CONVERTER, heat(tapped_at=START, p_pct=0.006), NOW)) == (0, 0, 0, 1)
    known = [
        load_heats(connection, CONVERTER, START, until) for until in (START + 29 * MINUTE, START + 30 * MINUTE, NOW)
    ]
    assert [heats.latest_p_ppm().fillna(0).item() for heats in known] == [0, 51, 60]
    assert known[-1].inputs.iloc[0].to_dict() == {"heat_id": "007", "tapped_at": START, "grade": "X70", "lime_kg": 6000}


def test_a_lab_result_may_come_before_its_heat(connection):
    store_batch(connection, CONVERTER, heat(p_pct=0.005), NOW)
    assert load_heats(connection, CONVERTER, START, NOW).inputs.empty
    store_batch(connection, CONVERTER, heat(tapped_at=START), NOW)
    assert load_heats(connection, CONVERTER, START, NOW).labs.to_numpy().tolist() == [
        ["007", START + 30 * MINUTE, 50, False]
    ]


def test_a_corrected_tap_time_and_grade_show_only_once_known(connection):
    store_batch(connection, CONVERTER, heat(tapped_at=START, grade="A"), NOW)
    store_batch(connection, CONVERTER, heat(tapped_at=START + MINUTE, grade="B", lime_kg=5), NOW)
    before, after = (load_heats(connection, CONVERTER, START, until).inputs for until in (NOW - MINUTE, NOW))
    assert before.to_numpy().tolist() == [["007", START, "A", 5]]
    assert after.to_numpy().tolist() == [["007", START + MINUTE, "B", 5]]
