"""Every view and the examples of docs/sql.md, timed over ten years of data and predictions."""

import re
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import pandas as pd
from sqlalchemy import Connection, text

from benchmarks.installation import Tables, progress
from db.latest import latest_time
from db.readers import read_only_query
from db.views import VIEWS
from service import session
from tasks.site import Site

PAGE = Path(__file__).parents[1] / "docs" / "sql.md"
TILE_DAYS, TILES = 30, 122
TIME_COLUMNS = {
    "furnace_readings": "at",
    "furnace_hours": "hour",
    "furnace_episodes": "started_at",
    "permeability_predictions": "issued_at",
    "warnings": "issued_at",
    "data_quality": "found_at",
    "heats": "tapped_at",
}
OF_HEATS = ("heat_details", "lab_results", "phosphorus_predictions", "heat_charges")
ROWS_READ = "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::int from pg_stat_xact_user_tables"


def time_examples() -> Tables:
    """Returns the tables' sizes, and the time of each example and of one unit's last week in each view."""
    progress("repeating the last month over ten years")
    site = session.site()
    with site.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        latest = min(filter(None, (latest_time(connection, unit) for unit in site.units())))
        # Heats take new names, so the older ones that are stored already would come on top of the copies.
        older = {table: f"{column} <= '{latest - timedelta(TILE_DAYS)}'" for table, column in TIME_COLUMNS.items()}
        older |= dict.fromkeys(OF_HEATS, "(unit, heat_id) not in (select unit, heat_id from heats)")
        for table, condition in older.items():
            connection.execute(text(f"delete from {table} where {condition}"))
        sizes = [(table, _tile(connection, table)) for table in older]
        connection.execute(text("vacuum analyze"))
        weeks = [(view.name, _last_week(connection, site, view.name, latest - timedelta(7))) for view in VIEWS]
    examples = re.findall(r"([^\n]+):\n\n```sql\n(select.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    return {
        "Ten years": pd.DataFrame(sizes, columns=["table", "rows"]),
        "Views, for one unit and the last week": pd.DataFrame([_timed(site, *each) for each in weeks]),
        "SQL examples": pd.DataFrame([_timed(site, title[:60], query) for title, query in examples]),
    }


def _columns(connection: Connection, schema: str, table: str) -> dict[str, bool]:
    """Whether each column holds times."""
    query = """select column_name, starts_with(data_type, 'timestamp') from information_schema.columns
               where table_schema = :schema and table_name = :table order by ordinal_position"""
    return dict(connection.execute(text(query), {"schema": schema, "table": table}).tuples().all())


def _tile(connection: Connection, table: str) -> int:
    """Copies the rows back in time, oldest first, and gives the table's new size."""
    shift = f" - tile * interval '{24 * TILE_DAYS} hours'"
    values = [
        name + (" || '/' || tile" if name == "heat_id" else shift if is_time else "")
        for name, is_time in _columns(connection, "tuyere_store", table).items()
    ]
    copies = f"select {', '.join(values)} from generate_series({TILES - 1}, 1, -1) tile, {table}"
    connection.execute(text(f"insert into {table} {copies} order by tile desc on conflict do nothing"))
    return int(connection.scalar(text(f"select count(*) from {table}")))


def _last_week(connection: Connection, site: Site, view: str, start: datetime) -> str:
    """The query for a unit's rows from `start` on, as far as the view has a unit and a time."""
    columns = _columns(connection, "tuyere", view)
    units = {unit.kind: unit.name for unit in site.units()} | {"unit": site.units()[0].name}
    conditions = [f"{column} = '{name}'" for column, name in units.items() if column in columns]
    conditions += [f"{column} > '{start}'" for column, is_time in columns.items() if is_time][:1]
    return f"select * from tuyere.{view} where {' and '.join(conditions)}"


def _timed(site: Site, name: str, query: str) -> dict[str, object]:
    times_ms = []
    for _ in range(5):
        site.engine.dispose()  # a new session, since a session's counts of rows can outlast its transactions
        with site.engine.connect():
            pass
        started = time.perf_counter()
        with read_only_query(site.engine, query, site.plant.timezone) as cursor:
            rows = len(cursor.fetchall())
            times_ms.append(1000 * (time.perf_counter() - started))
            [(read,)] = cursor.execute(ROWS_READ)
    return {"query": name, "ms": median(times_ms), "rows": rows, "stored_rows_read": read}
