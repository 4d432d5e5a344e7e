"""The backtest. It emails no report or warning, and leaves the champion alone."""

from datetime import datetime
from functools import partial
from typing import Annotated

from pydantic import Field

from flows.forms import AnyUnit
from flows.run import running, watched_flow
from flows.summary import Summary
from plant.shifts import plant_time
lazy from tasks import training_steps
lazy from tasks.backtesting import parse_cadence


@watched_flow("backtest", operational=False)
def backtest(
    start: Annotated[datetime, Field(description="Fit on what was known before this time; predict from it on.")],
    retrain_every: Annotated[str, Field(description="Days or hours between refits, as 7d or 36h, or never.")] = "7d",
    unit: AnyUnit = None,
) -> Summary:
    """How good would the predictions have been? Replays history from a time on, and compares with a naive guess."""
    with running("backtest", operational=False) as run:
        cut, cadence = plant_time(start, run.site.plant.zone), parse_cadence(retrain_every)
        for each in run.site.units(unit):
            replay = partial(training_steps.backtest, run.site, each, cut, cadence)
            if answer := run.attempt("backtest", each.name, replay):
                run.summary.add(answer)
    return run.summary
