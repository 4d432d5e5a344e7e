"""Prefect's run history and its server's log stay bounded."""

import httpx

from plant.settings import Settings
from service import children
from service.prefect_server import LARGEST_LOG_BYTES, SERVER_LOG, rotate_log, start_server
from tests.service.conftest import AUTH
from tests.service.works import Works


def test_without_the_service_a_command_drops_old_runs_with_their_logs_and_artifacts(
    prefect, prefect_database_url, tmp_path
):
    with httpx.Client(base_url=prefect["TUYERE_PREFECT_URL"], auth=tuple(AUTH.split(":")), trust_env=False) as api:
        flow = api.post("/flows/", json={"name": "dated back"}).json()["id"]
        works, ids = Works(tmp_path, prefect_database_url), []
        for days in (89, 91):
            ids.append(run := api.post("/flow_runs/", json={"flow_id": flow}).json()["id"])
            line = {"name": "tuyere", "level": 20, "message": "m", "timestamp": "2025-01-01T00:00Z", "flow_run_id": run}
            api.post("/logs/", json=[line]).raise_for_status()
            api.post("/artifacts/", json={"type": "markdown", "data": "m", "flow_run_id": run}).raise_for_status()
            works.rows(
                "update tuyere_prefect.flow_run set end_time = now() - %s * interval '1 day' where id = %s", days, run
            )
    children.end(start_server(Settings(home=tmp_path), works.url, with_ui=False).process, 0)
    for table, column in {
        "flow_run": "id",
        **dict.fromkeys(["flow_run_state", "log", "artifact"], "flow_run_id"),
    }.items():
        kept = works.rows(f"select {column}::text from tuyere_prefect.{table} where {column} = any(%s::uuid[])", ids)
        assert kept == [(ids[0],)], table


def test_a_long_log_gives_way_to_a_new_one_while_its_server_writes_on(tmp_path):
    with (tmp_path / SERVER_LOG).open("ab", buffering=0) as log:
        for line in (b"a" * (LARGEST_LOG_BYTES + 1), b"b" * LARGEST_LOG_BYTES, b"c", b"d"):
            log.write(line)
            rotate_log(tmp_path)
    assert {path.name: path.read_bytes()[-2:] for path in tmp_path.iterdir()} == {
        "prefect-server.log": b"d",
        "prefect-server.old.log": b"bc",
    }
