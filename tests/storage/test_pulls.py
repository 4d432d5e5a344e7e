"""Ordinary events in a plant's own tables."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from db.heats import load_heats
from db.readings import load_readings
from tests.storage.test_heats import LONG_AGO, YEAR, heats, results
from tests.storage.test_undo import assert_same, contents, readings, undo

FURNACES = '[furnaces.BF1]\ntable = "public.hours"\n{0}\n[furnaces.BF2]\ntable = "public.hours"\n{0}'
CONVERTERS = '[converters.BOF1]\ntable = "public.heats"\n{0}\n[converters.BOF2]\ntable = "public.heats"\n{0}'
LAB = 'lab_table = "public.lab"'


def p_ppm(works):
    return works.select("select actual_ppm from tuyere.heats where converter = 'BOF1' order by tapped_at")["actual_ppm"]


@pytest.mark.parametrize(
    ("timezone", "signals"),
    [("Asia/Shanghai", ""), ("UTC", 'signals.top_pressure_kpa = { column = "top_pressure_kpa", unit = "0.5 kPa" }')],
    ids=["zone", "unit"],
)
def test_an_edit_reads_a_furnace_again_from_the_start(works, timezone, signals):
    works.table("hours", pd.concat([readings("2025-01-01", 30), readings("2025-05-20", 30)]))
    works.edit(FURNACES.format(""))
    works.pull("BF1")
    works.edit(FURNACES.format(signals), timezone)
    assert "from the start" in works.pull("BF1")
    assert "from the start" not in works.pull("BF1")
    works.pull("BF2")
    assert_same(contents(works, "BF1"), contents(works, "BF2"))
    # The plant corrected nothing, so a backtest sees the right values too.
    site, then = works.site, datetime(2025, 2, 1, tzinfo=UTC)
    with site.engine.connect() as connection:
        pd.testing.assert_frame_equal(*(load_readings(connection, unit, LONG_AGO, then) for unit in site.units()))


def test_an_edit_reads_heats_again_and_they_keep_their_keys(works):
    rows = pd.concat([heats("2024-01-01"), heats("2025-01-01", seed=1)])
    works.table("heats", rows.assign(tapped_at=rows["tapped_at"].dt.tz_localize(None)))
    works.edit(CONVERTERS.format(""))
    works.pull("BOF1")
    works.edit(CONVERTERS.format('signals.lime_kg = { column = "lime_kg", unit = "lb" }'), "America/Chicago")
    assert "0 rows added, 24 changed" in works.pull("BOF1")
    works.pull("BOF2")
    assert_same(contents(works, "BOF1"), contents(works, "BOF2"))
    site = works.site
    with site.engine.connect() as connection:
        again, fresh = (
            load_heats(connection, unit, LONG_AGO, datetime(2025, 2, 1, tzinfo=UTC)) for unit in site.units()
        )
    pd.testing.assert_frame_equal(again.inputs, fresh.inputs)
    pd.testing.assert_frame_equal(again.labs, fresh.labs)


@pytest.mark.parametrize("lab_table", ["", LAB], ids=["one table", "lab table"])
def test_a_result_that_the_table_withdraws_is_withdrawn_as_a_version(works, lab_table):
    def publish(rows):
        works.table("heats", all_heats.drop(columns="p_pct") if lab_table else rows)
        works.table("lab", results(rows))
        return works.pull("BOF1")

    works.edit(CONVERTERS.format(lab_table))
    all_heats = heats("2025-05-30")
    publish(all_heats)
    assert "2 lab results withdrawn" in publish(all_heats.assign(p_pct=all_heats["p_pct"].drop(3)).drop(7))
    assert list(np.flatnonzero(p_ppm(works).isna())) == [3, 7]
    versions = "select value from tuyere.heat_values where heat_id = '4' and signal = 'p_pct' order by version"
    assert works.select(versions)["value"].isna().tolist() == [False, True]
    site = works.site
    with site.engine.connect() as connection:
        assert load_heats(connection, site.units()[0], LONG_AGO, site.now).latest_p_ppm().isna().sum() == 2
    publish(all_heats)
    assert p_ppm(works).notna().all()


def test_results_that_the_lab_purges_or_a_file_brought_stay(works):
    works.edit(CONVERTERS.format(LAB))
    rows = heats("2025-05-01", 40)
    works.table("heats", rows.drop(columns="p_pct"))
    works.table("lab", results(rows.drop(35)))
    works.pull("BOF1")
    works.load("BOF1", results(rows.loc[[35]]))
    works.table("lab", results(rows[20:].drop(35)))
    works.pull("BOF1", whole=True)
    assert p_ppm(works).notna().all()


def test_pulls_of_a_growing_table_equal_one_pull_and_mend_an_undo(works):
    works.edit(CONVERTERS.format(LAB))
    rows = pd.concat([heats("2024-01-01", 30), heats("2025-01-01", 30, seed=1)], ignore_index=True)
    rows.loc[40, "p_pct"] = np.nan
    works.load("BOF1", rows[:10])
    for count in (20, 33, 45, 60):
        works.table("heats", rows[:count].drop(columns="p_pct"))
        works.table("lab", results(rows[: count - 2].dropna()))
        works.pull("BOF1")
    undo(works, "BOF1")
    works.pull("BOF1")
    works.pull("BOF2")
    assert_same(contents(works, "BOF1"), contents(works, "BOF2"))
    np.testing.assert_allclose(p_ppm(works)[:58], 1e4 * rows["p_pct"][:58])


@pytest.mark.parametrize("lab_table", ["", LAB], ids=["one table", "lab table"])
def test_an_hourly_pull_moves_a_run_of_heats_whose_year_is_corrected(works, lab_table):
    works.edit(CONVERTERS.format(lab_table))
    last_year, right = heats("2024-05-20", seed=1), heats("2025-05-30")
    right.loc[7, "p_pct"] = np.nan
    wrong = right.assign(tapped_at=right["tapped_at"].mask(right.index > 4, right["tapped_at"] - 2 * YEAR))
    works.table("lab", results(pd.concat([last_year, right]).dropna()))
    for rows in (wrong, right):
        works.table("heats", pd.concat([last_year, rows]).drop(columns=["p_pct"] * bool(lab_table)))
        works.pull("BOF1")
    works.pull("BOF2")
    assert_same(contents(works, "BOF1"), contents(works, "BOF2"))
    np.testing.assert_allclose(p_ppm(works), 1e4 * pd.concat([last_year, right])["p_pct"])


def test_a_heat_that_the_table_dropped_for_its_age_is_not_taken_for_a_new_one_of_the_same_recipe(works):
    works.edit(CONVERTERS.format(""))
    for rows in (heats("2024-05-30 00:07"), heats("2025-05-30", p_pct=np.nan)):
        works.table("heats", rows)
        works.pull("BOF1")
        works.table("heats", heats("2025-05-25", heat_id=list("abcdefghijkl")))
        works.pull("BOF1")
    assert len(p_ppm(works)) == 36


def test_a_plants_own_signals_may_have_the_names_of_tuyeres_own_columns(works):
    own = {
        name: np.arange(12.0) + at for at, name in enumerate(["dated", "p_above", "heat_key", "file_ordinal", "doubt"])
    }
    works.edit(CONVERTERS.format("\n".join([LAB, *(f'signals.{name} = "{name}"' for name in own)])))
    rows = heats("2025-05-30", **own)
    works.table("heats", rows.drop(columns="p_pct"))
    works.table("lab", results(rows))
    works.pull("BOF1")
    inputs = works.select("select inputs from tuyere.heats order by tapped_at")["inputs"]
    np.testing.assert_array_equal(pd.DataFrame(inputs.tolist())[list(own)], rows[list(own)])
    np.testing.assert_allclose(p_ppm(works), 1e4 * rows["p_pct"])
