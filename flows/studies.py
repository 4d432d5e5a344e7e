"""The flows that answer an engineer's question. They send nothing and leave the champion alone."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from prefect import flow
from pydantic import Field

from flows.forms import AsOf, UnitName
from flows.run import running
from flows.summary import Summary
from plant.errors import InputError
from plant.shifts import plant_time
from plant.sources.options import ReadOptions
from tasks import steps
from tasks.planning import CAVEAT, read_plan


@flow(name="backtest")
def backtest(
    start: Annotated[datetime, Field(description="Fit on what was known before this time; predict from it on.")],
    retrain_every: Annotated[str, Field(description="Days or hours between refits, as 7d or 36h, or never.")] = "7d",
    unit: UnitName = None,
) -> Summary:
    """Replay history through the production code, and store the predictions as replay."""
    from tasks import training_steps
    from tasks.backtesting import parse_cadence

    with running("backtest", operational=False) as run:
        cut, cadence = plant_time(start, run.site.plant.zone), parse_cadence(retrain_every)
        for each in run.site.units(unit):
            if replay := run.attempt(
                "backtest", each.name, partial(training_steps.backtest, run.site, each, cut, cadence)
            ):
                run.summary.notes += [replay.verdict, *replay.notes]
                run.summary.tables |= replay.tables
    return run.summary


@flow(name="what-if")
def what_if(
    unit: Annotated[str, Field(description="The furnace's or converter's name in the plant file.")],
    settings: Annotated[
        str, Field(description="NAME=VALUE pairs, separated by semicolons: grade=X70; lime_kg=8000")
    ] = "",
    file: Annotated[
        str,
        Field(description="The name of a CSV or Excel file in the service's plans folder."),
    ] = "",
    as_of: AsOf = None,
) -> Summary:
    """Predict a furnace setting, a planned heat or a planned campaign."""
    with running("what-if", as_of, operational=False) as run:
        chosen, folder = run.site.plant.unit(unit), run.site.settings.home / "plans"
        if Path(file).name != file:
            raise InputError(f"Give only the name of a file in {folder}.")
        pairs = [pair for pair in settings.split(";") if pair.strip()]
        plans = read_plan(chosen, pairs, folder / file if file else None, ReadOptions())
        run.summary.tables = run.attempt("what-if", unit, partial(steps.what_if, run.site, chosen, plans)) or {}
        run.summary.notes.append(CAVEAT)
    return run.summary
