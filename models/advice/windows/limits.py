"""How far one control can move in each heat before any limit is broken, for that heat's own hot metal and grade."""

from collections.abc import Container, Sequence

import numpy as np

from models.advice.charges.bounds import Bounds, Ratio, limit_ends
from models.advice.metallurgy import FLUXES, LIME, MAIN_BLOW
from models.advice.windows.ranges import Room
from models.common.contracts import Floats
from models.phosphorus.features import Columns, feature_columns, oxide_masses_kg
from plant.catalogue import PER_TONNE
from plant.config import Converter


def at_equal_basicity(name: str, recorded: Container[object]) -> bool:
    """Returns whether lime makes up for a change in this control.

    Any flux lowers P by the CaO that it brings, so the question about it is whether it does better than lime.
    """
    return name in FLUXES and name != LIME and LIME in recorded


def heat_room(heats: Columns, grades: Sequence[str], name: str, unit: Converter) -> Room:
    """Returns the room that all the limits together leave for one recorded control."""
    start = np.nan_to_num(heats[name])
    step = np.full((len(start), 1), max(0.05 * np.abs(start).max(), 1e-3))
    probes = [_quantities(heats, name, start + steps * step[:, 0], unit) for steps in range(3)]
    limits = limit_ends(grades, unit)
    room = Room(start - np.inf, start + np.inf, *np.zeros((2, len(start)), bool))
    for quantity in set(limits).intersection(*probes):
        ratio = Ratio.through(np.concatenate([probe[quantity] for probe in probes]), step)
        lowest, highest = ((start + end[:, 0]).round(4) + 0.0 for end in Bounds.between(ratio, *limits[quantity]).box())
        is_own = name in FLUXES or quantity in (name, PER_TONNE.get(name))
        room = Room(
            np.maximum(room.lowest, lowest),
            np.minimum(room.highest, highest),
            room.has_floor | (is_own & np.isfinite(lowest)),
            room.has_ceiling | (is_own & np.isfinite(highest)),
        )
    return room


def _quantities(heats: Columns, name: str, values: Floats, unit: Converter) -> Columns:
    """Every signal and derived quantity, with one control set to these values."""
    moved = heats | {name: values}
    if name in FLUXES:
        oxides = oxide_masses_kg(heats, unit)
        basicity = np.nan_to_num((oxides["cao"] + oxides["mgo"]) / oxides["sio2"])

        def added(changed: Columns) -> Columns:
            return {oxide: np.nan_to_num(kg - oxides[oxide]) for oxide, kg in oxide_masses_kg(changed, unit).items()}

        if at_equal_basicity(name, heats):
            by_flux, by_lime = added(moved), added(heats | {LIME: heats[LIME] + 1})
            excess, per_kg = (each["cao"] + each["mgo"] - basicity * each["sio2"] for each in (by_flux, by_lime))
            moved[LIME] = heats[LIME] - excess / np.where(per_kg > 0, per_kg, np.nan)
        if "slag_kg" in heats:
            moved["slag_kg"] = heats["slag_kg"] + sum(added(moved).values())
    for main, total in MAIN_BLOW.items():
        if name == total and main in heats:
            moved[main] = heats[main] * values / np.where(heats[total] > 0, heats[total], np.nan)
    return feature_columns(moved, unit) | moved
