"""The examples of docs/sql.md, timed over ten years of predictions."""

import re
import time
from pathlib import Path
from statistics import median

import pandas as pd
from sqlalchemy import Connection, text

from benchmarks.installation import Tables, progress
from db.readers import read_only_query
from service import session
from tasks.site import Site

PAGE = Path(__file__).parents[1] / "docs" / "sql.md"
TILE_DAYS, TILES = 30, 122
TIME_COLUMNS = {
    "permeability_predictions": "issued_at",
    "phosphorus_predictions": "tapped_at",
    "warnings": "issued_at",
    "furnace_hours": "hour",
    "heats": "tapped_at",
    "lab_results": "known_at",
}


def time_examples() -> Tables:
    progress("repeating the last month's predictions over ten years")
    site = session.site()
    with site.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        sizes = [(table, _tile(connection, table, column)) for table, column in TIME_COLUMNS.items()]
        connection.execute(text("vacuum analyze"))
    examples = re.findall(r"([^\n]+):\n\n```sql\n(select.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    timings = [(title[:60], median(_time_ms(site, query) for _ in range(5))) for title, query in examples]
    return {
        "Ten years": pd.DataFrame(sizes, columns=["table", "rows"]),
        "SQL examples": pd.DataFrame(timings, columns=["example", "ms"]),
    }


def _tile(connection: Connection, table: str, time_column: str) -> int:
    """Copies the latest rows back in time, oldest first, and gives the table's new size."""
    columns = connection.execute(
        text(
            """select column_name, data_type from information_schema.columns
               where table_schema = 'tuyere_store' and table_name = :table order by ordinal_position"""
        ),
        {"table": table},
    )
    shift = f" - tile * interval '{24 * TILE_DAYS} hours'"
    values = [
        name + (" || '/' || tile" if name == "heat_id" else shift if kind.startswith("timestamp") else "")
        for name, kind in columns
    ]
    # Heats take new names, so the older ones that are stored already would come on top of the copies.
    recent = f"{time_column} > now() - interval '{24 * TILE_DAYS} hours'"
    connection.execute(text(f"delete from {table} where not {recent}"))
    connection.execute(
        text(
            f"""insert into {table} select {", ".join(values)} from {table}, generate_series(1, {TILES - 1}) tile
                order by tile desc, {time_column} on conflict do nothing"""
        )
    )
    return int(connection.scalar(text(f"select count(*) from {table}")))


def _time_ms(site: Site, query: str) -> float:
    started = time.perf_counter()
    with read_only_query(site.engine, query, site.plant.timezone) as cursor:
        cursor.fetchall()
    return 1000 * (time.perf_counter() - started)
