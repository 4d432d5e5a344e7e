"""`tuyere demo`: the whole job on a simulated plant, in a home and database of its own."""

import os
import shlex
from datetime import datetime, timedelta
from typing import Annotated

import typer

lazy from cli.output import show_progress
lazy from cli.running import call
lazy from flows.modelling import retrain, score
lazy from flows.reporting import monthly_report, shift_report
lazy from plant import clock
lazy from plant.errors import ServiceError
lazy from plant.settings import Settings, read_settings
lazy from service import session
lazy from service.supervisor import supervise
lazy from service.system import make_home
lazy from simulator.plant_file import PLANT_FILE
lazy from tasks.simulated import advance
lazy from tasks.site import log, open_site

HISTORY = timedelta(days=210)
# The first model is trained this far back, so that the last shift had a model and windows in force.
TRAINED_BEFORE = timedelta(hours=20)
# It reaches into the last finished month, whatever the day is today.
TRIAL_BEGAN, TRIAL_ENDED = timedelta(days=62), timedelta(days=22)
TRIAL = """
[[converters.BOF1.trials]]
name = "Less lime on L450M"
start = {start:%Y-%m-%d}
end = {end:%Y-%m-%d}
grades = ["L450M"]
changes = ["lime_kg"]
"""
RECIPIENTS = """
[email]
administrators = ["administrator@example.com"]
recipients = [{ address = "control-room@example.com", reports = ["shift", "monthly", "warning"] }]
"""


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Then keep serving, as the simulated plant advances.")] = False,
    mail_catcher: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Hand the demo's emails to this test server, not to files.")
    ] = None,
) -> None:
    """Simulate a plant, train, score, and render both reports."""
    settings = _enter_demo_home(mail_catcher)
    if session.running_service(settings):
        raise ServiceError("The demo is being served already. `tuyere stop` ends it.")
    start_file = settings.home / "simulated-from"
    if not start_file.exists():
        start_file.write_text((clock.now() - HISTORY).replace(minute=0, second=0, microsecond=0).isoformat())
    start = datetime.fromisoformat(start_file.read_text())
    site = session.site()
    show_progress()
    log.info("Simulating %s, in %s", site.plant.name, settings.home)
    advance(site, start, site.now - TRAINED_BEFORE, crews=True)
    with session.prefect_session(site.settings, "flows.nightly"):
        call(retrain)
        advance(site, start, clock.now(), crews=True)
        call(score)
        for flow in (shift_report, monthly_report):
            call(flow, send=True)
    print(f"The data is simulated. To explore it: export TUYERE_HOME={shlex.quote(str(settings.home))}")
    if serve:
        advanced_to = clock.now()

        def keep_advancing() -> None:
            nonlocal advanced_to
            if clock.now() - advanced_to > timedelta(minutes=1):
                advanced_to = clock.now()
                advance(open_site(), start, advanced_to, crews=True)

        supervise(settings, each_check=keep_advancing)


def _enter_demo_home(mail_catcher: str | None) -> Settings:
    """Drops every setting that leads to a real plant's database, source or mail server."""
    own = read_settings()
    for name in list(os.environ):
        if name.upper().startswith("TUYERE_") and not name.upper().startswith(("TUYERE_UI_", "TUYERE_PAGE_")):
            del os.environ[name]
    os.environ["TUYERE_HOME"] = str(own.demo_home)
    if mail_catcher:
        host, _, port = mail_catcher.partition(":")
        os.environ.update(TUYERE_SMTP_HOST=host, TUYERE_SMTP_PORT=port or "25", TUYERE_SMTP_SECURITY="none")
    settings = read_settings()
    make_home(own.home)
    make_home(settings.home)
    if not settings.plant_file.exists():
        trial = TRIAL.format(start=clock.now() - TRIAL_BEGAN, end=clock.now() - TRIAL_ENDED)
        settings.plant_file.write_text(PLANT_FILE + trial + RECIPIENTS, encoding="utf-8")
    return settings
