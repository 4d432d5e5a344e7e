"""What-ifs, the heat command and the stored chances, on a real database."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from db import registry
from db.engine import open_database
from db.frames import read_frame
from db.model_store import Lineage, save_model
from plant.errors import InputError
from plant.loading import parse_plant
from plant.records import Batch
from plant.settings import Settings
from simulator.converter import simulate_converter
from tasks.heat_planning import MAX_PLANS
from tasks.heat_record import heat
from tasks.plans import Plans, parse_plans
from tasks.site import Site
from tasks.units import kind_of

PLANT = 'name = "Works"\ntimezone = "UTC"\n[converters.BOF]\n'
LIMITS = (
    "grades.default = { p_max_pct = 0.016 }\ngrades.X7Ni9 = { p_max_pct = 0.004 }\nlimits.basicity = { high = 5.0 }"
)


@pytest.fixture(scope="module")
def site(shop, new_database, tmp_path_factory):
    """The shop's heats up to the cut, its model and its validated predictions, four days later."""
    now, model = (shop.cut + pd.Timedelta(days=4)).to_pydatetime(), shop.training.model
    engine = open_database(new_database())
    site = Site(Settings(home=tmp_path_factory.mktemp("answers")), parse_plant(PLANT + LIMITS), engine, now, now)
    kind = kind_of(site.plant.unit("BOF"))
    with engine.begin() as connection:
        kind.refresh(connection, site)
        kind.store(
            connection, Batch(simulate_converter(shop.heats.inputs["tapped_at"][0].floor("D"), shop.cut, seed=2)), now
        )
        known = {"created_at": now, "known_until": shop.cut, "search_model_id": None, "search_reason": ""}
        lineage = Lineage(unit="BOF", purpose="service", history_rows=1, data_hash="", settings_hash="", **known)
        model_id = save_model(connection, model, lineage)
        registry.decide(connection, "BOF", model_id, "promoted", "", now)
        kind.store_predictions(connection, shop.training.validation, model_id)
    yield site
    engine.dispose()


@pytest.fixture(scope="module")
def desk(site, shop):
    with site.engine.connect() as connection:
        record = registry.model_known_at(connection, "BOF", site.now)
        return kind_of(site.plant.unit("BOF")).desk(connection, site, record, shop.training.model)


@pytest.fixture(scope="module")
def ask(site, desk):
    return lambda settings: desk.what_if(parse_plans(site.plant.unit("BOF"), settings), site.now)


def test_a_change_is_added_to_the_usual_value_and_both_are_repeated(ask, desk):
    answer, usual_kg = ask("grade=l450m lime_kg=+500"), desk.usual("L450M")["lime_kg"]
    row = answer.rows.iloc[0]
    assert (row["grade"], row["lime_kg"], row["usual_lime_kg"]) == ("L450M", usual_kg + 500, usual_kg)
    assert f"lime {usual_kg + 500:,.0f} kg (usual {usual_kg:,.0f})" in answer.verdict
    assert row["predicted_ppm"] == ask(f"grade=L450M lime_kg={usual_kg + 500}").rows["predicted_ppm"][0]
    assert row["predicted_ppm"] < ask("grade=L450M").rows["predicted_ppm"][0]
    assert "4 days ago" in answer.notes[-2]


def test_a_plan_starts_from_a_past_heat(ask, shop):
    past = shop.past.inputs.iloc[-40]
    answer = ask(f"heat={past['heat_id'].lower()}; lime_kg=+500")
    assert answer.rows[["grade", "lime_kg"]].iloc[0].tolist() == [past["grade"], past["lime_kg"] + 500]
    plan = answer.tables["The plan"].set_index("Input")
    assert plan.at["Slag, kg (follows)", f"Heat {past['heat_id']}"] == f"{past['slag_kg']:,.0f}"
    assert past["heat_id"] not in answer.rows["similar_cases"][0]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("grade=S235JR lime_kg=0 limestone_kg=0 dolomite_kg=0", "lime 0 kg"),
        ("grade=L450M lime_kg=30000", "lime 30,000 kg"),
        ("grade=S235JR blow_time_s=2700", "blow time 2,700 s"),
        ("grade=L450M lime_kg=2500 limestone_kg=0 dolomite_kg=2000 hot_metal_si_pct=0.8", "basicity"),
    ],
)
def test_outside_what_the_plant_has_done_there_is_no_number(ask, settings, named):
    answer = ask(settings)
    assert answer.rows[["predicted_ppm", "lower_ppm", "chance_within_limit"]].isna().all(axis=None)
    assert answer.rows["unfamiliar"][0]
    assert re.search(f"has done: .*{named}.*have run from [0-9.,]+ to [0-9]", answer.verdict)


def test_the_heats_that_followed_are_within_reach(desk, site, shop):
    later = shop.heats.inputs[shop.heats.inputs["tapped_at"] >= shop.cut].head(200).drop(columns="age")
    answer = desk.what_if(Plans(later.reset_index(drop=True)), site.now)
    assert answer.rows["out_of_reach"].mean() < 0.1
    assert answer.rows["heat_id"].tolist() == later["heat_id"].tolist()


def test_a_plan_over_an_operating_limit_says_so(ask):
    assert re.fullmatch(r"basicity 5\.\d+ is above 5", ask("grade=X7Ni9 lime_kg=+1500").rows["broken_limits"][0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("grade=L450", "Did you mean 'L450M'. Those on record: L450M, L485M"),
        ("grade=L450M lime_kg=-50000", "lime_kg would be -4.*not a number from 0 to 60000 kg"),
        ("end_temp_c=16", "end_temp_c would be 16"),
        ("reblow=1", "has no signal 'reblow'"),
        ("heat=S1", "no heat 'S1' among its model's, S100001 to"),
    ],
)
def test_a_bad_plan_is_refused(ask, settings, message):
    with pytest.raises(InputError, match=message):
        ask(settings)


def test_too_many_plans_are_refused(desk, site):
    with pytest.raises(InputError, match=f"between 1 and {MAX_PLANS}"):
        desk.what_if(Plans(pd.DataFrame({"grade": ["L450M"] * (MAX_PLANS + 1)})), site.now)


@pytest.mark.parametrize(("place", "origin"), [(5, ""), (-30, "replay")])
def test_any_stored_heat_is_shown_and_says_that_the_model_trained_on_it(site, shop, place, origin):
    past = shop.past.inputs.iloc[place]
    with site.engine.connect() as connection:
        answer = heat(connection, site, site.plant.unit("BOF"), past["heat_id"].lower())
    row = answer.rows.iloc[0]
    assert (row["origin"], row["trained_on"], row["lime_kg"]) == (origin, True, past["lime_kg"])
    assert row["lower_ppm"] < row["predicted_ppm"] < row["upper_ppm"]
    assert {"Inputs", "Slag balance", "Like heats"} <= set(answer.tables)
    assert past["heat_id"] not in row["similar_cases"]


def test_an_unknown_heat_is_refused_with_what_exists(site):
    with site.engine.connect() as connection, pytest.raises(InputError, match=r"It has \d+ heats, from S100001"):
        heat(connection, site, site.plant.unit("BOF"), "nope")


@pytest.mark.parametrize(("stored_by", "tolerance"), [("this version", 1e-9), ("version 0.1", 0.2)])
def test_stored_chances_follow_a_changed_limit(site, shop, stored_by, tolerance):
    rows = shop.training.validation.rows
    expected = [1 - (np.sum(each <= 90) + 0.5) / 200 for each in rows["quantiles_ppm"]]
    changed = replace(site, plant=parse_plant(PLANT + "grades.default = { p_max_pct = 0.009 }"))
    with site.engine.connect() as connection:
        if stored_by == "version 0.1":
            connection.exec_driver_sql("update phosphorus_predictions set quantiles = null")
        kind_of(changed.plant.unit("BOF")).refresh(connection, changed)
        found = read_frame(connection, "select * from tuyere.phosphorus_predictions order by tapped_at")
    assert set(found["limit_ppm"]) == {90}
    np.testing.assert_allclose(found["chance_over_limit"], expected, atol=tolerance)
    assert found["chance_at_turndown"].mean() == pytest.approx(np.mean(expected), abs=0.02)
