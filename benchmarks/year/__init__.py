"""A simulated year through the flows, on their own schedules, with the clock moved by hand."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pandas as pd
from aiosmtpd.controller import Controller
lazy from prefect.server.schemas.schedules import CronSchedule

from benchmarks.installation import Tables, free_port, installation, progress
from benchmarks.year import tally
from benchmarks.year.works import PLANT, START, Inbox, Works, is_down, outages
from plant import clock
from plant.config import Plant
from service import session
from tasks.serving import serving_model
from tasks.site import open_site
from tasks.units import kind_of
lazy from flows.modelling import retrain, score
lazy from flows.nightly import catch_up, nightly
lazy from flows.reporting import monthly_report, shift_report
lazy from flows.run import FlowFailed
lazy from flows.schedules import deployments


def drive(days: int) -> Tables:
    real_now, inbox, port = clock.now, Inbox(), free_port()
    smtp = Controller(inbox, hostname="127.0.0.1", port=port, ready_timeout=60)
    with installation() as home:
        (home / "plant.toml").write_text(PLANT, encoding="utf-8")
        os.environ.update(TUYERE_SMTP_HOST="127.0.0.1", TUYERE_SMTP_PORT=str(port), TUYERE_SMTP_SECURITY="none")
        smtp.start()
        try:
            with session.prefect_session(session.site().settings, "flows.schedules"):
                return _live_until(START + timedelta(days=days), inbox)
        finally:
            clock.now = real_now
            smtp.stop()


def _set_clock(moment: datetime) -> None:
    clock.now = lambda: moment


def _live_until(end: datetime, inbox: Inbox) -> Tables:
    _set_clock(START)
    site = open_site()
    works = Works(site.engine, end)
    works.advance(START)
    retrain()
    first_models = {unit.name: serving_model(site, kind_of(unit))[1] for unit in site.units()}
    sizes, runs, failures = [tally.sizes_mb(site)], Counter[str](), Counter[str]()
    for moment, flow, parameters in sorted(_prompts(site.plant, end), key=lambda prompt: prompt[0]):
        _set_clock(moment)
        if not is_down("feed", moment):
            works.advance(moment)
        runs[flow.name] += 1
        try:
            flow(**parameters)
        except FlowFailed as failure:
            failures[flow.name] += 1
            progress(f"{moment:%Y-%m-%d %H:%M} {flow.name}: {failure}")
        if flow.name == "nightly":
            progress(f"the night of {moment:%Y-%m-%d}")
        if flow.name == "monthly-report":
            sizes.append(tally.sizes_mb(open_site()))
    site = open_site()
    return {
        "Flow runs": pd.DataFrame([{"flow": name, "runs": runs[name], "failed": failures[name]} for name in runs]),
        "Reports": tally.reports(site, inbox),
        "Alerts": tally.alerts(inbox),
        "Decisions on models": tally.decisions(site),
        "RMSE beside a model that was never retrained": tally.accuracy(site, first_models),
        "Growth, MB": pd.DataFrame([*sizes, tally.sizes_mb(site)]),
    }


def _prompts(plant: Plant, end: datetime) -> Iterator[tuple[datetime, Any, dict[str, Any]]]:
    """What Prefect's scheduler would start, and when. Of the hourly runs, only the score before a report is kept."""
    flows = {flow.name: flow for flow in (shift_report, nightly, monthly_report)}
    before_report = timedelta(minutes=plant.schedules.shift_report_delay_min - plant.schedules.score_minute)
    for deployment in deployments(plant):
        for entry in deployment.schedules if deployment.name in flows else []:
            for fired in asyncio.run(CronSchedule(**entry.schedule.model_dump()).get_dates(start=START, end=end)):
                moment = datetime.fromtimestamp(fired.timestamp(), UTC)
                if not is_down("service", moment):
                    yield moment, flows[deployment.name], entry.parameters
                    if deployment.name == shift_report.name:
                        yield moment - before_report, score, {}
    # `tuyere serve` launches these two when it starts.
    for _, back_at in outages("service"):
        yield from ((back_at, flow, {}) for flow in (score, catch_up) if back_at < end)
