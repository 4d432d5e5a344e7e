"""A whole works under the real service: its night on this machine, on a Dask cluster, and with only two of its units.

Each unit's recipe is searched for once. Every night then begins from a copy of that database, a day later.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any
from uuid import UUID

import pandas as pd
import psycopg
from joblib import cpu_count
from sqlalchemy import text

from benchmarks.installation import TUYERE, Tables, installation, progress
from benchmarks.stopping import carrying_on, stop_request
from benchmarks.works import run_history
from benchmarks.works.meter import metered
from benchmarks.works.plant import Feed, Size, plant_file, store_history
from benchmarks.works.serving import Home
from db.engine import open_database
from db.operations import record_report
from plant.settings import Settings
from service.cluster import find_cluster, private_url
from tasks.timetable import FINISHED_BY, NIGHT, note_night_done

DASK_WORKERS = 2
HOURS_HELD_BACK = 26
"""A day's rows come before the night, an hour's during it, and an hour's after it."""
FIRST_FIT = """select from tuyere_prefect.task_run t join tuyere_prefect.flow_run r on r.id = t.flow_run_id
               where r.name = 'night' and t.name like 'fit %'"""
RESULTS = {
    "recipes and fitted states": "select id as model_id, recipe::text, state::text, data_hash from models",
    # A skops file names its arrays by their addresses in memory.
    "boosters": "select * from estimators where format <> 'skops'",
    **{name: f"select * from {name}" for name in ("model_metrics", "shap_summaries")},
    "windows": "select model_id, regime, signal, low, high, effect, effect_low, effect_high, text from windows",
}


def prove(size: Size, *, monthly: bool) -> Tables:
    """Returns the tables of all the parts that ended."""
    with installation() as folder:
        url = private_url(Settings(home=folder))
        proof = _Proof(size, Home(folder, url, stop_request()), int(find_cluster(folder).pid_lines[0]))
        with carrying_on("The works"):
            proof.search()
            with carrying_on("The night of two units"), proof.copy("pair", ["BF1", "BOF1"]) as home, home.serving():
                proof.night(home, "night, two units")
            with carrying_on("The night on Dask"), proof.copy("dask", size.units) as home, home.serving(DASK_WORKERS):
                proof.night(home, "night, on Dask")
            with proof.copy("local", size.units) as home:
                proof.day(home, monthly=monthly)
    return proof.tables()


@dataclass
class _Proof:
    size: Size
    server: Home
    """Only its cluster is used. It holds the databases of the other homes."""
    postgres_pid: int
    feed: Feed = field(init=False)
    costs: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    results: dict[str, dict[str, set[tuple[str, str]]]] = field(default_factory=dict)
    """By night and kind of result, each row's unit and text."""
    more: Tables = field(default_factory=dict)

    @contextmanager
    def copy(self, name: str, units: list[str], template: str = "searched") -> Iterator[Home]:
        """Yields a new home with a copy of a database. In a copy of the searched one, nothing is due."""
        self.server.wait_for(lambda: not self.server.stopping.is_set())
        progress(f"making the home {name!r}")
        with psycopg.connect(self.server.url, autocommit=True) as session:
            session.execute(f"create database {name} template {template}")
        url = self.server.url.replace("/postgres?", f"/{name}?")
        home = Home(self.server.folder / name, url, self.server.stopping)
        home.folder.mkdir()
        (home.folder / "plant.toml").write_text(plant_file(units), encoding="utf-8")
        site = home.site()
        note_night_done(site)
        with site.engine.begin() as connection:
            for kind, finished_by in FINISHED_BY.items():
                connection.execute(text("delete from issued_reports where kind = :kind"), {"kind": kind})
                record_report(connection, kind, finished_by(site.plant, site.now).end, "", "", site.now)
        try:
            yield home
        finally:
            open_database(home.url).dispose()

    @contextmanager
    def measuring(self, part: str, home: Home) -> Iterator[None]:
        progress(part)
        with metered(self.postgres_pid) as usage:
            yield
        self.costs.append({"part": part, "units": len(home.site().units()), **asdict(usage)})
        progress(f"{part}: {usage.cpu_s:.0f} CPU s, {usage.peak_mb:.0f} MB")

    def search(self) -> None:
        """Stores the history, and gives each unit its first model by a command."""
        with self.copy("searched", self.size.units, template="template0") as home:
            self.feed = store_history(home.site(), self.size, HOURS_HELD_BACK)
            with self.measuring("first search, no service", home), home.running(TUYERE, "run", "retrain") as command:
                home.wait_for(lambda: command.poll() == 0)
            self.feed.deliver(home.site(), HOURS_HELD_BACK, 2)
            self.more["Stored"] = home.select(
                """select (select count(*) from furnace_hours) as hours, (select count(*) from heat_details) as heats,
                          (pg_database_size(current_database()) / 1e6)::int as mb"""
            )

    def night(self, home: Home, part: str) -> None:
        """The nightly run, with an hourly one that starts when the first fit does."""
        self._forget(home, f"step_outcomes where step = '{NIGHT}'")
        with self.measuring(part, home):
            home.launch("nightly", "night", only_if_due=True)
            home.wait_for(lambda: len(home.select(FIRST_FIT)) or home.has_ended("night"))
            self.feed.deliver(home.site(), 2, 1)
            hourly = self._run(home, part, "score")
            night = home.finished("night")
        self.runs[-1]["before the night's end"] = hourly["end_time"] < night["end_time"]
        self._record(part, night)
        query = """select unit, (to_jsonb(t) - 'model_id')::text from ({}) t join champions using (model_id)
                   where model_id in (select id from models where search_model_id is not null)"""
        self.results[part] = {
            name: set(home.select(query.format(rows)).itertuples(index=False)) for name, rows in RESULTS.items()
        }

    def day(self, home: Home, *, monthly: bool) -> None:
        """The night on this machine and one run of each other scheduled flow, and then what Prefect kept of them."""
        with home.serving():
            self.night(home, "night, on this machine")
            self.feed.deliver(home.site(), 1, 0)
            self._run(home, "idle service", "score")
            self._run(home, "idle service", "catch-up")
            for kind in ("shift", "monthly") if monthly else ("shift",):
                self._forget(home, f"issued_reports where kind = '{kind}'")
                with carrying_on(f"The {kind} report"), self.measuring(f"{kind} report", home):
                    self._run(home, "idle service", f"{kind}-report", only_if_due=True)
        progress("measuring Prefect's tables")
        query = """select distinct on (f.name) f.name, r.id from tuyere_prefect.flow_run r
                   join tuyere_prefect.flow f on f.id = flow_id where end_time is not null order by 1, end_time desc"""
        latest: dict[str, UUID] = dict(home.select(query).to_numpy())
        self.more["Prefect's tables: kB a run, and the steady size"] = run_history.steady_size(home, latest)
        self.more["Files in the home"] = run_history.files(home)
        self.more["Prefect's rows, before and after the clean-up of runs dated back"] = run_history.cleaned_up(home)

    def tables(self) -> Tables:
        """Returns what has been measured so far."""
        local, dask = (self.results.get(f"night, on {where}", {}) for where in ("this machine", "Dask"))
        same = [
            (name, len({unit for unit, _ in local[name]}), len(local[name]), len(local[name] ^ dask[name]))
            for name in (RESULTS if local and dask else ())
        ]
        return {
            f"Time and memory of all processes together; cores: {cpu_count()}": pd.DataFrame(self.costs),
            "Flow runs; the delay is from the request to the flow's start": pd.DataFrame(self.runs),
            "The night's models, here and on Dask": pd.DataFrame(
                same, columns=["result", "units", "rows", "differing"]
            ),
            **self.more,
        }

    def _run(self, home: Home, part: str, flow: str, **parameters: Any) -> pd.Series[Any]:
        home.launch(flow, name := f"{flow}, {part}", **parameters)
        self._record(part, run := home.finished(name))
        return run

    def _record(self, part: str, run: pd.Series[Any]) -> None:
        self.runs.append({"during": part, **run[["flow", "state", "delay_s", "duration_s"]]})
        progress(f"{run['flow']} {run['state'].lower()} in {run['duration_s']:.0f} s. {run['message'] or ''}")

    def _forget(self, home: Home, rows: str) -> None:
        """Makes a job due again."""
        with home.site().engine.begin() as connection:
            connection.execute(text(f"delete from {rows}"))
