"""The whole `tuyere import` command beside pandas.read_csv and to_sql, on simulated minute data."""

import sys
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from benchmarks.installation import TUYERE, Tables, installation, measure
from plant.settings import read_settings
from service.postgres import database_url
from simulator.furnace import simulate_furnace

SIGNALS = 27
START = datetime(2015, 1, 1, tzinfo=UTC)
PANDAS = """
import sys, pandas, sqlalchemy
engine = sqlalchemy.create_engine(sys.argv[2].replace("postgresql:", "postgresql+psycopg:"))
pandas.read_csv(sys.argv[1], parse_dates=["time"]).to_sql("plain", engine, index=False, chunksize=10_000)
"""


def compare(rows: int) -> Tables:
    """Returns the time and memory of both imports, into one Postgres that is started beforehand."""
    with installation() as home:
        export = _write_export(home, rows)
        commands = {
            "tuyere import": [TUYERE, "import", "BF1", export],
            "pandas read_csv + to_sql": [sys.executable, "-c", PANDAS, export, database_url(read_settings())],
        }
        costs = [{"method": method, **asdict(measure(*command))} for method, command in commands.items()]
    return {f"Import of {rows:,} rows": pd.DataFrame(costs)}


def _write_export(home: Path, rows: int) -> Path:
    """The simulated furnace, made up to a historian's width with thermocouples of noise, and its plant file."""
    readings = simulate_furnace(START, START + timedelta(minutes=rows - 1), step_min=1)
    random = np.random.default_rng(0)
    extra = {f"stave_{n}": random.normal(90, 8, rows).round(2) for n in range(SIGNALS - readings.shape[1])}
    table = readings.assign(**extra).tz_localize(None).reset_index().astype({"time": "datetime64[s]"})
    arrow_csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), home / "minutes.csv")
    own = "".join(f'{name} = "{name}"\n' for name in table.columns)
    (home / "plant.toml").write_text(f'name = "Simulated"\ntimezone = "UTC"\n[furnaces.BF1.signals]\n{own}')
    return home / "minutes.csv"
