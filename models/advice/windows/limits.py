"""How far one control can move in each heat before any limit is broken, for that heat's own hot metal and grade."""

import numpy as np
import pandas as pd

from models.advice.metallurgy import FLUXES, LIME, MAIN_BLOW
from models.common.contracts import Floats
from models.phosphorus.features import heat_features, oxide_masses_kg
from plant.catalogue import PER_TONNE
from plant.config import Converter, Range


def at_equal_basicity(name: str, heats: pd.DataFrame) -> bool:
    """Returns whether lime makes up for a change in this control.

    Any flux lowers P by the CaO that it brings, so the question about it is whether it does better than lime.
    """
    return name in FLUXES and name != LIME and LIME in heats


def heat_bounds(heats: pd.DataFrame, name: str, unit: Converter) -> pd.DataFrame:
    """Returns each heat's `grade`, and the `lowest` and `highest` value of one control, which may be infinite.

    `has_floor` and `has_ceiling` say whether a limit is meant for this control. Ore, for one, moves the basicity a
    little, but a limit on basicity does not make more ore safe.

    Basicity, a share of the slag and an amount per tonne are ratios of sums of amounts. After a move of m steps such a
    quantity is q + g m / (1 + d m), and two trial steps give g and d. It meets a limit q + r at m = r / (g - r d).
    """
    grades = heats["grade"] if "grade" in heats else pd.Series("", heats.index)
    limits = {grade: unit.limits_for(grade) for grade in grades.unique()}
    lowest, highest = np.full(len(heats), -np.inf), np.full(len(heats), np.inf)
    has_floor = has_ceiling = np.zeros(len(heats), bool)
    if limited := sorted({quantity for each in limits.values() for quantity in each}):
        start = heats[name].fillna(0).to_numpy(float)
        step = max(0.05 * np.abs(start).mean(), 1e-3)
        probes = [_quantities(heats, name, start + steps * step, unit).reindex(columns=limited) for steps in range(3)]
        now, one, two = (probe.to_numpy(float) for probe in probes)
        own = np.isin(limited, [name, PER_TONNE.get(name, name)]) | (name in FLUXES)
        moves = np.abs(two - now) > 1e-9 * np.abs(now)
        with np.errstate(divide="ignore", invalid="ignore"):
            dilution = np.where(moves, (2 * one - now - two) / (2 * (two - one)), np.nan)
            for end, sign in (("low", -1), ("high", 1)):
                by_grade = {
                    grade: [getattr(each.get(q, Range()), end) for q in limited] for grade, each in limits.items()
                }
                room = pd.DataFrame(by_grade, dtype=float)[grades.to_list()].to_numpy().T - now
                rate = (one - now) * (1 + dilution) - room * dilution
                meets = (start[:, None] + step * room / rate).round(6) + 0.0
                lowest = np.maximum(lowest, np.where(sign * rate < 0, meets, -np.inf).max(axis=1))
                highest = np.minimum(highest, np.where(sign * rate > 0, meets, np.inf).min(axis=1))
                has_floor = has_floor | (own & (sign * rate < 0)).any(axis=1)
                has_ceiling = has_ceiling | (own & (sign * rate > 0)).any(axis=1)
    ends = {"lowest": lowest, "highest": highest, "has_floor": has_floor, "has_ceiling": has_ceiling}
    return pd.DataFrame({"grade": grades, **ends})


def _quantities(heats: pd.DataFrame, name: str, values: Floats, unit: Converter) -> pd.DataFrame:
    """Every signal and derived quantity, with one control set to these values."""
    moved = heats.assign(**{name: values})
    if name in FLUXES:
        before = pd.DataFrame(oxide_masses_kg(heats, unit))
        if at_equal_basicity(name, heats):
            more_lime = pd.DataFrame(oxide_masses_kg(heats.assign(**{LIME: heats[LIME] + 1}), unit)) - before
            added = pd.DataFrame(oxide_masses_kg(moved, unit)) - before
            basicity = ((before["cao"] + before["mgo"]) / before["sio2"]).fillna(0)
            bases = [(each["cao"] + each["mgo"] - basicity * each["sio2"].fillna(0)) for each in (added, more_lime)]
            moved[LIME] = heats[LIME] - bases[0] / bases[1]
        if "slag_kg" in heats:
            moved["slag_kg"] = heats["slag_kg"] + (pd.DataFrame(oxide_masses_kg(moved, unit)) - before).sum(axis=1)
    for main, total in MAIN_BLOW.items():
        if name == total and main in heats:
            moved[main] = heats[main] * values / heats[total]
    features = heat_features(moved, unit)
    return moved.join(features[features.columns.difference(moved.columns)])
