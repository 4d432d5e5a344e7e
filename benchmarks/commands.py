"""Whole commands as users run them, on the simulated plant at the papers' sizes and at ten times those."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from benchmarks import queries
from benchmarks.installation import TUYERE, Cost, Tables, free_port, installation, measure, progress
from benchmarks.simulated import Exports, write_plant_file
from plant import clock

HOUR = timedelta(hours=1)
REPEATS = 3
# The larger plant taps 3,000 heats a month.
HEATS_PER_DAY = {1: 28, 10: 100}
QUICK_COMMANDS = {
    "--help": ["--help"],
    "status": ["status"],
    "sql": ["sql", "select * from tuyere.operating_windows"],
    "what-if, furnace": ["what-if", "BF1", "coal_injection_t_h=42"],
    "what-if, heat": ["what-if", "BOF1", "grade=L485M", "lime_kg=9000"],
    "run shift-report": ["run", "shift-report"],
    "run monthly-report": ["run", "monthly-report"],
}
NEW_COMMANDS = {
    "advise": ["advise", "BOF1", "grade=L485M", "hot_metal_si_pct=0.5"],
    "compare": ["compare", "BOF1", "--by", "shift"],
}
"""Version 0.1 lacks these."""


def time_commands(scale: int, earlier: Path | None, *, with_sql: bool) -> Tables:
    """The median of each command's runs, beside those of an `earlier` version's command if one is given.

    The larger plant's predictions are then stretched to ten years, for SQL.
    """
    now = clock.now()
    exports = Exports.simulate(now, scale, HEATS_PER_DAY[scale])
    medians, tables = {}, {}
    for version, command in [("now", TUYERE), *([("earlier", str(earlier))] if earlier else [])]:
        with installation(command) as home:
            write_plant_file(home, command)
            costs = pd.DataFrame(
                [{"command": name, **asdict(cost)} for name, cost in _use(command, home, exports, now)]
            )
            medians[version] = costs.groupby("command", sort=False).median()
            if command == TUYERE:
                pdfs = [(path.name, path.stat().st_size / 1e6) for path in sorted(home.glob("reports/*.pdf"))]
                tables[f"PDFs, {scale}×"] = pd.DataFrame(pdfs, columns=["file", "mb"])
                tables |= queries.time_examples() if with_sql else {}
    costs = medians["now"].join(medians["earlier"].add_prefix("earlier_")) if earlier else medians["now"]
    return {f"Commands, {scale}× the papers' sizes": costs.reset_index(), **tables}


def _use(command: str, home: Path, exports: Exports, now: datetime) -> Iterator[tuple[str, Cost]]:
    """A first day and night of a plant, then hour by hour up to the present."""

    def timed(name: str, *arguments: object) -> tuple[str, Cost]:
        progress(name)
        return name, measure(command, *arguments)

    def load(hours_ago: int, span: timedelta | None) -> None:
        until = now - hours_ago * HOUR
        for unit in exports.rows:
            measure(command, "import", unit, exports.write(home, unit, span and until - span, until))

    load(24 + 2 * REPEATS, None)
    with _prefect_server(command):
        yield timed("run retrain, with a search", "run", "retrain")
        load(2 * REPEATS, 24 * HOUR)
        measure(command, "run", "score")
        yield timed("run retrain, nightly", "run", "retrain")
        for hours_ago in reversed(range(REPEATS, 2 * REPEATS)):
            load(hours_ago, 2 * HOUR)
            yield timed("run score", "run", "score")
    for hours_ago in reversed(range(REPEATS)):
        load(hours_ago, 2 * HOUR)
        yield timed("run score, no service", "run", "score")
    with _prefect_server(command):
        yield timed("run monthly-report, with the papers' protocols", "run", "monthly-report")
        recent = f"{now - 14 * 24 * HOUR:%Y-%m-%d}"
        trial = {"trial": ["trial", "BOF1", "--from", recent, "--to", f"{now:%Y-%m-%d}", "--changes", "lime_kg"]}
        heat = {"heat": ["heat", "BOF1", exports.rows["BOF1"]["heat_id"].iloc[-20]]}
        for name, arguments in (QUICK_COMMANDS | (NEW_COMMANDS | trial | heat if command == TUYERE else {})).items():
            yield from (timed(name, *arguments) for _ in range(REPEATS))


@contextmanager
def _prefect_server(command: str) -> Iterator[None]:
    """The service without its schedules, whose runs would do the work that is being timed."""
    environment = {**os.environ, "TUYERE_UI_PORT": str(free_port()), "TUYERE_PAGE_PORT": str(free_port())}
    with subprocess.Popen([command, "serve", "--ui-only"], env=environment, stdout=subprocess.PIPE) as server:
        if not (server.stdout and server.stdout.readline()):
            raise RuntimeError("The Prefect server did not start.")
        try:
            yield
        finally:
            server.terminate()
