"""The fields of a what-if: what a unit's model takes, with units and usual values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite

from plant.config import Unit
from plant.identity import folded
from tasks.plans import START_KEYS
from tasks.units.contract import Desk
from templates.wording import decimals, with_unit

USUAL_DIGITS = 3


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str
    """As it was typed."""
    usual: float | str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """What a list shows, by the value that it sends."""


@dataclass(frozen=True)
class Form:
    lists: list[Field]
    groups: dict[str, list[Field]]
    others: list[Field]
    """Settings in the page's address that have no field of their own. They count, so they must show."""


def usual_values(desk: Desk, grade: str | None) -> dict[str, float]:
    """Returns each signal's usual value, rounded as a person would type it."""
    usual = {name: value for name, value in desk.usual(grade).items() if isfinite(value)}
    rounded = {name: round(float(value), decimals(value, USUAL_DIGITS)) for name, value in usual.items()}
    return {name: int(value) if value.is_integer() else value for name, value in rounded.items()}


def plan_form(unit: Unit, desk: Desk, typed: Mapping[str, str]) -> Form:
    """Returns the form with what was typed in it. A plan that starts from a past heat has no usual values."""
    choices, from_heat = desk.choices(), any(typed.get(key) for key in START_KEYS)
    lists = {name: _list(unit, name, known, typed.get(name, ""), from_heat) for name, known in choices.items()}
    usual = usual_values(desk, lists["grade"].value if "grade" in lists else None)
    groups: dict[str, list[Field]] = {"Conditions": [], "Controls": []}
    for name, signal in unit.measured.items():
        if name in usual:
            entry = Field(name, with_unit(signal), typed.get(name, ""), "as the heat" if from_heat else usual[name])
            groups["Controls" if signal.control else "Conditions"].append(entry)
    others = [
        Field(name, "Start from heat" if name in START_KEYS else name, value)
        for name, value in typed.items()
        if value and name not in usual and name not in lists
    ]
    return Form(list(lists.values()), groups, others)


def _list(unit: Unit, name: str, known: list[str], typed: str, from_heat: bool) -> Field:
    """The grade starts at the commonest, and any other list at no choice. A value that is not known is kept."""
    value = next((each for each in known if folded(each) == folded(typed)), typed)
    blank = {"": "As the heat"} if from_heat else {} if name == "grade" else {"": "Any"}
    choices = blank | {each: each for each in sorted([*known, value]) if each}
    label = unit.signals[name].label if name in unit.signals else None
    return Field(name, label or name.capitalize(), value if value or blank else known[0], choices=choices)
