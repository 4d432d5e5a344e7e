"""The whole `tuyere import` command beside pandas.read_csv and to_sql, on simulated minute data."""

import os
import shutil
import sys
import sysconfig
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import PIPE, run
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cli.postgres import database_url, find_cluster
from plant.settings import Settings
from simulator.furnace import simulate_furnace

SIGNALS = 27
START = datetime(2015, 1, 1, tzinfo=UTC)
TUYERE = str(Path(sysconfig.get_path("scripts")) / "tuyere")
PANDAS = """
import sys, pandas, sqlalchemy
engine = sqlalchemy.create_engine(sys.argv[2].replace("postgresql:", "postgresql+psycopg:"))
pandas.read_csv(sys.argv[1], parse_dates=["time"]).to_sql("plain", engine, index=False, chunksize=10_000)
"""
# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def compare(rows: int) -> pd.DataFrame:
    """A row a method. Both write to the same Postgres, started beforehand; CPU and memory are the client's."""
    with TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        export = _write_export(home, rows)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TUYERE_")}
        environment["TUYERE_HOME"] = str(home)
        try:
            url = database_url(Settings(home=home, database_url=None))
            commands = {
                "tuyere import": [TUYERE, "import", "BF1", str(export)],
                "pandas read_csv + to_sql": [sys.executable, "-c", PANDAS, str(export), url],
            }
            results = [(method, rows, *_measure(command, environment)) for method, command in commands.items()]
        finally:
            run([TUYERE, "stop"], env=environment, check=True, stdout=PIPE)
            if cluster := find_cluster(home):  # root's cluster lives outside the home
                shutil.rmtree(cluster.folder)
    return pd.DataFrame(results, columns=["method", "rows", "wall_s", "cpu_s", "peak_mb"])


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


def _measure(command: list[str], environment: dict[str, str]) -> tuple[float, float, float]:
    started = time.perf_counter()
    meter = run([sys.executable, "-c", METER, *command], env=environment, check=True, stdout=PIPE, text=True)
    cpu_s, peak_mb = map(float, meter.stdout.split())
    return time.perf_counter() - started, cpu_s, peak_mb
