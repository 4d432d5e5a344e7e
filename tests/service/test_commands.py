import csv
import re
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from db.readers import read_only_query
from plant.loading import parse_plant
from simulator.converter import simulate_converter
from tasks.mail import deliver
from tasks.scoring import score
from tests.service.conftest import AUTH
from tests.service.works import DAY, HOUR, START, TRAINED_AT, Mailbox, Works

EXAMPLES = re.findall(
    r"```sql\n(select.*?)```", Path(__file__).parents[2].joinpath("docs/sql.md").read_text(), re.DOTALL
)
ALL_ROWS = "select (select count(*) from tuyere.heat_values), (select count(*) from tuyere.data_quality)"


def test_an_import_is_all_or_nothing_and_changes_nothing_twice(database_url, tmp_path):
    works = Works(tmp_path, database_url)
    good, bad = tmp_path / "heats.csv", tmp_path / "bad.csv"
    heats = simulate_converter(START, START + 5 * DAY).assign(later_lab=1)
    heats.to_csv(good, index=False)
    bad.write_text("heat_id,tapped_at,p_pct\nA1,01/02/2024 10:00,0.01\n")
    assert "--date-order" in works.run("import", "BOF1", good, bad, exits=1)
    assert "dry run" in works.run("import", "BOF1", good, "--dry-run")
    assert works.rows(ALL_ROWS) == [(0, 0)]
    first = works.run("import", "BOF1", good)
    assert f"{len(heats)} rows added" in first
    assert "later_lab" in first
    stored = works.rows(ALL_ROWS)
    assert f"0 rows added, 0 changed (0 corrected), {len(heats)} unchanged" in works.run("import", "BOF1", good)
    assert works.rows(ALL_ROWS) == stored


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["import", "BOF9", "x.csv"], "Its units: BF1, BOF1"),
        (["run", "score", "--as-of", "yesterday"], "is not a time"),
        (["run", "retrain", "--as-of", "2999-01-01"], "in the future"),
        (["run", "score", "--search"], "takes no --search"),
        (["backtest", "--from", "2020-01-01", "--retrain-every", "often"], "7d"),
        (["what-if", "BOF1", "lime=3"], "Did you mean 'lime_kg'"),
        (["sql", "select nothing"], 'column "nothing" does not exist'),
    ],
)
def test_a_mistake_is_named_without_a_traceback(served, arguments, cause):
    assert cause in served.run(*arguments, exits=1)


def test_a_refusal_leaves_its_reason_as_the_only_artifact_and_alerts_nobody(served, mailbox):
    assert "is not a month" in served.run("run", "monthly-report", "--month", "Nov", exits=1)
    api = httpx.Client(base_url=served.environment["TUYERE_PREFECT_URL"], auth=tuple(AUTH.split(":")), trust_env=False)
    [run] = api.post("/flow_runs/filter", json={"sort": "START_TIME_DESC", "limit": 1}).json()
    [artifact] = api.post("/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [run["id"]]}}}).json()
    assert artifact["data"].startswith("**'Nov' is not a month.")
    assert (run["state_type"], run["tags"], mailbox.messages) == ("FAILED", ["tuyere"], [])


def test_an_unforeseen_exception_in_a_study_reaches_the_administrators(served, mailbox):
    served.rows("alter table tuyere_store.quarantines rename to gone")
    assert "quarantines" in served.run("backtest", "--from", "2026-03-05", "--unit", "BF1", exits=1)
    [alert] = mailbox.to("admin@example.com")
    assert "BF1 backtest needs attention" in alert["Subject"]


def test_piped_sql_is_csv_with_full_precision_offsets_and_no_formulas(works):
    header, row = works.sql("select 0.1::float8 + 0.2 as sum, '2026-07-01 00:00Z'::timestamptz as at, null, '=1+1', -1")
    assert header[:2] == ["sum", "at"]
    assert row == ["0.30000000000000004", "2026-07-01 02:00:00+02:00", "", "'=1+1", "-1"]
    assert works.sql("select unit from tuyere.models where false") == [["unit"]]


def test_each_documented_query_finds_rows(trained_url, new_database, tmp_path):
    works = Works(tmp_path, new_database(like=trained_url))
    # A band above the furnace's index gives warnings, and a mail server that is down leaves their email undelivered.
    works.edit_plant("[furnaces.BF1]", "[furnaces.BF1]\nband = { low = 500, high = 600 }")
    works.environment |= Mailbox().environment()
    site = works.advance(TRAINED_AT + HOUR)
    for unit in site.units():
        score(site, unit)
    deliver(site)
    # A month of heats is too little evidence for a window.
    window = "insert into tuyere_store.windows (model_id, regime, signal, label) values (%s, 'MP', 'ore_kg', 'Ore')"
    works.rows(window, works.champions()["BOF1"])

    def is_empty(query):
        with read_only_query(site.engine, query.replace("now()", f"'{site.now}'::timestamptz"), "UTC") as cursor:
            return not cursor.fetchall()

    assert len(EXAMPLES) > 5
    assert list(filter(is_empty, EXAMPLES)) == []


def test_what_if_takes_a_campaign_file_and_a_furnace_setting(works):
    (works.home / "plan.csv").write_text("grade;lime_kg\nS235JR;7000\nX7Ni9;15000\nX7Ni9;50000\n")
    plain, clean, wild = csv.DictReader(works.run("what-if", "BOF1", "plan.csv", "end_temp_c=1640").splitlines())
    assert float(plain["lower_ppm"]) < float(plain["predicted_ppm"]) < float(plain["upper_ppm"])
    assert float(clean["predicted_ppm"]) < float(plain["predicted_ppm"])
    assert (clean["limit_ppm"], wild["unfamiliar"]) == ("40.0", "true")
    assert "ppm" in clean["similar_cases"]
    forecasts = list(csv.DictReader(works.run("what-if", "BF1", "coal_injection_t_h=33").splitlines()))
    assert [row["horizon_h"] for row in forecasts] == ["0", "1", "2", "4", "8"]
    assert datetime.fromisoformat(forecasts[0]["issued_at"]) <= TRAINED_AT


def test_a_planned_reline_leaves_todays_what_if_alone(works):
    before = works.run("what-if", "BOF1", "grade=L485M")
    works.edit_plant("lab_delay_min = 30", 'events = [{ at = 2099-01-01, kind = "reline" }]')
    assert works.run("what-if", "BOF1", "grade=L485M") == before


def test_a_shift_report_pulls_and_scores_the_last_heats_first(served):
    simulate_converter(START, served.site().now).to_sql("tapped", served.site().engine, schema="public", index=False)
    served.edit_plant("lab_delay_min = 30", 'table = "public.tapped"')
    served.run("run", "shift-report")
    latest = served.value("select max(tapped_at) from tuyere.phosphorus_predictions")
    assert latest == served.value("select max(tapped_at) from public.tapped")


def test_the_documented_plant_file_loads():
    page = (Path(__file__).parents[2] / "docs" / "plant-file.md").read_text()
    plant = parse_plant(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert plant.unit("BOF1").turndown_limit_ppm("X70") == 130
    assert [name for unit in plant.units.values() for name in unit.catalogue if f"`{name}`" not in page] == []


def test_the_hourly_run_loads_no_library_of_training_or_reporting(served):
    served.advance()
    served.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    printed, imports = served.start("run", "score").communicate()
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert len(re.findall(r"made [1-9][\d,]* new predictions", printed)) == 2
    assert loaded & {"pandas", "scipy", "sklearn", "xgboost", "lightgbm", "shap", "weasyprint"} == {"pandas"}
