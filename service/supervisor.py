"""The supervisor behind `tuyere serve`: it keeps Postgres, the Prefect server and the schedules running."""

import json
import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime

import psycopg
from sqlalchemy.exc import DBAPIError

from db.engine import open_database
from db.outbox import Message
from plant import clock
from plant.config import Plant
from plant.errors import ServiceError, TuyereError
from plant.settings import Settings
from reports.email import compose, smtp_session
from service import children
from service.postgres import database_url
from service.prefect_server import answers, client_environment, start_server
from service.session import connected_settings
from service.system import file_lock, make_home, write_private
from tasks.site import Site
from tasks.watchdog import report_stall

CHECK_EVERY_S = 2
ALERT_AFTER_S = 300
log = logging.getLogger("tuyere")


@dataclass
class Service:
    settings: Settings
    """As the user gave them, so that a private database is known to be ours to restart."""
    plant: Plant
    """The last plant file that loaded."""
    api_url: str = ""
    server: subprocess.Popen[bytes] | None = None
    runner: subprocess.Popen[bytes] | None = None
    started_at: datetime = field(default_factory=clock.now)
    trouble_since: float | None = None
    alerted: set[str] = field(default_factory=set)

    def revive(self, *, with_schedules: bool) -> None:
        """Starts whatever is not running, and applies changed schedules."""
        url = database_url(self.settings)
        engine = open_database(url)
        engine.connect().close()
        if self.settings.prefect_url and with_schedules:
            self.api_url = self.settings.prefect_url
            if self.runner is None and not answers(self.api_url):
                raise ServiceError(f"No Prefect server answers at {self.api_url} (TUYERE_PREFECT_URL).")
        elif self.server is None or self.server.poll() is not None:
            started = start_server(self.settings, url, with_ui=True)
            self.api_url, self.server = started.api_url, started.process
        if not with_schedules:
            return
        earlier, self.plant = self.plant, self.settings.plant()
        rescheduled = any(
            getattr(earlier, key) != getattr(self.plant, key) for key in ("schedules", "shifts", "timezone")
        )
        now = clock.now()
        stalled = report_stall(Site(self.settings, self.plant, engine, now, now), self.started_at)
        if self.runner is None or self.runner.poll() is not None or rescheduled or stalled:
            if self.runner:
                log.info("Restarting the schedules")
                children.end(self.runner, patience_s=10)
            environment = client_environment(self.settings, self.api_url)
            self.runner = children.spawn(["schedules"], environment, self.settings.home, None)

    def note_trouble(self, cause: str) -> None:
        """With the database or the plant file broken no flow can raise an alert, so this one goes out directly."""
        if self.trouble_since is None:
            self.trouble_since = time.monotonic()
            log.error("%s", cause)
        if time.monotonic() - self.trouble_since < ALERT_AFTER_S or not self.settings.smtp_host:
            return
        message = Message("service", "alert", clock.now(), "The service cannot run", f"{cause}\n")
        for address in set(self.plant.email.administrators) - self.alerted:
            with suppress(OSError), smtp_session(self.settings) as session:
                session.send_message(compose(message, self.plant, address))
                self.alerted.add(address)

    def stop(self) -> None:
        for child in (self.runner, self.server):
            if child:
                children.end(child, patience_s=10)


def supervise(
    settings: Settings, *, with_schedules: bool = True, each_check: Callable[[], object] | None = None
) -> None:
    """Runs until SIGTERM or SIGINT."""
    service = Service(settings, settings.plant() if with_schedules else Plant(name="", timezone="UTC"))
    make_home(settings.home)
    stopping = threading.Event()
    with ExitStack() as stack:
        _claim_home(settings, stack)
        stack.callback(service.stop)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        connected_settings()
        service.revive(with_schedules=with_schedules)
        write_private(settings.home / "serve.json", json.dumps([os.getpid(), service.api_url]))
        login = "TUYERE_UI_AUTH" if settings.ui_auth else settings.home / "ui-login"
        print(
            f"The UI is at {service.api_url.removesuffix('/api')}; its login is in {login}",
            flush=True,
        )
        while not stopping.wait(CHECK_EVERY_S):
            try:
                service.revive(with_schedules=with_schedules)
                if each_check:
                    each_check()
            except (TuyereError, DBAPIError, psycopg.Error) as cause:
                service.note_trouble(str(cause))
            else:
                service.trouble_since, service.alerted = None, set()


def _claim_home(settings: Settings, stack: ExitStack) -> None:
    # Other commands take the lock for an instant, to see whether the service runs.
    for _ in range(10):
        with suppress(BlockingIOError):
            stack.enter_context(file_lock(settings.home / "serve.lock", wait=False))
            write_private(settings.home / "serve.json", json.dumps([os.getpid(), ""]))
            return
        time.sleep(0.05)
    raise ServiceError(f"The service for {settings.home} is running already. `tuyere stop` ends it.")
