"""The same answers as JSON, and their description in OpenAPI."""

import json
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from plant.errors import InputError, TuyereError
from tasks.answers import Answer
from tasks.plans import parse_plans
from tasks.site import Site
from templates.cells import frame_rows
from templates.sentences import say
from web.asking import find_heat, find_unit, holder_of, settings_once, turns
from web.forms import plan_form, usual_values
from web.gate import MAX_JSON_BYTES
from web.holding import Feed
from web.rendering import page
from web.shelf import FiledReport, filed_reports, folder_contents

DESCRIPTION = (
    "Every call needs the plant page's login, as HTTP Basic, and only reads. A POST takes one flat JSON object of at "
    f"most {MAX_JSON_BYTES:,} bytes, with the settings' names as keys. A number is the value itself, text such as "
    '"+500" is a change, and a setting that is left out takes its usual value. A prediction never releases a heat.'
)
_SETTINGS = {"$ref": "#/components/schemas/Settings"}
_TAKES_SETTINGS = {"requestBody": {"required": True, "content": {"application/json": {"schema": _SETTINGS}}}}


class Result(BaseModel):
    """An answer."""

    verdict: str = Field(description="The answer in a sentence or two.")
    rows: list[dict[str, Any]] = Field(description="The exact figures, under the names of the command's CSV columns.")
    attention: list[str] = Field(description="Standing warnings, heats at risk and broken limits.")
    notes: list[str]


class PresentResult(Result):
    """An answer that rests on the unit's latest data."""

    data_until: datetime | None = Field(description="The time of the unit's latest reading or tap.")
    stale: bool = Field(description="Whether the data has stopped arriving. `attention` then says since when.")


class PlanResult(PresentResult):
    """An answer for a plan."""

    model_id: int = Field(description="The model that gave it.")


class SignalInput(BaseModel):
    label: str
    unit: str
    usual: float


class Inputs(BaseModel):
    """What a plan may set."""

    choices: dict[str, list[str]] = Field(description="The known values of each text setting, the commonest first.")
    signals: dict[str, SignalInput]


class Refusal(BaseModel):
    detail: str = Field(description="The reason, in a sentence.")


router = APIRouter(
    responses={
        "4XX": {"model": Refusal, "description": "The call or its input is refused."},
        "5XX": {"model": Refusal, "description": "The database or the model is not available."},
    },
    generate_unique_id_function=lambda route: route.name,
)


async def _settings(request: Request) -> dict[str, object]:
    """Whatever the content type: a plant's systems are often careless about it."""
    try:
        settings = json.loads(await request.body(), object_pairs_hook=settings_once)
        # JSON can escape half a character, which no answer could repeat.
        json.dumps(settings, ensure_ascii=False).encode()
    except ValueError, RecursionError:
        settings = None
    if not isinstance(settings, dict):
        raise InputError(say("web.not_settings", name=None))
    for name, value in settings.items():
        if isinstance(value, bool | list | dict):
            raise InputError(say("web.not_settings", name=name))
    return settings


type Settings = Annotated[dict[str, object], Depends(_settings)]


@router.post("/api/{unit:path}/what-if", openapi_extra=_TAKES_SETTINGS)
def what_if(request: Request, unit: str, settings: Settings) -> PlanResult:
    """Returns the P of a planned heat, or a furnace's forecast at other settings."""
    return _plan_result(request, unit, "what-if", settings)


@router.post("/api/{unit:path}/advise", openapi_extra=_TAKES_SETTINGS)
def advise(request: Request, unit: str, settings: Settings) -> PlanResult:
    """Returns the least-cost charge for a planned heat."""
    return _plan_result(request, unit, "advise", settings)


@router.get("/api/{unit:path}/heats/{number:path}")
def heat(request: Request, unit: str, number: str, vessel: str = "") -> Result:
    """Returns all about one heat, by its number. `vessel` chooses among heats that share the number."""
    site, converter = find_unit(request, unit, "heat")
    return Result(**_figures(find_heat(request, site, converter, number, vessel)))


@router.get("/api/{unit:path}/state")
def state(request: Request, unit: str) -> PresentResult:
    """Returns how a unit stands now."""
    site, found = find_unit(request, unit)
    present = holder_of(request).present(site, found)
    return PresentResult(**_present(request, site, present.answer, present.feed))


@router.get("/api/{unit:path}/inputs")
def inputs(request: Request, unit: str, grade: str | None = None) -> Inputs:
    """Returns the settings that a unit takes, with their units and the values that are usual for a grade."""
    site, found = find_unit(request, unit)
    desk, signals = holder_of(request).loaded(site, found)[0].desk, found.measured
    return Inputs(
        choices=desk.choices(),
        signals={
            name: SignalInput(label=signals[name].label, unit=signals[name].unit, usual=usual)
            for name, usual in usual_values(desk, grade or None).items()
        },
    )


@router.get("/api/units")
def units(request: Request) -> dict[str, str]:
    """Returns the kind of each unit, by its name."""
    return {unit.name: unit.kind for unit in holder_of(request).site().units()}


@router.get("/api/reports")
def reports(request: Request) -> list[FiledReport]:
    """Returns every report and revision, the latest first. Each PDF is at /reports/FILE."""
    site = holder_of(request).site()
    return filed_reports(folder_contents(site), site.plant)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> dict[str, Any]:
    """Returns the description of the calls, with the settings that each of this plant's units takes."""
    holder, described = holder_of(request), []
    site = holder.site()
    for unit in site.units():
        # A unit without a model takes no settings yet.
        with suppress(TuyereError):
            form = plan_form(unit, holder.loaded(site, unit)[0].desk, {})
            numbers = [field for group in form.groups.values() for field in group]
            properties = {
                field.name: {"type": [*kinds, "null"], "description": field.label}
                for fields, kinds in ((form.lists, ["string"]), (numbers, ["number", "string"]))
                for field in fields
            }
            example = {field.name: field.value or field.usual for field in (*form.lists[:1], *numbers[:1])}
            described.append({"title": f"Settings of {unit.name}", "properties": properties, "examples": [example]})
    schema: dict[str, Any] = deepcopy(request.app.openapi())
    schema["components"]["schemas"]["Settings"] = {"type": "object", "anyOf": described or [{}]}
    schema["components"]["securitySchemes"] = {"login": {"type": "http", "scheme": "basic"}}
    return schema | {"security": [{"login": []}]}


@router.get("/api", include_in_schema=False)
def manual(request: Request) -> Response:
    """Returns that description as a page."""
    return page(request, "api.html", schema=openapi(request))


def _plan_result(request: Request, name: str, question: str, settings: dict[str, object]) -> PlanResult:
    site, unit = find_unit(request, name, question)
    with turns[name]:
        plans = parse_plans(unit, settings)
        loaded, feed = holder_of(request).loaded(site, unit)
        return PlanResult(**_present(request, site, loaded.ask(question, plans), feed), model_id=loaded.model_id)


def _present(request: Request, site: Site, answer: Answer, feed: Feed) -> dict[str, Any]:
    latest = feed.latest and feed.latest.astimezone(site.plant.zone)
    figures = _figures(answer, feed.fault.sentence if feed.fault else None, holder_of(request).mistake)
    return figures | {"data_until": latest, "stale": feed.fault is not None}


def _figures(answer: Answer, *warnings: str | None) -> dict[str, Any]:
    columns, rows = frame_rows(answer.rows)
    return {
        "verdict": answer.verdict,
        "rows": [dict(zip(columns, row, strict=True)) for row in rows],
        "attention": list(dict.fromkeys([*filter(None, warnings), *(item.text for item in answer.attention)])),
        "notes": answer.notes,
    }
