"""The flows' forms in the Prefect UI: the fields that they share, and the choices that a plant gives them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select

from db.latest import latest_time
from db.tables import grades
from models.common.contracts import INSTANT
from plant.shifts import last_month
from tasks.site import Site

type Topic = Literal["units", "converters", "shifts", "months", "grades", "categories", "signals"]
type Choices = dict[Topic, list[str]]


def choice(topic: Topic, description: str) -> Any:
    """Returns a field that the form offers as a list."""
    return Field(description=description, json_schema_extra={"choices": topic})


AsOf = Annotated[
    datetime | None,
    Field(description="Usually empty. With a time, all that became known later is hidden, and no champion changes."),
]
AnyUnit = Annotated[str | None, choice("units", "Empty means all.")]
OneUnit = Annotated[str, choice("units", "The furnace or converter.")]
OneConverter = Annotated[str, choice("converters", "The converter.")]
OnlyIfDue = Annotated[bool, Field(description="For the schedule: do only what is due, and email it. Leave it off.")]


def plant_choices(site: Site) -> Choices:
    """Returns what the forms offer, from the plant file and the stored data."""
    plant, units, converters = site.plant, site.units(), site.plant.converters.values()
    with site.engine.connect() as connection:
        made = connection.scalars(select(grades.c.written).where(grades.c.unit.in_(plant.converters)).distinct()).all()
        months, until = [], last_month(plant, site.now).end
        while latest := max(
            filter(None, (latest_time(connection, unit, until - INSTANT) for unit in units)), default=None
        ):
            months.append(f"{latest.astimezone(plant.zone):%Y-%m}")
            until = last_month(plant, latest).end
    return {
        "units": list(plant.units),
        "converters": list(plant.converters),
        "shifts": list(plant.shifts),
        "months": months,
        "grades": sorted({*made, *(name for unit in converters for name in unit.grades)} - {"", "default"}),
        "categories": list(dict.fromkeys(["shift", *(name for unit in converters for name in unit.categories)])),
        "signals": sorted({name for unit in units for name in unit.measured} - {"p_pct"}),
    }


def form_field(name: str, schema: dict[str, Any], choices: Choices) -> dict[str, Any]:
    """Returns a parameter's JSON schema as the form should show it."""
    field = {**schema, "title": name.replace("_", " ").capitalize()}
    # The UI would draw an optional field as two tabs, "str" and "None". Left empty, it is None anyway.
    if alternatives := field.pop("anyOf", None):
        field |= next(each for each in alternatives if each.get("type") != "null")
        del field["default"]
    if options := choices.get(field.pop("choices", None)):
        field |= {"items": {"type": "string", "enum": options}} if field["type"] == "array" else {"enum": options}
    return field
