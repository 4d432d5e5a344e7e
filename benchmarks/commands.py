"""Whole commands as users run them, on the simulated plant at the papers' sizes and at ten times those."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from benchmarks import page, queries
from benchmarks.installation import TUYERE, Tables, free_port, installation, measure, progress
from benchmarks.simulated import Exports, write_plant_file
from plant import clock

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
REPEATS = 3
# The larger plant taps 3,000 heats a month.
HEATS_PER_DAY = {1: 28, 10: 100}
QUICK_COMMANDS = {
    "--help": ["--help"],
    "status": ["status"],
    "models": ["models"],
    "sql": ["sql", "select * from tuyere.operating_windows"],
    "what-if, furnace": ["what-if", "BF1", "coal_injection_t_h=40"],
    "what-if, heat": ["what-if", "BOF1", "grade=L485M", "lime_kg=9000"],
    "run shift-report": ["run", "shift-report"],
    "run monthly-report": ["run", "monthly-report"],
}
# The UI starts a question's flow in a new process too.
QUESTION_FLOW = """
import json, sys
from service import session
with session.prefect_session(session.site().settings, "flows.questions"):
    getattr(sys.modules["flows.questions"], sys.argv[1])(unit="BOF1", **json.loads(sys.argv[2]))
"""

type Timing = dict[str, object]


@dataclass
class Side:
    """One version's installation. The two take turns, so that a busy minute of the machine slows both."""

    version: str
    command: str
    home: Path
    environment: dict[str, str]
    client: page.Client = field(default_factory=lambda: page.Client(free_port(), f"benchmark:{secrets.token_hex()}"))

    def timed(self, name: str, *arguments: object, program: str | None = None) -> Timing:
        progress(f"{self.version}: {name}")
        cost = measure(program or self.command, *arguments, environment=self.environment)
        return {"version": self.version, "command": name, **asdict(cost)}

    @contextmanager
    def serving(self) -> Iterator[None]:
        """The service without its schedules, whose runs would do the work that is being timed."""
        ports = {"TUYERE_UI_PORT": str(free_port()), "TUYERE_PAGE_PORT": str(self.client.port)}
        environment = self.environment | ports | {"TUYERE_PAGE_AUTH": self.client.login}
        with subprocess.Popen([self.command, "serve", "--ui-only"], env=environment, stdout=subprocess.PIPE) as server:
            if not (server.stdout and server.stdout.readline()):
                raise RuntimeError("The Prefect server did not start.")
            try:
                yield
            finally:
                server.terminate()


def time_commands(scale: int, earlier: Path | None) -> Tables:
    """Returns each command's median, beside an `earlier` version's if it is given, and the page's and views' times."""
    now = clock.now()
    exports, sides = Exports.simulate(now, scale, HEATS_PER_DAY[scale]), []
    with ExitStack() as stack:
        # Today's version comes last, and so is the one that this process sees.
        for version, command in [*([("earlier", str(earlier))] if earlier else []), ("now", TUYERE)]:
            home = stack.enter_context(installation(command))
            write_plant_file(home, command)
            sides.append(Side(version, command, home, dict(os.environ)))
        turns = zip_longest(*(_use(side, exports, now) for side in sides))
        timings, side = [timing for turn in turns for timing in turn if timing], sides[-1]
        with side.serving():
            timings += _ask(side, exports, now)
            requests = page.time_requests(side.client, exports.rows["BOF1"]["heat_id"].tolist())
        timings += _administer(side, now)
        costs = pd.DataFrame(timings).pivot_table(index="command", columns="version", aggfunc="median", sort=False)
        pdfs = [(path.name, path.stat().st_size / 1e6) for path in sorted(side.home.glob("reports/*.pdf"))]
        return {
            f"Commands, {scale}× the papers' sizes": costs.reset_index(),
            "PDFs": pd.DataFrame(pdfs, columns=["file", "mb"]),
            "The plant page, seconds": requests,
            **(queries.time_examples() if scale > 1 else {}),
        }


def _use(side: Side, exports: Exports, now: datetime) -> Iterator[Timing]:
    """What both versions can do: a first day and night of a plant, then hour by hour up to the present."""

    def load(name: str, hours_ago: int, span: timedelta | None) -> list[Timing]:
        until = now - hours_ago * HOUR
        files = {unit: exports.write(side.home, unit, span and until - span, until) for unit in exports.rows}
        return [side.timed(f"import {unit}, {name}", "import", unit, file) for unit, file in files.items()]

    yield from load("all history", 25 + REPEATS, None)
    yield side.timed("init", "init", "--print", *side.home.glob("*.csv"))
    with side.serving():
        yield side.timed("run retrain, with a search", "run", "retrain")
        load("a day", 1 + REPEATS, DAY)
        yield side.timed("run score, a day", "run", "score")
        yield side.timed("run retrain, nightly", "run", "retrain")
        for hours_ago in range(REPEATS, 0, -1):
            yield from load("two hours", hours_ago, 2 * HOUR)
            yield side.timed("run score", "run", "score")
        yield side.timed("run monthly-report, with the papers' protocols", "run", "monthly-report")
        for name, arguments in QUICK_COMMANDS.items():
            yield from (side.timed(name, *arguments) for _ in range(REPEATS))
    load("two hours", 0, 2 * HOUR)
    yield side.timed("run score, no service", "run", "score")


def _ask(side: Side, exports: Exports, now: datetime) -> Iterator[Timing]:
    """The questions that version 0.1 lacks, as commands and as flows."""
    heats, start = exports.rows["BOF1"], f"{now - 14 * DAY:%Y-%m-%d}"
    plan, heat, campaign = "grade=L485M hot_metal_si_pct=0.5", str(heats["heat_id"].iloc[-20]), side.home / "plans.csv"
    heats[["grade", "hot_metal_si_pct", "hot_metal_p_pct"]].tail(1000).to_csv(campaign, index=False)
    questions: dict[str, tuple[list[str], dict[str, object]]] = {
        "advise": ([plan], {"settings": plan}),
        "heat": ([heat], {"heat_id": heat}),
        "trial": (["--from", start, "--changes", "lime_kg"], {"start": start, "changes": ["lime_kg"]}),
        "compare": (["--by", "shift"], {"by": "shift"}),
    }
    for name, (arguments, form) in questions.items():
        yield side.timed(name, name, "BOF1", *arguments)
        yield side.timed(f"{name}, as a flow", "-c", QUESTION_FLOW, name, json.dumps(form), program=sys.executable)
    form = {"settings": plan}
    yield side.timed("what-if, as a flow", "-c", QUESTION_FLOW, "what_if", json.dumps(form), program=sys.executable)
    for name in ("what-if", "advise"):
        yield side.timed(f"{name}, 1,000 heats", name, "BOF1", campaign)
    yield side.timed("run nightly", "run", "nightly")
    yield side.timed("run catch-up", "run", "catch-up")


def _administer(side: Side, now: datetime) -> Iterator[Timing]:
    yield side.timed("backtest, a week", "backtest", "--from", f"{now - 7 * DAY:%Y-%m-%d}", "--retrain-every", "never")
    yield side.timed("backup", "backup", side.home / "backup.dump")
    with installation() as home:
        write_plant_file(home)
        restored = Side(side.version, side.command, home, dict(os.environ))
        yield restored.timed("restore", "restore", side.home / "backup.dump")
        yield restored.timed("imports", "imports")
        yield restored.timed("undo-import", "undo-import", "BOF1")
