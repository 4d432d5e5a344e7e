"""The flows that answer an engineer's question, as the commands of the same names do. They change nothing."""

from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from prefect import Flow
from pydantic import Field

from flows.forms import AsOf, OneConverter, OneUnit, choice
from flows.run import running, watched_flow
from flows.summary import Summary
from plant.config import Converter, Furnace
from plant.errors import InputError
from tasks import comparisons, heat_record, planning, trials
from tasks.answers import Answer
from tasks.plans import parse_plans
from tasks.site import Site

Grade = Annotated[str | None, choice("grades", "For a converter.")]
PlanFile = Annotated[str, Field(description="Or the name of a CSV or Excel file in the service's plans folder.")]
End = Annotated[date | None, Field(description="The day after the last one. Empty means up to now.")]
TO_TRY = (
    "NAME=VALUE pairs, such as lime_kg=8000 end_temp_c=1640, or coal_injection_t_h=40 for a furnace. "
    "A sign is a change (lime_kg=+500), and heat=A204711 starts from a past heat."
)
KNOWN = "What is known of the heat, as NAME=VALUE pairs, such as hot_metal_si_pct=0.6. The rest is taken as usual."


@watched_flow("what-if", operational=False)
def what_if(
    unit: OneUnit,
    grade: Grade = None,
    settings: Annotated[str, Field(description=TO_TRY)] = "",
    file: PlanFile = "",
    as_of: AsOf = None,
) -> Summary:
    """What would happen? Predicts a furnace setting, a planned heat or a planned campaign."""
    return _plan("what-if", unit, grade, settings, file, as_of)


@watched_flow("advise", operational=False)
def advise(
    unit: OneConverter,
    grade: Grade = None,
    settings: Annotated[str, Field(description=KNOWN)] = "",
    file: PlanFile = "",
    as_of: AsOf = None,
) -> Summary:
    """What should be charged? Gives the safe charge of least cost for planned heats."""
    return _plan("advise", unit, grade, settings, file, as_of)


@watched_flow("heat", operational=False)
def heat(
    unit: OneConverter,
    heat_id: Annotated[str, Field(description="The heat's number.")],
    vessel: Annotated[str | None, Field(description="Only if the vessels use the same numbers.")] = None,
) -> Summary:
    """What happened in one heat? Shows its record, its prediction with the reasons, its lab result and the advice."""

    def look_up(site: Site, converter: Furnace | Converter) -> Answer:
        with site.engine.connect() as connection:
            return heat_record.heat(connection, site, converter, heat_id, vessel or None)

    return _answer("heat", unit, None, look_up)


@watched_flow("trial", operational=False)
def trial(
    unit: OneUnit,
    start: Annotated[date | None, Field(description="The first day. Empty means the plant file's trials.")] = None,
    end: End = None,
    grades: Annotated[list[str] | None, choice("grades", "The grades that took part. Empty means all.")] = None,
    changes: Annotated[
        list[str] | None, choice("signals", "What was changed on purpose, and is not held equal.")
    ] = None,
    heats: Annotated[str, Field(description="If only some heats took part, their numbers, with commas.")] = "",
    alternate: Annotated[
        Literal["odd", "even"] | None, Field(description="If only such heat numbers took part.")
    ] = None,
    as_of: AsOf = None,
) -> Summary:
    """Did a change work? Judges a trial, or any period: better, worse, no difference, or too early to say."""
    asked = (_midnight(start), _midnight(end), grades or (), changes or (), [heats] if heats else ())
    return _answer("trial", unit, as_of, lambda site, it: trials.trial(site, it, *asked, alternate))


@watched_flow("compare", operational=False)
def compare(
    unit: OneUnit,
    by: Annotated[str, choice("categories", "What to compare.")],
    start: Annotated[date | None, Field(description="The first day. Empty means the training window's.")] = None,
    end: End = None,
    as_of: AsOf = None,
) -> Summary:
    """Who does better? Compares crews, vessels, lances or shifts at equal grade and hot metal."""
    days = (_midnight(start), _midnight(end))
    return _answer("compare", unit, as_of, lambda site, it: comparisons.compare(site, it, by, *days))


FLOWS: list[Flow[..., Any]] = [what_if, advise, heat, trial, compare]


def _answer(
    name: str, unit: str, as_of: datetime | None, question: Callable[[Site, Furnace | Converter], Answer]
) -> Summary:
    with running(name, as_of, operational=False) as run:
        if answer := run.attempt(name, unit, lambda: question(run.site, run.site.plant.unit(unit))):
            run.summary.add(answer)
    return run.summary


def _midnight(day: date | None) -> str | None:
    """As text without an offset, which is plant time."""
    return day.isoformat() if day else None


def _plan(question: str, unit: str, grade: str | None, settings: str, file: str, as_of: datetime | None) -> Summary:
    def ask(site: Site, chosen: Furnace | Converter) -> Answer:
        folder, pairs = site.settings.home / "plans", f"grade={grade}\n{settings}" if grade else settings
        if Path(file).name != file:
            raise InputError(f"Give only the name of a file in {folder}.")
        return planning.ask(question, site, chosen, parse_plans(chosen, pairs, folder / file if file else None))

    return _answer(question, unit, as_of, ask)
