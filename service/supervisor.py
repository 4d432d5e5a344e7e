"""The supervisor behind `tuyere serve`: it keeps Postgres, the Prefect server, the schedules and the page running."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from db import outbox
from db.engine import open_database
from plant import clock
from plant.config import Plant
from plant.errors import ServiceError
from plant.settings import Settings
from service import children
from service.alerts import Trouble
from service.cluster import stop_if_set_up_otherwise
from service.postgres import configured_url
from service.prefect_server import answers, client_environment, rotate_log, start_server
from service.session import connected_settings
from service.system import file_lock, listening, login, make_home, write_private
from tasks.mail import deliver
from tasks.site import Site, bare_site, log, open_site
from tasks.watchdog import report_stall

CHECK_EVERY_S = 5
WATCH_EVERY = timedelta(minutes=1)

type Role = Literal["server", "schedules", "page"]


@dataclass
class Service:
    settings: Settings
    """As the user gave them, so that a private database is known to be ours to restart."""
    plant: Plant | None
    """The last plant file that loaded. A service without schedules need have none."""
    with_schedules: bool
    api_url: str = ""
    processes: dict[Role, subprocess.Popen[bytes]] = field(default_factory=dict)
    started_at: datetime = field(default_factory=clock.now)
    watched_at: datetime | None = None
    trouble: Trouble | None = None
    page_fault: ServiceError | None = None

    def revive(self) -> None:
        """Starts whatever is not running."""
        rotate_log(self.settings.home)
        if self.settings.database_url is None:
            stop_if_set_up_otherwise(self.settings)
        url = configured_url(connected_settings(self.settings))
        open_database(url).connect().close()
        if self.settings.prefect_url and self.with_schedules:
            self.api_url = self.settings.prefect_url
            if "schedules" not in self.processes and not answers(self.api_url):
                raise ServiceError(f"No Prefect server answers at {self.api_url} (TUYERE_PREFECT_URL).")
        elif not self._runs("server"):
            started = start_server(self.settings, url, with_ui=True)
            self.api_url, self.processes["server"] = started.api_url, started.process
        if self.plant is None:
            return
        if bare_site().plant != self.plant or not self.watched_at or clock.now() - self.watched_at > WATCH_EVERY:
            self._watch(open_site())
        if self.with_schedules and not self._runs("schedules"):
            self._end("schedules")
            environment = client_environment(self.settings, self.api_url)
            self.processes["schedules"] = children.spawn(["schedules"], environment, self.settings.home, None)
        if not self._runs("page"):
            self._start_page()

    def _start_page(self) -> None:
        """A port that is taken costs the page, but must not stop the forecasts. Each check tries again."""
        self._end("page")
        settings = self.settings
        try:
            with listening(settings.page_host, settings.page_port, "TUYERE_PAGE_PORT") as listener:
                environment, port = {"TUYERE_PAGE_AUTH": login(settings, "page")}, listener.fileno()
                self.processes["page"] = children.spawn(["page", str(port)], environment, settings.home, None, [port])
        except ServiceError as cause:
            if self.page_fault is None:
                log.error("The plant page is not served. %s", cause)
            self.page_fault = cause
        else:
            self.page_fault = None

    def _watch(self, site: Site) -> None:
        """Restarts schedules that have stalled, and sends the email that has no flow to send it."""
        self.plant, self.watched_at = site.plant, site.now
        if not self.with_schedules:
            return
        if report_stall(site, self.started_at):
            log.info("Restarting the schedules")
            self._end("schedules")
        with site.engine.connect() as connection:
            has_untried = outbox.has_untried(connection)
        if has_untried:
            deliver(site)

    def note_trouble(self, cause: str) -> None:
        """Logs why the service cannot run, and tells the administrators if that lasts."""
        if self.trouble is None:
            self.trouble = Trouble(clock.now())
            log.error("%s", cause)
        if self.plant:
            self.trouble.alert(cause, self.settings, self.plant, clock.now())

    def stop(self) -> None:
        """Ends the children, the Prefect server last."""
        self._end("schedules")
        self._end("page")
        self._end("server")

    def _runs(self, role: Role) -> bool:
        return role in self.processes and self.processes[role].poll() is None

    def _end(self, role: Role) -> None:
        if process := self.processes.pop(role, None):
            children.end(process, patience_s=10)


def supervise(
    settings: Settings, *, with_schedules: bool = True, each_check: Callable[[], object] | None = None
) -> None:
    """Runs until SIGTERM or SIGINT."""
    service = Service(
        settings, settings.plant() if with_schedules or settings.plant_file.exists() else None, with_schedules
    )
    make_home(settings.home)
    stopping = threading.Event()
    with ExitStack() as stack:
        _claim_home(settings, stack)
        stack.callback(service.stop)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            del os.environ[name]
        if settings.smtp_host:
            settings.mail_marker.touch()
        elif with_schedules:
            settings.mail_marker.unlink(missing_ok=True)
        service.revive()
        write_private(settings.home / "serve.json", json.dumps([os.getpid(), service.api_url]))
        ui_login = "TUYERE_UI_AUTH" if settings.ui_auth else settings.home / "ui-login"
        page_login = "TUYERE_PAGE_AUTH" if settings.page_auth else settings.home / "page-login"
        print(f"The UI is at {service.api_url.removesuffix('/api')}; its login is in {ui_login}", flush=True)
        if "page" in service.processes:
            print(f"The plant page is at {settings.page_address}; its login is in {page_login}", flush=True)
        while not stopping.wait(CHECK_EVERY_S):
            try:
                service.revive()
                if each_check:
                    each_check()
            except Exception as cause:
                service.note_trouble(str(cause) or repr(cause))
            else:
                service.trouble = None


def _claim_home(settings: Settings, stack: ExitStack) -> None:
    # Other commands take the lock for an instant, to see whether the service runs.
    for _ in range(10):
        with suppress(BlockingIOError):
            stack.enter_context(file_lock(settings.home / "serve.lock", wait=False))
            write_private(settings.home / "serve.json", json.dumps([os.getpid(), ""]))
            return
        time.sleep(0.05)
    raise ServiceError(f"The service for {settings.home} is running already. `tuyere stop` ends it.")
