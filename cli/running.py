"""The commands that run flows: `run` and `backtest`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.options import AsOf, OnlyUnit

if TYPE_CHECKING:
    from flows.summary import Summary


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
    resend: Annotated[bool, typer.Option("--resend", help="Reports: email a period again.")] = False,
) -> None:
    """Run a flow now. A report covers the last period finished by --as-of."""
    from plant.errors import InputError
    from service import session

    site = session.site(as_of)
    site.units(unit)
    options = {"as_of": None if site.is_present else site.as_of, "unit": unit, "search": search, "resend": resend}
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
    from plant.shifts import plant_time
    from service import session

    site = session.site()
    cut = plant_time(start, site.plant.zone)
    with session.prefect_session(site.settings, "flows.studies"):
        from flows import studies

        call(studies.backtest, start=cut, retrain_every=retrain_every, unit=unit)


def call(flow: Callable[..., "Summary"], **parameters: Any) -> None:
    """Runs a flow and prints its summary, also when some of its units failed."""
    from cli.output import show_progress
    from flows.run import FlowFailed

    show_progress()
    try:
        _print(flow(**parameters))
    except FlowFailed as failure:
        _print(failure.summary)
        raise


def _print(summary: "Summary") -> None:
    from cli.output import frame_rows, print_table

    for note in summary.notes:
        print(note)
    for title, table in summary.tables.items():
        print_table(title, *frame_rows(table))
    for path in summary.paths:
        print(path)
