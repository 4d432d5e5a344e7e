"""Sets out the choice that each planned heat offers: its usual charge, its P for that charge, and its bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.advice.charges.bounds import Bounds, Quantities, Ratio, limit_ends
from models.advice.charges.choices import Choices
from models.advice.charges.controls import GAS_PARTNER, control_prices
from models.advice.charges.model import ChargeModel
from models.common.contracts import Floats, Positions
from models.common.intervals import LEVELS
from models.phosphorus.serving.planner import Planner
from plant.config import Converter

RECENT_HEATS = 50
"""Of a grade. Their departure from long-run practice is part of the usual charge."""
UPPER_LEVELS = (LEVELS >= 0.5) & (LEVELS <= 0.99)


@dataclass(frozen=True)
class Situation:
    choices: Choices
    quantities: Quantities
    p_ppm: Floats
    """Predicted for the usual charge."""
    limit_ppm: Floats
    limited: list[str]
    """The quantities with an operating limit. The first bounds of `choices` are theirs, two each."""
    broken: list[list[str]]
    """For each heat, those whose limit the plan breaks whatever the charge."""

    @property
    def unchecked(self) -> list[str]:
        """Returns the limited quantities that the shop's records do not give."""
        return [name for name in self.limited if np.isnan(self.quantities[name].value).all()]


class RecentPractice:
    """How far each grade's charges have lately stood from its long-run practice."""

    def __init__(self, model: ChargeModel, heats: pd.DataFrame) -> None:
        like = heats["grade"].map(model.like_grade).to_numpy()
        self._leans = {}
        for name, grade in model.grades.items():
            rows, practice = np.flatnonzero(like == name), grade.practice
            amounts = heats.iloc[rows].reindex(columns=model.moved).to_numpy(float)
            usual = practice.usual(heats.iloc[rows])
            sound = practice.is_sound(amounts, usual)
            departures = pd.DataFrame(((amounts - usual) / practice.size(usual))[sound])
            leans = departures.rolling(RECENT_HEATS, min_periods=1).sum().to_numpy() / RECENT_HEATS
            self._leans[name] = rows[sound], np.vstack([np.zeros(len(model.moved)), leans])

    def before(self, grade: str, rows: Positions) -> Floats:
        """Returns the mean departure of the grade's latest heats before each of these rows."""
        known, leans = self._leans[grade]
        return np.asarray(leans[np.searchsorted(known, rows)])


def set_out(
    model: ChargeModel,
    planner: Planner,
    recent: RecentPractice,
    unit: Converter,
    plans: pd.DataFrame,
    rows: Positions | None,
    lead_heats: int,
) -> Situation:
    """Returns the situation of upcoming heats, or with `rows` of those in the planner's history before their blows."""
    like, names = pd.factorize(plans["grade"].map(model.like_grade))
    grades = [model.grades[name] for name in names]
    positions = np.full(len(plans), len(planner.history)) if rows is None else rows
    long_run, size, usual = (np.empty((len(plans), len(model.moved))) for _ in range(3))
    hot_metal = np.empty((len(plans), 3))
    for at, (name, grade) in enumerate(zip(names, grades, strict=True)):
        own, practice = like == at, grade.practice
        long_run[own], hot_metal[own] = practice.usual(plans[own]), practice.hot_metal(plans[own])
        size[own] = practice.size(long_run[own])
        # Never quite none of a flux, for which a share such as lime's would hide its denominator.
        least = practice.lowest + 1e-4 * (practice.highest - practice.lowest)
        usual[own] = np.clip(long_run[own] + size[own] * recent.before(name, positions[own]), least, practice.highest)

    def of_grade(part: Callable[..., object]) -> Floats:
        return np.array([part(grade) for grade in grades], float)[like]

    following = [GAS_PARTNER[name] for name in model.moved if name in GAS_PARTNER]
    as_usual = plans.drop(columns=following, errors="ignore").assign(**dict(zip(model.moved, usual.T, strict=True)))
    estimates = planner.estimate(as_usual, rows, lead_heats=lead_heats)
    quantities = Quantities(estimates.signals, np.maximum(size, 1e-3) / 10, model, unit)

    limits = limit_ends(plans["grade"], unit)
    basicity, identity = quantities["basicity"], np.eye(len(model.moved))
    normals = of_grade(lambda grade: grade.practice.normals) / size[:, None]
    lowest, highest = of_grade(lambda grade: grade.practice.lowest), of_grade(lambda grade: grade.practice.highest)
    set_by_plant = [Bounds.between(quantities[name], *ends) for name, ends in limits.items()]
    set_by_practice = [
        Bounds.between(basicity, *of_grade(lambda grade: grade.basicity or (np.nan, np.nan)).T),
        Bounds(np.tile(np.vstack([identity, -identity]), (len(plans), 1, 1)), np.c_[highest - usual, usual - lowest]),
        Bounds(
            normals, of_grade(lambda grade: grade.practice.reach) - np.einsum("hbc,hc->hb", normals, usual - long_run)
        ),
    ]
    root = of_grade(lambda grade: grade.practice.root) * size[:, None]
    unscaled = Bounds.joined([*set_by_plant, *set_by_practice])
    bounds = unscaled.in_deviations(root)
    beyond_help = ((unscaled.slack < 0) & (bounds.slack > 0))[:, : 2 * len(limits)]

    limit_ppm = (
        plans["grade"].map({name: unit.turndown_limit_ppm(name) for name in set(plans["grade"])}).to_numpy(float)
    )
    centre, scale = _logistic_fit(estimates.quantiles_ppm)
    higher, narrowing = model.level(plans, list(names[like])) if model.level else (0, 1)
    if "basicity" in unit.measured:
        basicity = Ratio(np.ones(len(plans)), 0 * usual, 0 * usual)
    least_move, most_move = bounds.box()
    choices = Choices(
        shapes=model.shapes,
        usual=usual,
        prices=sum((price * quantities[name].gain for name, price in control_prices(unit).items()), 0 * usual),
        root=root,
        lowest=least_move,
        highest=most_move,
        normals=bounds.normals,
        slack=bounds.slack,
        basicity=basicity.value,
        basicity_gain=basicity.gain,
        basicity_dilution=basicity.dilution,
        weights=np.einsum("ht,hts->hs", hot_metal, of_grade(lambda grade: grade.curves.weights)),
        covariance=of_grade(lambda grade: grade.curves.covariance),
        excess=centre + higher - np.log(limit_ppm),
        scale=scale * narrowing,
    )
    limited = list(limits)
    broken = [[limited[at // 2] for at in np.flatnonzero(row)] for row in beyond_help]
    return Situation(choices, quantities, estimates.p_ppm * np.exp(higher), limit_ppm, limited, broken)


def _logistic_fit(quantiles_ppm: Floats) -> tuple[Floats, Floats]:
    """The centre and scale of the logistic distribution that is nearest to the upper half of each heat's log P.

    A search needs a chance that is smooth, and that goes on falling beyond the last error on record.
    """
    levels = LEVELS[UPPER_LEVELS]
    line = np.linalg.pinv(np.column_stack([np.ones(len(levels)), np.log(levels / (1 - levels))]))
    centre, scale = line @ np.log(quantiles_ppm[:, UPPER_LEVELS]).T
    return centre, np.maximum(scale, 1e-3)
