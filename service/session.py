"""Readies what a command needs: the plant, its database and, for a flow, a Prefect server."""

import importlib
import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

lazy from prefect.events.worker import EventsWorker
lazy from prefect.logging.handlers import APILogWorker

from plant.errors import ServiceError
from plant.settings import Settings, read_settings
from service.postgres import configured_url, database_url
from service.system import file_lock, make_home
lazy from service import children
lazy from service.prefect_server import answers, client_environment, start_server
lazy from tasks.site import Site, open_site

STOP_PATIENCE_S = 60


def connected_settings(given: Settings | None = None) -> Settings:
    """Returns the settings with the database's URL, which it also leaves where flows and children look for it."""
    settings = given or read_settings()
    make_home(settings.home)
    os.environ.update(TUYERE_HOME=str(settings.home), TUYERE_DATABASE_URL=database_url(settings))
    return read_settings()


def site(as_of: str | None = None) -> Site:
    """Returns the site as of a time or now, with its private database started if need be."""
    # A mistake in the plant file is reported before anything is started.
    read_settings().plant()
    return open_site(as_of, connected_settings())


class RunningService(NamedTuple):
    pid: int
    api_url: str


def running_service(settings: Settings) -> RunningService | None:
    """Returns this home's `tuyere serve`, or None if it does not run."""
    with suppress(FileNotFoundError):
        try:
            with file_lock(settings.home / "serve.lock", wait=False):
                pass
        except BlockingIOError:
            return RunningService(*json.loads((settings.home / "serve.json").read_text()))
    return None


def stop_service(home: Path) -> bool:
    """Ends the home's `tuyere serve`, and returns whether it was running."""
    settings = Settings(home=home)
    if not (service := running_service(settings)):
        return False
    os.kill(service.pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_PATIENCE_S
    while running_service(settings):
        if time.monotonic() > deadline:
            raise ServiceError(f"The service, process {service.pid}, did not stop within {STOP_PATIENCE_S} s.")
        time.sleep(0.1)
    return True


@contextmanager
def prefect_session(settings: Settings, module: str) -> Iterator[None]:
    """Points Prefect at the service's server, or at one that lasts for this block, and imports the flows' module."""

    def connect(api_url: str) -> None:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        # The command prints its own progress and errors; Prefect's go to the UI.
        os.environ.update(client_environment(settings, api_url), PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
        importlib.import_module(module)

    service = running_service(settings)
    shared_url = settings.prefect_url or (service and service.api_url)
    if shared_url and answers(shared_url):
        connect(shared_url)
        yield
        return
    server = start_server(settings, configured_url(settings), with_ui=False, meanwhile=connect)
    try:
        yield
    finally:
        _flush_prefect()
        children.end(server.process, patience_s=2)


def _flush_prefect() -> None:
    """Logs and task states travel in the background, and their server is about to stop."""
    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=5)
