"""The advice as users meet it: in `charge_advice`, in answers and in the monthly report."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from pypdf import PdfReader

from db.engine import open_database
from db.frames import read_frame
from models.phosphorus.features import heat_features
from plant.errors import InputError
from plant.records import Batch
from plant.settings import Settings
from plant.shifts import last_month
from reports.occasion import Occasion
from simulator.converter import simulate_converter
from simulator.plant_file import PLANT_FILE
from tasks import planning
from tasks.plans import parse_plans
from tasks.reporting import render
from tasks.scoring import score
from tasks.site import open_site
from tasks.training import retrain
from tasks.units import kind_of

START, TRAINED_AT = datetime(2024, 1, 10, tzinfo=UTC), datetime(2024, 3, 1, 6, tzinfo=UTC)
PLAN = "grade=l450m hot_metal_si_pct=0.5 hot_metal_p_pct=0.075"
RISKY_PLAN = "grade=L485M hot_metal_si_pct=0.35 hot_metal_p_pct=0.08"


def site_of(url, home, now=TRAINED_AT, plant_file=PLANT_FILE):
    (home / "plant.toml").write_text(plant_file)
    return replace(open_site(settings=Settings(home=home, database_url=url)), now=now, as_of=now)


def store_heats(site):
    with site.engine.begin() as connection:
        kind_of(site.plant.unit("BOF1")).store(connection, Batch(simulate_converter(START, site.now)), site.now)


def query(site, sql):
    with site.engine.connect() as connection:
        return read_frame(connection, sql)


def ask(site, settings, file=None):
    unit = site.plant.unit("BOF1")
    return planning.ask("advise", site, unit, parse_plans(unit, settings, file))


@pytest.fixture(scope="module")
def trained(new_database, tmp_path_factory):
    site = site_of(url := new_database(), tmp_path_factory.mktemp("charges"))
    store_heats(site)
    retrain(site, site.plant.unit("BOF1"))
    site.engine.dispose()
    return url


@pytest.fixture
def works(trained, new_database, tmp_path):
    """Opens a copy of the trained plant, at any time and with any plant file."""
    url = new_database(like=trained)
    yield lambda **options: site_of(url, tmp_path, **options)
    open_database(url).dispose()


def test_a_first_retrain_and_scoring_advise_every_predicted_heat(works):
    site = works(now=TRAINED_AT + timedelta(hours=9))
    store_heats(site)
    score(site, site.plant.unit("BOF1"))
    predicted = query(site, "select origin, count(*) from tuyere.phosphorus_predictions group by 1 order by 1")
    advice = query(site, "select a.*, h.lime_kg from tuyere.charge_advice a join tuyere.heats h using (heat_key)")
    lime = advice[advice["signal"] == "lime_kg"]
    assert set(advice["signal"]) == {"lime_kg", "ar_total_nm3"}
    assert lime["charged"].tolist() == lime["lime_kg"].tolist()
    assert lime.groupby("origin").size().tolist() == pytest.approx(predicted["count"].tolist(), rel=0.1)
    assert lime["advised"].between(2000, 18_000).all()


@pytest.mark.parametrize(("grade", "inherited"), [("L450M", True), ("L555M", False)])
def test_a_refit_inherits_the_charge_model_unless_a_grade_is_new(works, grade, inherited):
    site, sql = works(now=TRAINED_AT + timedelta(hours=9)), "select model_id, state from tuyere_store.charge_models"
    before, unit = query(site, sql).iloc[0], site.plant.unit("BOF1")
    heats = simulate_converter(START, site.now).query("tapped_at > @TRAINED_AT").assign(grade=grade)
    with site.engine.begin() as connection:
        kind_of(unit).store(connection, Batch(heats), site.now)
    model_id = retrain(site, unit).model_id
    ((stored_id, state),) = query(site, sql).to_numpy()
    assert (stored_id, state == before["state"], grade in state["like_grade"]) == (model_id, inherited, True)


def test_a_changed_limit_applies_at_once_to_answers_and_to_stored_advice(works):
    def highest_basicity(site):
        heats = query(site, "select * from tuyere.heats").set_index("heat_key")
        lime = query(site, "select heat_key, advised from tuyere.charge_advice where signal = 'lime_kg'")
        heats = heats.loc[lime["heat_key"]].drop(columns="basicity").assign(lime_kg=lime["advised"].to_numpy())
        return heat_features(heats, site.plant.unit("BOF1"))["basicity"].max()

    assert highest_basicity(works()) > 5
    before = ask(works(), RISKY_PLAN).rows["lime_kg"][0]
    site = works(plant_file=PLANT_FILE.replace("low = 2.2, high = 6.0", "low = 2.2, high = 4.0"))
    assert query(site, "select * from tuyere.charge_advice").empty
    assert ask(site, RISKY_PLAN).rows["lime_kg"][0] < before
    score(site, site.plant.unit("BOF1"))
    assert highest_basicity(site) == pytest.approx(3.995, abs=0.005)


def test_a_regraded_heat_is_advised_again(works):
    site = works(now=TRAINED_AT + timedelta(hours=1))
    sql = "select heat_id, advised from tuyere.charge_advice where signal = 'lime_kg' and grade = 'L450M' order by 1"
    heat_id, advised = query(site, sql).iloc[-1]
    heat = simulate_converter(START, TRAINED_AT).query("heat_id == @heat_id").assign(grade="L485M")
    with site.engine.begin() as connection:
        kind_of(site.plant.unit("BOF1")).store(connection, Batch(heat), site.now)
    score(site, site.plant.unit("BOF1"))
    assert query(site, sql.replace("L450M", "L485M")).set_index("heat_id")["advised"][heat_id] > advised


def test_one_heat_and_a_campaign_get_the_same_charge(works, tmp_path):
    site, file = works(), tmp_path / "campaign.csv"
    file.write_text(
        "heat_id,grade,hot_metal_si_pct,hot_metal_p_pct,lime_kg\nA1,L450M,0.5,0.075,9000\nA2,L450M,0.5,0.4,9000\n"
    )
    one, campaign = ask(site, PLAN), ask(site, "", file)
    row = one.rows.iloc[0]
    assert one.verdict.startswith(f"Charge lime {row['lime_kg']:,.0f} kg and total argon")
    materials = 0.12 * (row["usual_lime_kg"] - row["lime_kg"]) + 0.9 * (row["usual_ar_total_nm3"] - row["ar_total_nm3"])
    assert row["saving"] == pytest.approx(
        materials + 8000 * (row["usual_chance_over_limit"] - row["chance_over_limit"])
    )
    assert b"Advised" in one.chart().svg
    assert campaign.rows["heat_id"].tolist() == ["A1", "A2"]
    assert campaign.rows["lime_kg"][0] == row["lime_kg"]
    assert campaign.rows["status"].tolist() == ["cheapest", "out_of_reach"]
    assert "0.4" in campaign.rows["note"][1]
    assert "The lime that the plan gives is replaced by the advice." in campaign.notes


def test_a_plan_needs_a_grade_and_a_converter(works):
    site = works()
    with pytest.raises(InputError, match=r"Give the grade.*X7Ni9"):
        ask(site, "hot_metal_si_pct=0.5")
    with pytest.raises(InputError, match="BF1 is not a converter"):
        planning.ask(
            "advise", site, site.plant.unit("BF1"), parse_plans(site.plant.unit("BF1"), "coal_injection_t_h=40")
        )


def test_the_monthly_report_leads_with_the_totals_of_the_view_and_has_the_table(works):
    site = works()
    month = last_month(site.plant, site.now)
    sql = f"""select sum(charged - advised) / 1000 as tonnes, sum(chance_charged - chance_advised) as misses
              from tuyere.charge_advice where signal = 'lime_kg' and preferred and chance_charged is not null
              and tapped_at >= '{month.start}' and tapped_at < '{month.end}'"""
    tonnes, misses = query(site, sql).iloc[0]
    with site.engine.connect() as connection:
        report = render("monthly", Occasion(connection, site.plant, month, site.now), [site.plant.unit("BOF1")])
    assert report.verdict.split("\n\n")[1].startswith("With the advised charges, BOF1 would have spent an estimated")
    assert f"with {tonnes:.0f} t less flux" in report.verdict
    assert f"and {misses:.1f} fewer heats over the P limit" in report.verdict
    pages = [page.extract_text() for page in PdfReader(BytesIO(report.pdf)).pages]
    tables = [page for page in pages if re.search(r"Si 0\.\d\d%", page) and "P limit 160 ppm" in page]
    assert len(tables) == 1
    assert all(grade in tables[0] for grade in site.plant.unit("BOF1").grades)
