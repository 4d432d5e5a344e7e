"""What Prefect keeps of each run, the size at which its tables settle, and whether its clean-up works."""

import re
from contextlib import suppress
from uuid import UUID

import pandas as pd
import psycopg

from benchmarks.installation import TUYERE
from benchmarks.works.serving import Home
from db.engine import connect
from service.prefect_server import EVENTS_KEPT, RUNS_KEPT, SCHEMA

_EVENTS = "select event_id from event_resources where resource_id = 'prefect.flow-run.{run}'"
OF_A_RUN = {
    "flow_run": "id = '{run}'",
    **dict.fromkeys(("flow_run_state", "task_run", "log", "artifact"), "flow_run_id = '{run}'"),
    "task_run_state": "task_run_id in (select id from task_run where flow_run_id = '{run}')",
    "events": f"id in ({_EVENTS})",
    "event_resources": f"event_id in ({_EVENTS})",
}
"""By table, the rows that belong to a run."""
RUNS_A_DAY = {"score": 24, "catch-up": 24, "shift-report": 3, "nightly": 1, "retrain": 1 / 7, "monthly-report": 1 / 30}
"""A retrain stands for the weekly search."""
COPIES = 40


def steady_size(home: Home, runs: dict[str, UUID]) -> pd.DataFrame:
    """Returns the kB of one run of each flow in each table, with indexes, and the MB of all such runs that are kept."""
    with _session(home) as session:
        rows = [
            {"flow": flow, **{table: _kb_a_run(session, table, run) for table in OF_A_RUN}}
            for flow, run in runs.items()
        ]
    table = pd.DataFrame(rows).set_index("flow")
    days = pd.Series({name: (EVENTS_KEPT if name.startswith("event") else RUNS_KEPT).days for name in OF_A_RUN})
    runs_a_day = table.index.map(RUNS_A_DAY)
    table = table.assign(kb=table.sum(axis=1), runs_a_day=runs_a_day, steady_mb=table @ days * runs_a_day / 1000)
    table.loc["all", "steady_mb"] = table["steady_mb"].sum()
    return table.reset_index()


def _session(home: Home) -> psycopg.Connection:
    session = connect(home.url)
    session.execute(f"set search_path = {SCHEMA}")
    return session


def _columns(session: psycopg.Connection, table: str) -> dict[str, str]:
    query = """select quote_ident(column_name), udt_name::text from information_schema.columns
               where (table_schema, table_name) = (%s, %s) order by ordinal_position"""
    return dict(session.execute(query, (SCHEMA, table)))


def _kb_a_run(session: psycopg.Connection, table: str, run: UUID) -> float:
    """One run fills too little of a page, so this measures a table of its copies, with new keys and earlier times."""
    anew = {"uuid": "md5({}::text || copy)::uuid", "timestamptz": "{} - copy * interval '1 hour'"}
    values = ", ".join(anew.get(kind, "{}").format(name) for name, kind in _columns(session, table).items())
    rows = f"select {values} from generate_series(%s::int, %s::int) copy, {table} where {OF_A_RUN[table]}"
    sizes = []
    with session.transaction(force_rollback=True):
        session.execute(f"create temp table copies (like {table} including indexes)")
        for first in (1, COPIES + 1):
            session.execute(
                f"insert into copies {rows.format(run=run)} order by copy desc", (first, first + COPIES - 1)
            )
            [(size,)] = session.execute("select pg_total_relation_size('copies')")
            sizes.append(size)
    return (sizes[1] - sizes[0]) / COPIES / 1000


def cleaned_up(home: Home) -> pd.DataFrame:
    """Dates back all ended runs and all events, restarts the server, and returns each table's rows before and after."""
    with _session(home) as session:
        session.execute("update flow_run set end_time = end_time - %s", (RUNS_KEPT,))
        for table in ("events", "event_resources"):
            session.execute(f"update {table} set occurred = occurred - %s", (EVENTS_KEPT,))
    before = _row_counts(home)
    with home.running(TUYERE, "serve", "--ui-only"), suppress(TimeoutError):
        home.wait_for(lambda: not _row_counts(home)[["log", "artifact", "task_run", "events"]].any(), patience_s=90)
    counts = pd.DataFrame({"before": before, "after": _row_counts(home)})
    return counts[counts.any(axis=1)].reset_index(names="table")


def _row_counts(home: Home) -> pd.Series[int]:
    tables = home.select("select tablename from pg_tables where schemaname = :schema", schema=SCHEMA)["tablename"]
    counts = ", ".join(f"(select count(*) from {SCHEMA}.{table}) as {table}" for table in sorted(tables))
    return home.select(f"select {counts}").iloc[0]


def files(home: Home) -> pd.DataFrame:
    """Returns the number and size of the files that the service left in the home, besides the UI's own."""
    paths = [path for path in home.folder.rglob("*") if path.is_file()]
    found = pd.DataFrame(
        {"place": "/".join(path.relative_to(home.folder).parts[:2]), "kb": path.stat().st_size / 1000} for path in paths
    )
    found["place"] = [re.sub(r"reports/.*\.pdf", "reports/*.pdf", place) for place in found["place"]]
    return found[found["place"] != "prefect/ui"].groupby("place", as_index=False)["kb"].agg(files="size", kb="sum")
