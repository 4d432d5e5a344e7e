from dataclasses import replace

import pandas as pd
import pytest

from db.heats import load_heats
from models.common.promotion import SearchTrigger
from plant.errors import InputError
from plant.records import Batch
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from tasks import champions
from tasks.checking import Blocked
from tasks.fitting import fit
from tasks.health import check_health
from tasks.history import training_history
from tasks.mail import deliver
from tasks.scoring import score
from tasks.training import Unchanged, plan_retrain, retrain, store_retrain
from tasks.units import kind_of
from tasks.watchdog import report_stall
from tests.service.works import DAY, HOUR, START, TRAINED_AT

LIVE = """select unit, issued_at::text, horizon_h, predicted, lower, model_id from tuyere_store.permeability_predictions
          where origin = 'live' order by 1, 2, 3"""
TRAINED_ON_ITS_OWN_ROWS = """
    select (select count(*) from tuyere.permeability_predictions p join tuyere.models m using (model_id)
            where p.target_time <= m.trained_until)
         + (select count(*) from tuyere.phosphorus_predictions p join tuyere.models m using (model_id)
            where p.tapped_at <= m.trained_until)"""
WORST_SHAP_GAP = """
    select max(abs(total - coalesce(f.predicted, h.predicted_ppm)))
    from (select unit, issued_at, horizon_h, heat_id, origin, sum(shap) as total
          from tuyere.shap_values group by 1, 2, 3, 4, 5) s
    left join tuyere.permeability_predictions f using (issued_at, horizon_h, origin)
    left join tuyere.phosphorus_predictions h using (heat_id, origin)"""


def night(works, now, name="BOF1"):
    site = works.advance(now)
    score(site, site.plant.unit(name))
    return retrain(site, site.plant.unit(name))


def test_the_first_retrain_leaves_honest_replays_that_add_up(works):
    for view in ("permeability_predictions", "phosphorus_predictions"):
        assert works.rows(f"select origin, count(*) > 50 from tuyere.{view} group by 1") == [("replay", True)]
    assert works.value(TRAINED_ON_ITS_OWN_ROWS) == 0
    assert works.value(WORST_SHAP_GAP) < 1e-4
    assert (
        works.value("select count(distinct unit) from tuyere.model_metrics where stage = 'search' and not served") == 2
    )


def test_only_the_newest_rows_are_live_and_they_are_never_rewritten(works):
    site = works.advance(TRAINED_AT + 10 * HOUR)
    for unit in site.units():
        score(site, unit)
        assert score(site, unit).added == 0
    running = works.value("select state = 'running' from tuyere.furnace_hours order by hour desc limit 1")
    live = works.rows(LIVE)
    assert [row[2] for row in live] == ([0, 1, 2, 4, 8] if running else [])
    assert (
        works.value(
            "select count(*) from tuyere.phosphorus_predictions where origin = 'live' and tapped_at < %s",
            site.now - 2 * HOUR,
        )
        == 0
    )
    night(works, TRAINED_AT + DAY, "BF1")
    assert works.rows(LIVE)[: len(live)] == live
    assert works.value("select count(*) from tuyere.permeability_predictions where not preferred") == 0
    assert works.value(TRAINED_ON_ITS_OWN_ROWS) == 0
    assert works.value(WORST_SHAP_GAP) < 1e-4


def test_a_past_as_of_hides_later_data_and_leaves_the_champion(works):
    before = works.champions()
    works.advance(TRAINED_AT + 2 * DAY)
    site = works.site(TRAINED_AT + 2 * DAY, as_of=TRAINED_AT + DAY)
    retrain(site, site.plant.unit("BOF1"))
    assert works.champions() == before
    assert TRAINED_AT < works.value("select trained_until from tuyere.models where purpose = 'as-of'") <= site.as_of


def test_pin_hold_unpin_and_roll_back(works):
    first = works.champions()["BOF1"]
    assert night(works, TRAINED_AT) == Unchanged(first)
    assert night(works, TRAINED_AT + DAY).action == "promoted"
    second = works.champions()["BOF1"]
    assert f"{first}" in works.run("models", "compare", first, second)
    works.run("models", "rollback", "BOF1", "--reason", "worse on X70")
    assert night(works, TRAINED_AT + 2 * DAY).action == "held"
    assert works.champions()["BOF1"] == first
    assert "worse on X70" in works.run("models")
    with pytest.raises(InputError, match="no earlier champion"):
        champions.roll_back(works.site(), "BOF1", "again")
    champions.unpin(works.site(), "BOF1", "test")
    assert night(works, TRAINED_AT + 3 * DAY).action == "promoted"
    assert works.champions()["BOF1"] > second


@pytest.mark.parametrize(("name", "signal", "factor"), [("BF1", "blast_temp_c", 0.001), ("BOF1", "p_pct", 0.01)])
def test_a_night_in_the_wrong_unit_never_reaches_a_champion(works, mailbox, name, signal, factor):
    site, before = works.site(TRAINED_AT + DAY), works.champions()
    unit = site.plant.unit(name)
    if name == "BF1":
        rows = simulate_furnace(START, site.now)[TRAINED_AT:].copy()
    else:
        rows = simulate_converter(START, site.now).query("tapped_at > @TRAINED_AT").copy()
    rows[signal] *= factor
    with site.engine.begin() as connection:
        kind_of(unit).store(connection, Batch(rows), site.now)
    assert isinstance(retrain(site, unit), Blocked)
    assert works.champions() == before
    assert any("data checks" in problem for problem in check_health(site).problems)
    deliver(site)
    assert len(mailbox.to("admin@example.com")) == 1

    later = works.site(TRAINED_AT + 2 * DAY)
    rows = simulate_furnace(START, later.now) if name == "BF1" else simulate_converter(START, later.now)
    with later.engine.begin() as connection:
        is_new = (rows.index if name == "BF1" else rows["tapped_at"]) > site.now
        kind_of(unit).store(connection, Batch(rows[is_new]), later.now)
        history = training_history(connection, kind_of(unit), later.now)
    assert (history[signal] if name == "BF1" else history.labs["p_ppm"]).dropna().gt(4).mean() > 0.99
    assert retrain(later, unit).action == "promoted"


def test_a_refit_far_worse_than_the_baseline_is_rejected_and_prompts_a_search(works):
    site, before = works.advance(TRAINED_AT + DAY), works.champions()
    order = plan_retrain(site, site.plant.unit("BOF1"))
    result = fit(order)
    metrics = result.training.metrics
    worse = metrics.assign(rmse=metrics["rmse"].mask(metrics["served"], 1000))
    assert (
        store_retrain(site, order, replace(result, training=replace(result.training, metrics=worse))).action
        == "rejected"
    )
    assert works.champions() == before
    assert plan_retrain(works.advance(TRAINED_AT + 2 * DAY), order.kind.unit).trigger is SearchTrigger.REFIT_REJECTED


def test_a_champion_that_no_longer_loads_is_refitted(works):
    broken = works.champions()["BOF1"]
    works.rows("insert into tuyere_store.estimators values (%s, 'old', 'skops', 'from another version')", broken)
    site = works.advance(TRAINED_AT + DAY)
    assert score(site, site.plant.unit("BOF1")).added
    assert works.champions()["BOF1"] != broken
    assert "does not load" in works.value(
        "select decision_reason from tuyere.models where is_champion and unit = 'BOF1'"
    )
    assert works.value(TRAINED_ON_ITS_OWN_ROWS) == 0


def test_when_signals_change_the_old_and_new_models_each_score_with_their_own(works):
    first = works.champions()["BOF1"]
    works.edit_plant("lab_delay_min = 30", 'force_out = ["lime_kg_t"]\nsignals."lance [m]" = "lance"')
    site = works.advance(TRAINED_AT + DAY)
    unit = site.plant.unit("BOF1")
    with site.engine.begin() as connection:
        heats = load_heats(connection, unit, START, site.now).inputs
        kind_of(unit).store(connection, Batch(heats[["heat_id"]].assign(**{"lance [m]": heats.index % 7})), site.now)
    assert score(site, unit).added
    assert plan_retrain(site, unit).trigger is SearchTrigger.SETTINGS_CHANGED
    assert retrain(site, unit).action == "promoted"
    assert score(works.advance(TRAINED_AT + 2 * DAY), unit).added
    champions.pin(site, first, "test")
    assert score(works.advance(TRAINED_AT + 3 * DAY), unit).model_id == first


def test_a_search_is_due_weekly_and_not_nightly(works):
    unit = works.site().plant.unit("BOF1")
    assert plan_retrain(works.advance(TRAINED_AT + DAY), unit).trigger is None
    assert plan_retrain(works.advance(TRAINED_AT + 7 * DAY), unit).trigger is SearchTrigger.SCHEDULED


def test_retention_drops_bulk_and_keeps_every_predictions_lineage(works):
    works.edit_plant("simulated = true", "simulated = true\nkeep_models = 2")
    for hours in range(12, 61, 12):
        night(works, TRAINED_AT + hours * HOUR)
    kept = works.rows(
        "select can_serve from tuyere.models where unit = 'BOF1' and purpose = 'service' order by model_id"
    )
    assert len(kept) == 6
    assert kept[-2:] == [(True,), (True,)]
    assert kept.count((False,)) >= 3
    lineage = """select count(*) from tuyere.phosphorus_predictions join tuyere.models using (model_id)
                 where recipe is not null"""
    assert works.value(lineage) == works.value("select count(*) from tuyere.phosphorus_predictions")


def test_a_stale_feed_reads_no_forecast_and_alerts_once(works, mailbox):
    for hours in (5, 6):
        site = works.site(TRAINED_AT + hours * HOUR)
        assert score(site, site.plant.unit("BF1")).fault.kind == "stale"
        deliver(site)
    live = works.rows("select kind, issued_at from tuyere.warnings where origin = 'live' order by 2")
    assert live == [("no_forecast", pd.Timestamp(TRAINED_AT + hours * HOUR).floor("h")) for hours in (5, 6)]
    assert works.rows(LIVE) == []
    assert ["feed" in message["Subject"] for message in mailbox.messages] == [True]


def test_a_furnace_episode_sends_one_email(works, mailbox):
    works.edit_plant("[furnaces.BF1]", "[furnaces.BF1]\nband = { low = 500, high = 600 }")
    for hours in range(1, 4):
        site = works.advance(TRAINED_AT + hours * HOUR)
        score(site, site.plant.unit("BF1"))
        deliver(site)
    [message] = mailbox.to("control@example.com")
    assert "BF1 warning" in message["Subject"]
    assert "tight" in message["Subject"]
    assert "5 minutes before this warning" in message.get_content()


def test_schedules_that_stall_are_restarted_every_three_hours_and_reported_once(works, mailbox):
    stalls = [report_stall(works.site(TRAINED_AT + hours * HOUR), TRAINED_AT) for hours in (2, 3, 4, 6)]
    assert stalls == [False, True, False, True]
    assert ["No hourly run has finished" in message.get_content() for message in mailbox.messages] == [True]
    assert any("No hourly run" in problem for problem in check_health(works.site(TRAINED_AT + 6 * HOUR)).problems)
