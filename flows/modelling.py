"""The flows that score and retrain."""

from functools import partial
from typing import Annotated

from pydantic import Field

from db.engine import exclusive
from flows.forms import AsOf, UnitName
from flows.run import Run, operational_flow, running
from flows.summary import Summary
from flows.workers import fitting_runner
from tasks import steps


@operational_flow("score")
def score(as_of: AsOf = None, unit: UnitName = None) -> Summary:
    """Pull new rows from the plant's tables, and predict every hour and heat that has no prediction."""
    with running("score", as_of) as run:
        pull_units(run, unit, deep=False)
        score_units(run, unit)
    return run.summary


@operational_flow("retrain")
def retrain(
    as_of: AsOf = None,
    unit: UnitName = None,
    search: Annotated[bool, Field(description="Choose regimes, features and parameters anew.")] = False,
) -> Summary:
    """Check the data, refit and validate each unit's model, derive its windows, and decide on promotion."""
    with running("retrain", as_of) as run:
        pull_units(run, unit, deep=False)
        retrain_units(run, unit, search=search)
    return run.summary


def pull_units(run: Run, only: str | None, *, deep: bool) -> None:
    for unit in run.site.units(only):
        if unit.table and run.site.is_present:
            run.attempt("pull", unit.name, partial(steps.pull, run.site, unit, deep=deep))


def score_units(run: Run, only: str | None) -> None:
    for unit in run.site.units(only):
        run.attempt("score", unit.name, partial(steps.score, run.site, unit))


def retrain_units(run: Run, only: str | None, *, search: bool) -> None:
    """Units are fitted side by side. A second retrain waits, then finds nothing left to do."""
    # Imported here, so that the hourly run does not pay for it.
    from tasks import training_steps
    from tasks.fitting import FitRequest

    site = run.site
    with exclusive(site.engine, "retrain"), fitting_runner(site.settings) as runner:
        # Planning and storing import libraries too, so neither may overlap the fitting threads.
        plans = [
            run.attempt("retrain", unit.name, partial(training_steps.plan, site, unit, search=search), final=False)
            for unit in site.units(only)
        ]
        orders = [plan for plan in plans if isinstance(plan, FitRequest)]
        futures = [runner.submit(training_steps.fit, {"request": order}) for order in orders]
        results = [
            run.attempt("retrain", order.kind.unit.name, future.result, final=False)
            for order, future in zip(orders, futures, strict=True)
        ]
        for order, result in zip(orders, results, strict=True):
            if result:
                run.attempt("retrain", order.kind.unit.name, partial(training_steps.store, site, order, result))
