"""A home under the real `tuyere` command, whose runs are launched as the UI launches them."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

from benchmarks.installation import TUYERE, free_port
from db.engine import open_database
from db.frames import read_frame
from plant.settings import Settings
from service.system import login
from tasks.site import Site, open_site

PATIENCE_S = 3600
RUNS = """select r.id, f.name as flow, r.state_type::text as state,
                 extract(epoch from r.start_time - r.expected_start_time)::float8 as delay_s,
                 extract(epoch from r.end_time - r.start_time)::float8 as duration_s, r.end_time, s.message
          from tuyere_prefect.flow_run r join tuyere_prefect.flow f on f.id = r.flow_id
          left join tuyere_prefect.flow_run_state s on s.id = r.state_id where r.name = :name"""


@dataclass
class Home:
    folder: Path
    url: str
    stopping: threading.Event
    ui_port: int = field(default_factory=free_port)
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def site(self) -> Site:
        """Returns the site as of now."""
        return open_site(settings=Settings(home=self.folder, database_url=self.url))

    def select(self, query: str, **parameters: Any) -> pd.DataFrame:
        """Returns a query's rows."""
        with open_database(self.url).connect() as connection:
            return read_frame(connection, query, **parameters)

    def wait_for(self, condition: Callable[[], object], patience_s: int = PATIENCE_S) -> None:
        """Returns once the condition holds. Raises if a process fails or the benchmark is told to stop."""
        for _ in range(2 * patience_s):
            if failed := [process.args for process in self.processes if process.poll()]:
                raise RuntimeError(f"{failed} failed:\n{(self.folder / 'output.log').read_text()[-3000:]}")
            if condition():
                return
            if self.stopping.wait(0.5):
                raise InterruptedError("The benchmark was told to stop.")
        raise TimeoutError(f"Waited in vain for {patience_s} s.")

    @contextmanager
    def running(self, *command: str, **settings: str) -> Iterator[subprocess.Popen[bytes]]:
        """Yields a process that has this home's settings, and ends with the block."""
        own = {"home": self.folder, "database_url": self.url, "ui_port": self.ui_port, "page_port": free_port()}
        environment = os.environ | {f"TUYERE_{name.upper()}": str(value) for name, value in (own | settings).items()}
        with (
            (self.folder / "output.log").open("ab") as log,
            subprocess.Popen(command, env=environment, cwd=self.folder, stdout=log, stderr=log) as process,
        ):
            self.processes.append(process)
            try:
                yield process
            finally:
                self.processes.remove(process)
                process.terminate()

    @contextmanager
    def serving(self, dask_workers: int = 0) -> Iterator[None]:
        """Keeps `tuyere serve` running, with a Dask cluster if asked. The block begins when it has nothing to do."""
        with ExitStack() as stack:
            scheduler = f"tcp://127.0.0.1:{(port := free_port())}" if dask_workers else ""
            loopback = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
            worker = ("worker", scheduler, "--nthreads=1", "--no-nanny", f"--local-directory={self.folder}")
            for role in [("scheduler", f"--port={port}"), *[worker] * dask_workers] if dask_workers else []:
                stack.enter_context(self.running(sys.executable, "-m", "dask", *role, *loopback))
            stack.enter_context(self.running(TUYERE, "serve", dask_scheduler=scheduler))
            self.wait_for(lambda: self.runs("at-start")["end_time"].count() == 2, patience_s=600)
            yield

    def launch(self, flow: str, name: str, **parameters: Any) -> None:
        """Asks the service for a run of this name."""
        user, _, password = login(Settings(home=self.folder), "ui").partition(":")
        address = f"http://127.0.0.1:{self.ui_port}/api/deployments"
        with httpx.Client(base_url=address, auth=(user, password), timeout=120, trust_env=False) as api:
            deployment = api.get(f"/name/{flow}/{flow}").raise_for_status().json()["id"]
            api.post(f"/{deployment}/create_flow_run", json={"name": name, "parameters": parameters}).raise_for_status()

    def runs(self, name: str) -> pd.DataFrame:
        """Returns the runs of this name, as Prefect recorded them."""
        return self.select(RUNS, name=name)

    def has_ended(self, name: str) -> bool:
        """Returns whether the run of this name has ended, well or badly."""
        return bool(self.runs(name)["end_time"].count())

    def finished(self, name: str) -> pd.Series[Any]:
        """Waits for the run of this name, and returns its record."""
        self.wait_for(lambda: self.has_ended(name))
        return self.runs(name).iloc[0]
