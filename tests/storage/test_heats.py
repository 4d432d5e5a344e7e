"""What identifies a heat, and which lab result is its own."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from db.charges import unadvised
from db.frames import read_frame
from db.heats import find_heats, judged_heats, load_heats
from db.observations import refresh_heats, store_batch
from db.versions import PULLED, Arrival, Doubt
from plant.config import Converter, Plant
from plant.entries import Grade
from plant.identity import P_ABOVE, heat_number
from plant.records import Batch

UNIT = Converter(name="BOF1", grades={"X70": Grade(p_max_pct=0.009), "default": Grade(p_max_pct=0.05)})
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
NOW = datetime(2025, 6, 1, tzinfo=UTC)
YEAR, DAY, MINUTE = timedelta(days=365), timedelta(days=1), timedelta(minutes=1)


def heats(start, count=12, seed=0, **columns):
    random = np.random.default_rng(seed)
    rows = {
        "heat_id": [str(number + 1) for number in range(count)],
        "tapped_at": pd.date_range(start, periods=count, freq="3h", tz="UTC"),
        "lime_kg": random.uniform(4000, 8000, count).round(),
        "hot_metal_t": random.uniform(150, 170, count).round(1),
        "hot_metal_si_pct": random.uniform(0.2, 0.7, count).round(3),
        "p_pct": random.uniform(0.005, 0.02, count).round(5),
    }
    return pd.DataFrame(rows | columns)


def results(rows, dated=True):
    return rows[["heat_id", "p_pct"]].assign(**({"lab_at": rows["tapped_at"] + 10 * MINUTE} if dated else {}))


def store(connection, *frames, arrival=NOW):
    return store_batch(connection, UNIT, Batch(pd.concat(frames, ignore_index=True)), arrival)


def view(connection):
    return read_frame(connection, "select * from tuyere.heats order by tapped_at, vessel")


def assert_holds(connection, *frames):
    expected = pd.concat(frames).sort_values("tapped_at", kind="stable")
    found = view(connection)
    assert found["heat_id"].tolist() == expected["heat_id"].tolist()
    assert found["tapped_at"].tolist() == expected["tapped_at"].tolist()
    np.testing.assert_allclose(found[["lime_kg", "actual_ppm"]], expected[["lime_kg", "p_pct"]] * [1, 1e4])


@pytest.mark.parametrize("later", ["2025-01-01", "2024-02-01"], ids=["yearly", "monthly"])
@pytest.mark.parametrize("together", [True, False])
def test_numbers_that_start_again_are_other_heats(connection, later, together):
    old, new = heats("2024-01-01"), heats(later, seed=1)
    for batch in [[old, new]] if together else [[old], [new]]:
        assert not store(connection, *batch).changed
    assert store(connection, new, old).unchanged == 24
    assert_holds(connection, old, new)
    found = find_heats(connection, UNIT, "0003")
    assert found["tapped_at"].tolist() == [new["tapped_at"][2], old["tapped_at"][2]]
    assert found["heat_id"].is_unique and set(found["heat_id"].map(heat_number)) == {"3"}


def test_a_year_with_the_same_recipes_as_the_last_is_still_another_year(connection):
    old, new = heats("2024-01-01"), heats("2025-01-01", p_pct=np.nan)
    store(connection, old)
    assert store(connection, new).added == 12


def test_two_vessels_keep_their_own_numbers(connection):
    one, two = heats("2025-01-01", vessel="1"), heats("2025-01-01 00:20", seed=1, vessel="2")
    store(connection, one.drop(columns="p_pct"), two.drop(columns="p_pct"))
    unnamed = store(connection, results(two))
    assert len(unnamed.doubts[Doubt.WHICH_VESSEL]) == 12
    store(connection, results(one).assign(vessel="01"), results(two, dated=False).assign(vessel="2"))
    assert_holds(connection, one, two)
    assert load_heats(connection, UNIT, LONG_AGO, NOW).categories["vessel"].value_counts().to_dict() == {
        "1": 12,
        "2": 12,
    }


@pytest.mark.parametrize("slip", [-YEAR, -10 * YEAR, -31 * DAY, 3 * DAY], ids=str)
@pytest.mark.parametrize("yearly", [False, True])
def test_a_mistyped_date_is_corrected_without_doubling_or_mixing(connection, slip, yearly):
    earlier = [heats("2024-01-05", seed=1)] if yearly else []
    right = heats("2025-01-01")
    wrong = right.assign(tapped_at=right["tapped_at"].mask(right.index == 5, right["tapped_at"] + slip))
    for rows in (*earlier, wrong):
        store(connection, rows)
    changes = store(connection, right)
    assert (changes.added, changes.corrected) == (0, 1)
    assert_holds(connection, *earlier, right)
    history = load_heats(connection, UNIT, LONG_AGO, NOW).labs.join(
        view(connection).set_index("heat_key")["tapped_at"], "heat_id"
    )
    assert (history["known_at"] >= history["tapped_at"]).all()


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 3, 1, 2), (2, 1, 0, 3)])
def test_a_dated_result_finds_its_own_year_whenever_it_comes(connection, order):
    old, new = heats("2024-01-01"), heats("2025-01-01", seed=1)
    new.loc[4, "p_pct"] = np.nan
    pieces = [old.drop(columns="p_pct"), results(old), new.drop(columns="p_pct"), results(new)]
    for position in order:
        store(connection, pieces[position])
    assert_holds(connection, old, new)


def test_an_undated_result_is_never_last_years(connection):
    old, new = heats("2024-01-01"), heats("2025-01-01", seed=1)
    new.loc[4, "p_pct"] = np.nan
    pulled = Arrival(NOW, PULLED, NOW - YEAR)
    store(connection, old.drop(columns="p_pct"), results(old, dated=False), arrival=pulled)
    for _ in range(2):
        store(
            connection, new.drop(columns="p_pct"), results(pd.concat([old, new]).dropna(), dated=False), arrival=pulled
        )
        assert_holds(connection, old, new)


ORDERS = {
    "as they came": (lambda rows: rows, True),
    "newest first": (lambda rows: rows[::-1], True),
    "some missing, and one late": (lambda rows: rows.loc[[*range(3), 4, 5, 3, *range(6, 45), *range(47, 70)]], True),
    "this year before the last": (lambda rows: pd.concat([rows[40:], rows[:40]]), False),
    "sorted by number": (lambda rows: rows.sort_values("heat_id", key=lambda ids: ids.astype(int)), False),
    "this year's in the place of the last's": (lambda rows: pd.concat([rows[40:], rows[30:40]]), False),
    "shuffled": (lambda rows: rows.sample(frac=1, random_state=0), False),
}


@pytest.mark.parametrize(("ordered", "settled"), ORDERS.values(), ids=ORDERS)
def test_undated_results_of_two_years_go_by_their_order_only_where_it_proves_their_year(connection, ordered, settled):
    both = pd.concat([heats("2024-01-01", 40), heats("2025-01-01", 30, seed=1)], ignore_index=True)
    lab = ordered(results(both, dated=False))
    changes = store(connection, both.drop(columns="p_pct"), lab, arrival=Arrival(NOW, PULLED, LONG_AGO))
    assert (Doubt.WHICH_YEAR not in changes.doubts) == settled
    certain = lab["p_pct"] if settled else both["p_pct"][30:40]
    assert_holds(connection, both.assign(p_pct=certain))


def test_undated_results_of_two_years_with_no_certain_heat_among_them_are_set_aside(connection):
    both = pd.concat([heats("2024-01-01"), heats("2025-01-01", seed=1)])
    changes = store(connection, both.drop(columns="p_pct"), results(both, dated=False))
    assert len(changes.doubts[Doubt.WHICH_YEAR]) == 24
    assert view(connection)["actual_ppm"].isna().all()


@pytest.mark.parametrize("lab_first", [True, False])
def test_leading_zeros_do_not_count(connection, lab_first):
    rows = heats("2025-01-01")
    padded = rows.assign(heat_id=rows["heat_id"].str.zfill(6))
    for piece in [padded.drop(columns="p_pct"), results(rows, dated=False)][:: -1 if lab_first else 1]:
        store(connection, piece)
    assert store(connection, rows).unchanged == 12
    assert_holds(connection, padded)


def test_the_latest_valid_analysis_counts(connection):
    heat = heats("2025-01-01", 1, p_pct=np.nan)
    tap = heat["tapped_at"][0]
    analyses = pd.DataFrame(
        {"heat_id": "1", "p_pct": [0.09, 0.01, 0.011, 0.02], "lab_at": [tap - 45 * MINUTE, tap, tap + DAY, NOW + DAY]}
    )
    assert store(connection, heat, analyses).doubts == {Doubt.BEFORE_BLOW: ["1"], Doubt.FUTURE_RESULT: ["1"]}
    store(connection, analyses[1:2])
    assert view(connection)["actual_ppm"].tolist() == [110]


def test_the_view_and_the_reports_judge_heats_alike_and_follow_the_plant_file(connection):
    p_pct, above = [0.009, 0.0091, 0.05, 0.05, np.nan], [False, False, True, False, False]
    rows = heats("2025-03-30", 5, p_pct=p_pct, grade=["x70", "X70 ", "q235", "", "X70"], crew=list("AaBB "))
    rows[P_ABOVE] = above
    store(connection, rows.assign(crew=rows["crew"].str.strip()))
    found, judged = view(connection), judged_heats(UNIT, load_heats(connection, UNIT, LONG_AGO, NOW))
    assert found["grade"].tolist() == judged["grade"].tolist() == ["X70", "X70", "Q235", "", "X70"]
    assert found["over_limit"].tolist() == [False, True, True, False, None]
    assert judged["over_limit"].tolist() == [False, True, True, False, False]
    assert found["crew"].fillna("").tolist() == ["A", "A", "B", "B", ""]
    # Lime brings 90% CaO, 2% MgO and 2% SiO₂; a kilogram of silicon makes 2.1393 kg of SiO₂.
    silica_kg = 0.02 * rows["lime_kg"] + 2.1393 * 10 * rows["hot_metal_t"] * rows["hot_metal_si_pct"]
    np.testing.assert_allclose(found["basicity"], 0.92 * rows["lime_kg"] / silica_kg, rtol=1e-4)

    store(connection, pd.DataFrame({"heat_id": ["2"], "grade": "Q235"}))
    edited = Converter(name="BOF1", timezone="Europe/Berlin", grades={"q235": Grade(p_max_pct=0.02)})
    plant = Plant(name="", timezone="Europe/Berlin", shifts={"day": time(8), "night": time(20)})
    refresh_heats(connection, plant, edited)
    found = view(connection)
    assert found["limit_ppm"].fillna(0).tolist() == [0, 200, 200, 0, 0]
    assert found["shift"].tolist() == ["night", "night", "day", "day", "day"]


def test_only_heats_that_lack_advice_stay_under_review(connection):
    rows = heats("2025-01-01")
    store(connection, rows)
    assert unadvised(connection, UNIT, NOW).empty
    store(connection, rows.assign(lime_kg=rows["lime_kg"].mask(rows.index == 4, 7000)))
    assert read_frame(connection, "select heat_id from advice_reviews")["heat_id"].tolist() == ["5"]
