"""All that differs between the kinds of unit, a module a kind, behind the contract `UnitKind`."""

from importlib import import_module
from typing import Any

from plant.config import Unit
lazy from tasks.units.contract import UnitKind

type AnyKind = UnitKind[Any, Any]


def kind_of(unit: Unit) -> AnyKind:
    """Returns the unit with its kind's behaviour. A plant with one kind never imports the other's libraries."""
    kind: AnyKind = import_module(f"{__name__}.{unit.kind}").KIND(unit)
    return kind
