"""The flows that answer an engineer's question. They change nothing."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from prefect import Flow
from pydantic import Field

from flows.forms import AsOf, OneUnit
from flows.run import running, watched_flow
from flows.summary import Summary
from plant.errors import InputError
from plant.sources.options import ReadOptions
from tasks import steps
from tasks.planning import CAVEAT, read_plan


@watched_flow("what-if", operational=False)
def what_if(
    unit: OneUnit,
    settings: Annotated[str, Field(description="NAME=VALUE pairs: grade=X70; lime_kg=8000")] = "",
    file: Annotated[str, Field(description="The name of a CSV or Excel file in the service's plans folder.")] = "",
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
        run.summary.verdicts.append(CAVEAT)
    return run.summary


FLOWS: list[Flow[..., Any]] = [what_if]
