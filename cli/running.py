"""The commands that run flows: `run` and `backtest`."""

import sys
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer
lazy from prefect import tags

from cli.options import AsOf, OnlyUnit
lazy from cli.output import print_table, show_progress
lazy from flows import studies
lazy from flows.run import TAG, FlowFailed
lazy from flows.summary import Summary
lazy from plant.errors import InputError
lazy from plant.shifts import plant_time
lazy from service import session
lazy from templates.cells import frame_rows


class FlowName(StrEnum):
    retrain = "retrain"
    score = "score"
    shift_report = "shift-report"
    monthly_report = "monthly-report"
    nightly = "nightly"
    catch_up = "catch-up"


MODULES = {
    FlowName.retrain: "flows.modelling",
    FlowName.score: "flows.modelling",
    FlowName.shift_report: "flows.reporting",
    FlowName.monthly_report: "flows.reporting",
    FlowName.nightly: "flows.nightly",
    FlowName.catch_up: "flows.nightly",
}


def run(
    flow: Annotated[FlowName, typer.Argument(show_default=False)],
    as_of: AsOf = None,
    unit: OnlyUnit = None,
    search: Annotated[bool, typer.Option("--search", help="retrain: choose the recipe anew.")] = False,
    day: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="shift-report: the day it began.")] = None,
    shift: Annotated[str | None, typer.Option(help="shift-report: the shift's name.")] = None,
    month: Annotated[str | None, typer.Option(help="monthly-report: the month, as 2025-11.")] = None,
    send: Annotated[bool, typer.Option("--send", help="Reports: email the recipients, once a period.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="Reports: email the recipients again.")] = False,
    send_to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Reports: email this one address.")] = None,
) -> None:
    """Run a flow now. A report covers the period named, or the last one finished, and is emailed only if you ask."""
    site = session.site(as_of)
    site.units(unit)
    period = {
        "as_of": None if site.is_present else site.as_of,
        "day": day and day.date(),
        "shift": shift,
        "month": month,
    }
    options = {**period, "unit": unit, "search": search, "send": send, "resend": resend, "send_to": send_to}
    given = {name: value for name, value in options.items() if value}
    with session.prefect_session(site.settings, MODULES[flow]):
        chosen = getattr(sys.modules[MODULES[flow]], flow.name)
        for name in given.keys() - chosen.parameters.properties.keys():
            raise InputError(f"{flow} takes no --{name.replace('_', '-')}.")
        call(chosen, **given)


def backtest(
    start: Annotated[str, typer.Option("--from", help="Fit on what was known before this time; predict from it on.")],
    retrain_every: Annotated[str, typer.Option(help="Time between refits, as 7d or 36h, or never.")] = "7d",
    unit: OnlyUnit = None,
) -> None:
    """Replay history through the production code, and store the predictions as replay."""
    site = session.site()
    cut = plant_time(start, site.plant.zone)
    with session.prefect_session(site.settings, "flows.studies"):
        call(studies.backtest, start=cut, retrain_every=retrain_every, unit=unit)


def call(flow: Callable[..., Summary], **parameters: Any) -> None:
    """Runs a flow and prints its summary, also when some of its units failed."""
    show_progress()
    try:
        with tags(TAG):
            summary = flow(**parameters)
    except FlowFailed as failure:
        _print(failure.summary)
        failure.shell = " ".join(filter(None, dict.fromkeys(failure.summary.shell_advice)))
        raise
    _print(summary, *summary.shell_advice)


def _print(summary: Summary, *advice: str) -> None:
    for verdict in summary.verdicts:
        print(verdict)
    for title, table in summary.tables.items():
        print_table(title, *frame_rows(table))
    for line in filter(None, dict.fromkeys([*summary.notes, *advice, *summary.reports])):
        print(line)
