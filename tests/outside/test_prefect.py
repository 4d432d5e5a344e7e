"""tuyere beside another team's Prefect: in the same database, and on the same server."""

import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from db.engine import exclusive
from plant.settings import Settings
from service import children
from service.prefect_server import answers, start_server
from tests.service.works import TRAINED_AT, Works, free_port, wait_for

PREFECT = Path(sys.executable).with_name("prefect")
THEIRS = """select relname::text, relkind::text from pg_class where relnamespace = 'public'::regnamespace
            union all select enumlabel, 'label' from pg_enum join pg_type t on t.oid = enumtypid
            where typnamespace = 'public'::regnamespace order by 1, 2"""
LEANS_ON_THEIRS = """select from pg_attribute join pg_class c on c.oid = attrelid join pg_type t on t.oid = atttypid
                     where relnamespace = 'tuyere_prefect'::regnamespace and typnamespace = 'public'::regnamespace"""


class StockPrefect:
    def __init__(self, database_url, home):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.environment = os.environ | {
            "PREFECT_HOME": str(home),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database_url.replace("postgresql", "postgresql+asyncpg"),
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
        }
        command = [PREFECT, "server", "start", "--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=self.environment, cwd=home, start_new_session=True)
        self.api = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        wait_for(lambda: self.process.poll() is not None or answers(self.url), 400)
        assert self.process.poll() is None

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def running(self, flow_name, tags):
        """A run that is under way, and sends no heartbeats."""
        run = self.post("/flow_runs/", flow_id=self.post("/flows/", name=flow_name)["id"], tags=tags)
        self.post(f"/flow_runs/{run['id']}/set_state", state={"type": "RUNNING"}, force=True)
        return run["id"]

    def state(self, run_id):
        return self.api.get(f"/flow_runs/{run_id}").json()["state_type"]


@pytest.fixture(scope="module")
def stock(oldest, tmp_path_factory):
    """It comes to a database in which tuyere's Prefect has already been."""
    home = tmp_path_factory.mktemp("stock")
    works = Works(home / "tuyere", oldest.new_database())
    # Another application's migrations, which tuyere's Prefect must not take for its own.
    works.rows("create table public.alembic_version as select 'mes_0042' as version_num")
    children.end(start_server(works.settings(), works.url, with_ui=False).process, 5)
    assert works.rows("delete from public.alembic_version returning *") == [("mes_0042",)]
    works.rows("drop table public.alembic_version")
    server = StockPrefect(works.url, home)
    server.works = works
    yield server
    children.end(server.process, 10)


def test_another_prefect_in_the_same_database_keeps_its_tables_and_its_old_runs(stock, tmp_path):
    works, run = stock.works, stock.running("theirs", [])
    stock.post(f"/flow_runs/{run}/set_state", state={"type": "COMPLETED"}, force=True)
    works.rows("update public.flow_run set end_time = now() - interval '100 days'")
    before = works.rows(THEIRS)
    # The state in which version 0.1 left such a database: its own schema stamped, and empty.
    stamp = works.value("select obj_description('tuyere_prefect'::regnamespace, 'pg_namespace')")
    works.rows(
        "drop schema tuyere_prefect cascade; create schema tuyere_prefect;"
        f"comment on schema tuyere_prefect is '{stamp}'"
    )
    settings = Settings(home=tmp_path, ui_port=free_port(), ui_auth="a:b")
    server = start_server(settings, works.url, with_ui=True)
    try:
        httpx.post(f"{server.api_url}/flows/", json={"name": "ours"}, auth=("a", "b"), trust_env=False)
        # Version 0.1 deleted the old run within this time.
        time.sleep(20)
    finally:
        children.end(server.process, 5)
    assert works.rows("select name from tuyere_prefect.flow") == [("ours",)]
    assert (works.rows(THEIRS), works.rows(LEANS_ON_THEIRS), stock.state(run)) == (before, [], "COMPLETED")


def test_on_a_shared_server_only_tuyeres_runs_and_deployments_are_touched(stock, works, mailbox):
    works.advance(TRAINED_AT)
    flow_id = stock.post("/flows/", name="score")["id"]
    deployment = stock.post("/deployments/", name="score", flow_id=flow_id, description="Theirs")
    old_rule = {"type": "change-flow-run-state", "state": "CRASHED", "message": "The run stopped sending heartbeats."}
    trigger = {"type": "event", "posture": "Proactive", "within": 180, "after": ["prefect.flow-run.Running"]}
    stock.post("/automations/", name="Mark silent runs as crashed", trigger=trigger, actions=[old_rule])
    shorten = (
        "from datetime import timedelta; from flows import runners; runners.crash_silent_runs(timedelta(seconds=10))"
    )
    subprocess.run([sys.executable, "-c", shorten], env=stock.environment | {"PREFECT_API_URL": stock.url}, check=True)
    assert [rule["name"] for rule in stock.post("/automations/filter")] == ["Mark tuyere's silent runs as crashed"]

    theirs, ours = stock.running("theirs", ["other"]), stock.running("backtest", ["tuyere"])
    wait_for(lambda: stock.state(ours) == "CRASHED")
    works.environment |= {"TUYERE_PREFECT_URL": stock.url, "TUYERE_PAGE_PORT": str(free_port())}
    with works.start("serve", stdout=None, stderr=None) as service:
        try:
            wait_for(lambda: any("stopped sending heartbeats" in each.as_string() for each in mailbox.messages), 400)
        finally:
            service.terminate()
    assert stock.state(theirs) == "RUNNING"
    assert stock.api.get(f"/deployments/{deployment['id']}").json()["description"] == "Theirs"
    assert "tuyere-score" in [each["name"] for each in stock.post("/deployments/filter")]


def test_the_hourly_run_and_a_question_do_not_wait_for_studies(works):
    port = free_port()
    works.environment |= {"TUYERE_UI_PORT": str(port), "TUYERE_UI_AUTH": "a:b", "TUYERE_PAGE_PORT": str(free_port())}
    api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", auth=("a", "b"), timeout=60, trust_env=False)

    def launch(name, **parameters):
        found = wait_for(lambda: api.get(f"/deployments/name/{name}").json().get("id"))
        return api.post(f"/deployments/{found}/create_flow_run", json={"parameters": parameters}).json()["id"]

    def state(run):
        return api.get(f"/flow_runs/{run}").json()["state_type"]

    # While this lock is held, every search, and the night that is due at start, is a long run.
    with exclusive(works.site().engine, "retrain"), works.start("serve", stderr=None) as service:
        try:
            assert "The UI is at" in service.stdout.readline()
            searches = [launch("retrain/search") for _ in range(4)]
            wait_for(lambda: [state(run) for run in searches].count("RUNNING") == 2)
            quick = [launch("score/score"), launch("catch-up/catch-up")]
            quick.append(launch("what-if/what-if", unit="BOF1", settings="grade=X7Ni9"))
            wait_for(lambda: [state(run) for run in quick] == ["COMPLETED"] * 3, 400)
            assert sorted(map(state, searches)) == ["RUNNING", "RUNNING", "SCHEDULED", "SCHEDULED"]
        finally:
            service.terminate()
    assert service.returncode == 0
