"""A small simulated works with a home and a database, driven through plain functions or the real command."""

import csv
import email
import email.policy
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import psycopg
from aiosmtpd.controller import Controller

from plant import clock
from plant.settings import Settings
from simulator.plant_file import PLANT_FILE
from tasks.simulated import advance
from tasks.site import open_site

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
TUYERE = Path(sys.executable).with_name("tuyere")
# The works' clock starts at NOW with the test session, and runs on from there.
NOW = datetime(2026, 3, 12, 10, 20, tzinfo=UTC)
BEHIND = datetime.now(UTC) - NOW
SET_BACK = {"PYTHONPATH": str(Path(__file__).with_name("clock")), "CLOCK_BEHIND_S": str(BEHIND.total_seconds())}
# The first models are three days old, so that tests can move forward and still stay in the past.
TRAINED_AT = NOW.replace(minute=5) - 3 * DAY
START = TRAINED_AT.replace(minute=0) - 30 * DAY
PLANT = f"""{PLANT_FILE}
[email]
sender = "tuyere@example.com"
administrators = ["admin@example.com"]
recipients = [{{ address = "control@example.com", reports = ["shift", "warning"] }}]
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, patience_s=180):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


@dataclass
class Works:
    home: Path
    url: str | None
    environment: dict = field(default_factory=dict)

    def __post_init__(self):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "plant.toml").write_text(PLANT)

    def edit_plant(self, old, new):
        text = (self.home / "plant.toml").read_text()
        assert old in text
        (self.home / "plant.toml").write_text(text.replace(old, new, 1))

    def settings(self):
        options = {name.removeprefix("TUYERE_").lower(): value for name, value in self.environment.items()}
        return Settings(home=self.home, database_url=self.url, **options)

    def site(self, now=None, as_of=None):
        now = now or datetime.now(UTC) - BEHIND
        with patch.object(clock, "now", lambda: now):
            return open_site(as_of, self.settings())

    def advance(self, now=None):
        site = self.site(now)
        advance(site, START, site.now)
        return site

    def rows(self, query, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def value(self, query, *parameters):
        [(value,)] = self.rows(query, *parameters)
        return value

    def champions(self):
        return dict(self.rows("select unit, model_id from tuyere.models where is_champion"))

    def start(self, *arguments, **options):
        environment = {
            **os.environ,
            **SET_BACK,
            "TUYERE_HOME": str(self.home),
            "TUYERE_DATABASE_URL": self.url or "",
            **self.environment,
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.home, **options}
        return subprocess.Popen([TUYERE, *map(str, arguments)], env=environment, text=True, **options)

    def run(self, *arguments, exits=0):
        process = self.start(*arguments)
        out, errors = process.communicate(timeout=400)
        assert process.returncode == exits, out + errors
        assert "Traceback" not in errors
        return errors + out if exits else out

    def sql(self, query):
        return list(csv.reader(self.run("sql", query).splitlines()))


class Mailbox:
    """A real SMTP server on loopback that keeps what it accepts."""

    def __init__(self, **options):
        self.port, self.options, self.messages, self.refused = free_port(), options, [], {}
        self.before_accepting = None
        self.controller = None

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30, **self.options)
        self.controller.start()
        return self

    def stop(self):
        if self.controller:
            self.controller.stop()
            self.controller = None

    def environment(self, security="none"):
        return {"TUYERE_SMTP_HOST": "127.0.0.1", "TUYERE_SMTP_PORT": str(self.port), "TUYERE_SMTP_SECURITY": security}

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return self.refused[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.before_accepting and self.before_accepting():
            return "451 interrupted"
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
