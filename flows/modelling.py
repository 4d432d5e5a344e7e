"""The flows that score and retrain."""

from functools import partial
from typing import Annotated

from pydantic import Field

from db.engine import exclusive
from flows.forms import AnyUnit, AsOf
from flows.run import Run, running, watched_flow
from flows.summary import Summary
from tasks import steps
from tasks.units import kind_of
lazy from flows.workers import fit_all
lazy from tasks import training_steps
lazy from tasks.checking import Blocked
lazy from tasks.fitting import FitRequest
lazy from tasks.training import Unchanged


@watched_flow("score")
def score(unit: AnyUnit = None, as_of: AsOf = None) -> Summary:
    """The hourly run: pull new rows, predict them, email a furnace's warning, and say how each unit stands."""
    with running("score", as_of) as run:
        pull_units(run, unit, deep=False)
        score_units(run, unit)
        run.send_email()
        for each in run.site.units(unit):
            with run.site.engine.connect() as connection:
                run.summary.add(kind_of(each).state(connection, run.site), each.name)
    return run.summary


@watched_flow("retrain")
def retrain(
    unit: AnyUnit = None,
    search: Annotated[bool, Field(description="Choose regimes, features and parameters anew.")] = False,
    as_of: AsOf = None,
) -> Summary:
    """Refit each unit's present recipe on the latest data. The new model serves if it passes its checks."""
    with running("retrain", as_of) as run:
        pull_units(run, unit, deep=False)
        retrain_units(run, unit, search=search)
        run.send_email()
    return run.summary


def pull_units(run: Run, only: str | None, *, deep: bool) -> None:
    """Reads the new rows of each unit that has a table."""
    for unit in run.site.units(only):
        pull = partial(steps.pull, run.site, unit, deep=deep)
        if unit.table and run.site.is_present and (pulled := run.attempt("pull", unit.name, pull)):
            run.summary.notes.append(f"{unit.name}: {pulled}")


def score_units(run: Run, only: str | None) -> None:
    """Predicts what has no prediction."""
    for unit in run.site.units(only):
        scored = run.attempt("score", unit.name, partial(steps.score, run.site, unit))
        if scored and (scored.added or scored.fault):
            run.summary.notes.append(f"{unit.name}: {scored.sentence}")


def retrain_units(run: Run, only: str | None, *, search: bool) -> None:
    """Fits the units side by side. A second retrain waits, then finds nothing left to do."""
    site, requests = run.site, []
    with exclusive(site.engine, "retrain"):
        # Planning and storing import libraries too, so neither may overlap the fitting threads.
        for unit in site.units(only):
            plan = partial(training_steps.plan, site, unit, search=search)
            match run.attempt("retrain", unit.name, plan, final=False):
                case FitRequest() as request:
                    requests.append(request)
                case Unchanged() | Blocked() as outcome:
                    run.succeed("retrain", unit.name)
                    run.summary.verdicts.append(f"{unit.name}: {outcome.sentence}")
        for request, future in zip(requests, fit_all(run, requests), strict=True):
            name = request.kind.unit.name
            result = run.attempt("retrain", name, future.result, final=False)
            if result and (
                stored := run.attempt("retrain", name, partial(training_steps.store, site, request, result))
            ):
                run.summary.verdicts.append(f"{name}: {stored.sentence}")
