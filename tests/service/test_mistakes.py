"""Taking back an import, and accepting a real change, on a works that has models."""

import pytest

from plant.errors import InputError
from plant.records import Batch
from plant.sources.options import ReadOptions
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from tasks.checking import Blocked, accept_change
from tasks.history import training_history
from tasks.ingest import import_files
from tasks.scoring import score
from tasks.training import plan_retrain, retrain
from tasks.undo import undo_import
from tasks.units import kind_of
from tests.service.works import DAY, HOUR, START, TRAINED_AT


@pytest.mark.parametrize(("name", "view"), [("BF1", "permeability_predictions"), ("BOF1", "phosphorus_predictions")])
def test_an_undo_takes_back_the_models_and_predictions_that_rested_on_the_import(works, name, view):
    def predictions():
        return sorted(works.rows(f"select t::text from tuyere.{view} t"))

    site, path = works.site(TRAINED_AT + DAY), works.home / "other works.csv"
    unit, champions, before = site.plant.unit(name), works.champions(), predictions()
    if name == "BF1":
        simulate_furnace(START, site.now, 7)[TRAINED_AT:].to_csv(path)
    else:
        heats = simulate_converter(START, site.now, 7).query("tapped_at > @TRAINED_AT")
        heats.assign(heat_id="X" + heats["heat_id"]).to_csv(path, index=False)
    import_files(site, unit, [path], ReadOptions(), dry_run=False)
    score(site, unit)
    assert retrain(site, unit).action == "promoted"
    assert len(predictions()) > len(before)

    later = works.site(site.now + HOUR)
    assert f"Model {champions[name]} serves again" in " ".join(undo_import(later, unit, None))
    assert works.champions() == champions
    assert predictions() == before


@pytest.mark.parametrize("accepted_by", ["command", "event"])
def test_a_lasting_change_alerts_each_night_until_it_is_accepted(works, accepted_by):
    def night(number, step=plan_retrain):
        site = works.site(TRAINED_AT + number * DAY)
        rows = simulate_furnace(START, site.now)[TRAINED_AT:]
        with site.engine.begin() as connection:
            batch = Batch(rows.assign(oxygen_enrichment_pct=rows["oxygen_enrichment_pct"] * 10))
            kind_of(site.plant.unit("BF1")).store(connection, batch, site.now)
        return step(site, site.plant.unit("BF1"))

    assert "tuyere accept-change BF1 oxygen_enrichment_pct" in night(1).sentence
    blocked = night(2)
    assert works.value("select count(*) from tuyere.report_deliveries where subject like '%%data checks%%'") == 2
    if accepted_by == "event":
        event = blocked.sentence[blocked.sentence.index("{") :].rstrip(".")
        works.edit_plant("[furnaces.BF1]\n", f"[furnaces.BF1]\nevents = [{event}]\n")
    else:
        site = works.site(TRAINED_AT + 2 * DAY + HOUR)
        with pytest.raises(InputError, match="kept out of training: oxygen_enrichment_pct"):
            accept_change(site, site.plant.unit("BF1"), "oxygen")
        assert "from 2026-03-09" in accept_change(site, site.plant.unit("BF1"), None)
        assert night(2.2, retrain).action == "promoted"
    assert not isinstance(night(3), Blocked)
    with (site := works.site(TRAINED_AT + 3 * DAY)).engine.connect() as connection:
        history = training_history(connection, kind_of(site.plant.unit("BF1")), site.now)
    assert history["oxygen_enrichment_pct"][TRAINED_AT:].gt(10).mean() > 0.9
