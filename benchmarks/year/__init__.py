"""A simulated year through the flows, on their own schedules, with the clock moved by hand.

It begins with a backup of version 0.1, and nobody helps the service along the way.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import inf, nan
from subprocess import DEVNULL, run
from typing import Any

import pandas as pd
from aiosmtpd.controller import Controller
lazy from prefect.server.schemas.schedules import CronSchedule

from benchmarks.installation import TUYERE, Tables, free_port, installation, progress
from benchmarks.stopping import carrying_on, stop_request
from benchmarks.year import accuracy, mail, rows
from benchmarks.year.calendar import START, Calendar
from benchmarks.year.works import Inbox, Works, plant_file
from plant import clock
from plant.config import Plant
from service import session
from tasks.health import check_health
from tasks.serving import serving_model
from tasks.site import Site, open_site
from tasks.units import kind_of
lazy from flows.modelling import score
lazy from flows.nightly import catch_up, nightly
lazy from flows.reporting import monthly_report, shift_report
lazy from flows.schedules import deployments

type Prompt = tuple[datetime, Any, dict[str, Any]]
"""When a flow starts, the flow, and its parameters."""

HOURLY_EVERY_H, HOURLY_IN_OUTAGE_EVERY_H = 173, 7
TALLIES_TAKE_S = 45


@dataclass
class FlowRun:
    flow: str
    failed: bool = False
    left_out: bool = False
    cpu_s: float = nan


def drive(days: int, minutes: float | None) -> Tables:
    """Returns the tallies of a run of so many days, or of the days before it was told to stop.

    To end within `minutes`, it leaves out ordinary nights whenever it is behind time, and counts them.
    """
    deadline = time.monotonic() + 60 * minutes - TALLIES_TAKE_S if minutes else inf
    real_now, inbox, port = clock.now, Inbox(Calendar(days)), free_port()
    smtp = Controller(inbox, hostname="127.0.0.1", port=port, ready_timeout=60)
    with installation() as home:
        shutil.copy(rows.FIXTURE / "plant.toml", home)
        run([TUYERE, "restore", rows.FIXTURE / "backup.dump"], check=True, stdout=DEVNULL)
        os.environ.update(TUYERE_SMTP_HOST="127.0.0.1", TUYERE_SMTP_PORT=str(port), TUYERE_SMTP_SECURITY="none")
        smtp.start()
        try:
            clock.now = lambda: START
            site = session.site()
            with session.prefect_session(site.settings, "flows.schedules"):
                return _live(site, Works(site.engine, inbox.calendar), inbox, deadline)
        finally:
            clock.now = real_now
            smtp.stop()


def _live(site: Site, works: Works, inbox: Inbox, deadline: float) -> Tables:
    calendar, stopping, runs = works.calendar, stop_request(), list[FlowRun]()
    first_models = {unit.name: serving_model(site, kind_of(unit))[1] for unit in site.units()}
    sizes = [rows.sizes_mb(site)]

    def start(moment: datetime, flow: Any, parameters: dict[str, Any]) -> None:
        clock.now = lambda: moment
        runs.append(this := FlowRun(flow.name, failed=True))
        with carrying_on(f"{flow.name} at {moment:%Y-%m-%d %H:%M}"):
            works.advance(moment)
            site.settings.plant_file.write_text(plant_file(calendar, moment), encoding="utf-8")
            began = time.process_time()
            flow(**parameters)
            this.failed, this.cpu_s = False, time.process_time() - began
            if flow.name == "monthly-report":
                sizes.append(rows.sizes_mb(open_site()))
        if flow is shift_report:
            failed, left_out = sum(each.failed for each in runs), sum(each.left_out for each in runs)
            progress(f"day {(moment - START).days + 1}, {moment:%F}: {failed} runs failed, {left_out} nights left out")

    site.settings.plant_file.write_text(plant_file(calendar, START), encoding="utf-8")
    began_at = time.monotonic()
    for moment, flow, parameters in sorted(_prompts(site.settings.plant(), calendar), key=lambda prompt: prompt[0]):
        is_behind = (time.monotonic() - began_at) / (deadline - began_at) > (moment - START) / (calendar.end - START)
        if flow is nightly and is_behind and not calendar.is_eventful(moment):
            runs.append(FlowRun(flow.name, left_out=True))
        else:
            start(moment, flow, parameters)
        if stopping.is_set():
            # As after any stop, the next start of the service finishes what was cut short.
            for at_start in (score, catch_up):
                start(moment, at_start, {})
            break
    site = open_site()
    by_flow = pd.DataFrame(runs).groupby("flow", as_index=False)
    tallies = {
        f"Flow runs up to {site.now:%F}": lambda: by_flow.agg(
            due=("flow", "size"), left_out=("left_out", "sum"), failed=("failed", "sum"), mean_cpu_s=("cpu_s", "mean")
        ),
        "Stored rows against the simulator's": lambda: rows.against_truth(site, works),
        "Rows of version 0.1 at the end": lambda: rows.of_the_fixture(site),
        "Rows that lack something, or disobey the edited plant file": lambda: rows.wanting(site, works),
        "Heats by their advice": lambda: rows.select(site, rows.ADVICE),
        "The trial": lambda: rows.select(site, rows.TRIAL),
        "Reports": lambda: mail.reports(site, inbox),
        "Warnings": lambda: mail.warnings(site, inbox),
        "Alerts to the administrators": lambda: mail.alerts(site, inbox),
        "Decisions on models (kept means that a retrain was blocked)": lambda: rows.select(site, rows.DECISIONS),
        "RMSE around the change of level": lambda: accuracy.by_period(site, first_models, calendar),
        "Problems in `tuyere status`": lambda: pd.DataFrame({"problem": check_health(site).problems or ["none"]}),
        "Growth, MB": lambda: pd.DataFrame([*sizes, rows.sizes_mb(site)]),
    }
    tables = {}
    for title, tally in tallies.items():
        with carrying_on(title):
            tables[title] = tally()
    return tables


def _prompts(plant: Plant, calendar: Calendar) -> Iterator[Prompt]:
    """What would be started, and when. Most hourly runs are left out, since reports and nights score too."""
    flows, scheduled = {flow.name: flow for flow in (shift_report, nightly, monthly_report)}, list[Prompt]()
    for deployment in deployments(plant):
        for entry in deployment.schedules if deployment.name in flows else []:
            cron = CronSchedule(**entry.schedule.model_dump())
            for fired in asyncio.run(cron.get_dates(start=START, end=calendar.end)):
                moment = datetime.fromtimestamp(fired.timestamp(), UTC)
                scheduled.append((moment, flows[deployment.name], entry.parameters))
    first_hourly = START.replace(minute=plant.schedules.score_minute) + timedelta(hours=1)
    for hour in range(24 * calendar.days - 1):
        moment = first_hourly + timedelta(hours=hour)
        is_feed_down = calendar.is_down("feed", moment) or calendar.is_down("link", moment)
        if hour % (HOURLY_IN_OUTAGE_EVERY_H if is_feed_down else HOURLY_EVERY_H) == 0:
            scheduled.append((moment, score, {}))
    yield from (prompt for prompt in scheduled if not calendar.is_down("service", prompt[0]))
    # `tuyere serve` launches these two when it starts.
    for started_at in (START, *(end for _, end in calendar.outages("service")), calendar.end):
        yield from ((started_at, flow, {}) for flow in (score, catch_up))
