"""Readies what a command needs: the plant, its database and, for a flow, a Prefect server."""

import importlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from plant.settings import Settings, read_settings
from service.postgres import database_url
from service.system import file_lock, make_home

if TYPE_CHECKING:
    from tasks.site import Site


def connected_settings() -> Settings:
    """Starts the private database if need be, and leaves its URL where flows and child processes look for it."""
    settings = read_settings()
    make_home(settings.home)
    os.environ.update(TUYERE_HOME=str(settings.home), TUYERE_DATABASE_URL=database_url(settings))
    return read_settings()


def site(as_of: str | None = None) -> "Site":
    from tasks.site import open_site

    # A mistake in the plant file is reported before anything is started.
    read_settings().plant()
    return open_site(as_of, connected_settings())


def running_service(settings: Settings) -> tuple[int, str] | None:
    """The process number and API URL of this home's `tuyere serve`, if it runs."""
    try:
        with file_lock(settings.home / "serve.lock", wait=False):
            return None
    except BlockingIOError:
        try:
            pid, api_url = json.loads((settings.home / "serve.json").read_text())
        except FileNotFoundError:
            return None
        return pid, api_url
    except FileNotFoundError:
        return None


@contextmanager
def prefect_session(settings: Settings, module: str) -> Iterator[None]:
    """Points Prefect at the service's server, or at one that lasts for this block, and imports the flows' module."""
    from service import children
    from service.prefect_server import answers, client_environment, start_server

    def connect(api_url: str) -> None:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        # The command prints its own progress and errors; Prefect's go to the UI.
        os.environ.update(client_environment(settings, api_url), PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
        importlib.import_module(module)

    service = running_service(settings)
    shared_url = settings.prefect_url or (service and service[1])
    if shared_url and answers(shared_url):
        connect(shared_url)
        yield
        return
    server = start_server(settings, database_url(settings), with_ui=False, meanwhile=connect)
    try:
        yield
    finally:
        _flush_prefect()
        children.end(server.process, patience_s=2)


def _flush_prefect() -> None:
    """Logs and task states travel in the background, and their server is about to stop."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=5)
