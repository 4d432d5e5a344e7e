"""The advised charge of planned and of finished heats.

P for a heat's usual charge, and its distribution, come from the champion. How P changes away from that charge comes
from the charge model, because a model that is fitted to predict also learns why crews add lime.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from models.advice.charges.controls import control_prices, outcomes_of_blow, require_enough, stated_miss_price
from models.advice.charges.model import ChargeModel
from models.advice.charges.planning import RecentPractice, Situation, set_out
from models.advice.charges.search import SAFE_LOG_ODDS, cheapest_moves, inner_moves, rounded_moves
from models.common.contracts import Floats, Mask, Positions
from models.phosphorus.serving.planner import LEAD_HEATS, Planner
from models.phosphorus.serving.reach import OutOfReach
from plant.config import Converter
lazy from models.advice.charges.calibration import calibrated
lazy from models.advice.charges.fitting import fit_charge_model

CURVE_POINTS = 41


class Status(StrEnum):
    CHEAPEST = "cheapest"
    LEAST_RISKY = "least_risky"
    """No allowed charge is safe enough."""
    NEEDS_TRIAL = "needs_trial"
    """No priced control has an effect that the data can tell, so the charge stays as planned."""
    NO_ROOM = "no_room"
    """No charge that like heats have run is within the limits."""
    NO_P_LIMIT = "no_p_limit"
    OUT_OF_REACH = "out_of_reach"
    NEW_GRADE = "new_grade"
    NO_MODEL = "no_model"
    """Too few earlier heats, or none with a priced control on record."""


FIGURES = [
    *("predicted_ppm", "limit_ppm", "chance_over_limit", "usual_predicted_ppm", "usual_chance_over_limit"),
    *("miss_price", "materials_saving", "saving"),
]


@dataclass(frozen=True)
class Advice:
    """The frames have a row for each plan, counted from zero. A heat without advice has no figures."""

    rows: pd.DataFrame
    """`status`, `limits` (the names of those that cannot be met) and FIGURES. A saving is against the usual charge."""
    advised: pd.DataFrame
    usual: pd.DataFrame
    """Both have a column for each priced control."""
    out_of_reach: list[list[OutOfReach]]
    answered: Positions
    """The plans to which `situation` and `moves` belong."""
    situation: Situation | None
    moves: Floats


@dataclass(frozen=True)
class Adviser:
    """Holds all that is loaded, so that an answer needs no database."""

    model: ChargeModel
    planner: Planner
    unit: Converter

    @classmethod
    def fit(cls, planner: Planner, unit: Converter) -> Self:
        """Returns an adviser that has learned from the same heats as the planner."""
        history = planner.history
        first_unseen = int(history.tapped_at.searchsorted(planner.trained_until, side="right"))
        p_ppm = history.targets(first_unseen if first_unseen < len(history) else None)
        require_enough(history.inputs, p_ppm, unit)
        model = fit_charge_model(history.records(np.arange(len(history))), p_ppm, unit)
        return cls(calibrated(cls(model, planner, unit), p_ppm) if model.moved else model, planner, unit)

    @cached_property
    def _recent(self) -> RecentPractice:
        return RecentPractice(self.model, self.planner.history.inputs)

    def set_out(self, plans: pd.DataFrame, rows: Positions | None = None, lead_heats: int = LEAD_HEATS) -> Situation:
        """Returns the choice that each plan offers. Every plan's grade is one of the model's `like_grade`."""
        return set_out(self.model, self.planner, self._recent, self.unit, plans, rows, lead_heats)

    def plans_of(self, rows: Positions) -> pd.DataFrame:
        """Returns what was known of these finished heats before their blows, less moved controls and suspect values."""
        heats = self.planner.history.records(rows)
        suspect = self.planner.suspects.iloc[rows].reindex(columns=heats.columns).notna()
        heats = heats.mask(suspect).reset_index(drop=True)
        return heats.drop(columns=[*outcomes_of_blow(heats), *self.model.moved], errors="ignore")

    def charged(self, rows: Positions) -> tuple[Floats, Mask]:
        """Returns these finished heats' moved controls, and whether each heat has them all, and plausible."""
        heats = self.planner.history.inputs.iloc[rows]
        amounts, sound = heats.reindex(columns=self.model.moved).to_numpy(float), np.zeros(len(rows), bool)
        for name, own in heats.groupby(heats["grade"].map(self.model.like_grade)).indices.items():
            practice = self.model.grades[str(name)].practice
            sound[own] = practice.is_sound(amounts[own], practice.usual(heats.iloc[own]))
        return amounts, sound

    def advise(self, plans: pd.DataFrame, rows: Positions | None = None, lead_heats: int = LEAD_HEATS) -> Advice:
        """Returns the advice for upcoming heats, or with `rows` for finished ones as known before their blows."""
        plans = plans.reset_index(drop=True).drop(columns=self.model.moved, errors="ignore")
        # A finished heat has been run, and what follows in the slag is for the bounds to judge.
        found = self.planner.out_of_reach(plans) if rows is None else [[]] * len(plans)
        beyond = [[each for each in own if each.signal in plans] for own in found]
        status = np.array(list(map(self._obstacle, plans["grade"], map(bool, beyond), strict=True)), object)
        priced, answered = list(control_prices(self.unit)), np.flatnonzero(status == Status.CHEAPEST)
        figures, amounts = np.full((len(plans), len(FIGURES)), np.nan), np.full((2, len(plans), len(priced)), np.nan)
        limits: list[list[str]] = [[] for _ in range(len(plans))]
        situation, moves = None, np.empty((0, len(self.model.moved)))
        asked = plans.iloc[answered], None if rows is None else rows[answered], lead_heats
        if len(answered) and not self.model.moved:
            status[answered], (figures[answered], amounts[:, answered]) = Status.NEEDS_TRIAL, self._as_planned(*asked)
        elif len(answered):
            situation = self.set_out(*asked)
            miss_price = self.miss_prices(plans["grade"].iloc[answered])
            moves, status[answered], unmet = self._choose(situation, miss_price)
            figures[answered] = _figures(situation, moves, miss_price, stated_miss_price(self.unit) or 0)
            ratios = [situation.quantities[name] for name in priced]
            amounts[:, answered] = np.array([(ratio.at(moves), ratio.value) for ratio in ratios]).transpose(1, 2, 0)
            for at, names in zip(answered, unmet, strict=True):
                limits[at] = names
        no_room = status == Status.NO_ROOM
        figures[no_room], amounts[:, no_room] = np.nan, np.nan
        table = pd.DataFrame({"status": status, "limits": limits} | dict(zip(FIGURES, figures.T, strict=True)))
        advised, usual = (pd.DataFrame(part.round(6), columns=priced) for part in amounts)
        return Advice(table, advised, usual, beyond, answered, situation, moves)

    def review(self, rows: Positions) -> pd.DataFrame:
        """Returns what these finished heats would have been advised and what they had, as in `heat_charges`."""
        advice, priced = self.advise(self.plans_of(rows), rows), list(control_prices(self.unit))
        as_made = np.full((len(rows), 2), np.nan)
        if advice.situation:
            choices, (amounts, sound) = advice.situation.choices, self.charged(rows[advice.answered])
            pair = np.stack([np.where(sound[:, None], amounts - choices.usual, np.nan), advice.moves], axis=1)
            as_made[advice.answered] = np.column_stack([choices.chance(pair)[:, 0], choices.chance_gap_error(pair)])
        as_made[advice.rows["chance_over_limit"].isna()] = np.nan
        charged = self.planner.history.inputs.iloc[rows].reindex(columns=priced)
        amounts_by_name = {"charged": charged, "advised": advice.advised, "usual": advice.usual}
        return pd.DataFrame(
            {
                "status": advice.rows["status"].map(str),
                "signals": [priced] * len(rows),
                **{name: frame.to_numpy(float).tolist() for name, frame in amounts_by_name.items()},
                "predicted_ppm": advice.rows["predicted_ppm"],
                "chance_advised": advice.rows["chance_over_limit"],
                "chance_charged": as_made[:, 0],
                "chance_gap_error": as_made[:, 1],
            }
        )

    def miss_prices(self, grade: pd.Series[str]) -> Floats:
        """Returns what a miss is taken to cost for each heat."""
        if (stated := stated_miss_price(self.unit)) is not None:
            return np.full(len(grade), stated)
        implied = self.model.miss_prices
        return np.array([implied.get(name, max(implied.values(), default=0)) for name in grade], float)

    def curve(self, advice: Advice, control: str) -> pd.DataFrame:
        """Returns `amount`, `chance_over_limit` and `cost` over the allowed range of one moved control.

        It is for the first plan, with the other controls as advised. The cost is the expected one, less the least.
        """
        if advice.situation is None or advice.rows["status"].iloc[0] not in (Status.CHEAPEST, Status.LEAST_RISKY):
            return pd.DataFrame(columns=["amount", "chance_over_limit", "cost"], dtype=float)
        choices, along = advice.situation.choices[:1], np.array(self.model.moved) == control
        rates, room = choices.normals[0] @ along, choices.slack[0] - choices.normals[0] @ advice.moves[0]
        down, up = ((room[side] / np.abs(rates[side])).min() if side.any() else 0 for side in (rates < 0, rates > 0))
        moves = advice.moves[:1, None] + np.union1d(np.linspace(-down, up, CURVE_POINTS), [0])[:, None] * along
        chance = choices.chance(moves)[0]
        cost = choices.cost(moves)[0] + advice.rows["miss_price"].iloc[0] * chance
        amount = (choices.usual[0] + moves[0]) @ along
        return pd.DataFrame({"amount": amount, "chance_over_limit": chance, "cost": cost - cost.min()})

    def _obstacle(self, grade: str, out_of_reach: bool) -> Status:
        if grade not in self.model.like_grade:
            return Status.NEW_GRADE
        if self.unit.turndown_limit_ppm(grade) is None:
            return Status.NO_P_LIMIT
        return Status.OUT_OF_REACH if out_of_reach else Status.CHEAPEST

    def _as_planned(self, plans: pd.DataFrame, rows: Positions | None, lead_heats: int) -> tuple[Floats, Floats]:
        """The figures and the priced amounts of plans in which nothing may be moved."""
        estimates, none = self.planner.estimate(plans, rows, lead_heats), np.zeros(len(plans))
        limit_ppm = np.array([self.unit.turndown_limit_ppm(grade) for grade in plans["grade"]], float)
        p_ppm, chance = estimates.p_ppm, estimates.distribution.chance_above(limit_ppm)
        figures = [p_ppm, limit_ppm, chance, p_ppm, chance, np.nan * none, none, none]
        amounts = [estimates.signals.get(name, np.nan * none) for name in control_prices(self.unit)]
        return np.column_stack(figures), np.column_stack(amounts)

    def _choose(self, situation: Situation, miss_price: Floats) -> tuple[Floats, list[Status], list[list[str]]]:
        """Each heat's move, its status, and the limits that it cannot meet."""
        choices = situation.choices
        moves, allowed = inner_moves(choices)
        part, inner = choices[allowed], moves[allowed]
        moves[allowed] = rounded_moves(part, cheapest_moves(part, inner, miss_price[allowed]), inner)
        # Rounding may take a charge a little past the edge of safety.
        unsafe = choices.log_odds(moves[:, None])[:, 0] > SAFE_LOG_ODDS + 0.05
        status = [Status.LEAST_RISKY if risky else Status.CHEAPEST for risky in unsafe]
        unmet = list(situation.broken)
        beyond = (np.einsum("hbc,hc->hb", choices.normals, moves) - choices.slack)[:, : 2 * len(situation.limited)]
        for at in np.flatnonzero(~allowed):
            status[at] = Status.NO_ROOM
            unmet[at] = [situation.limited[bound // 2] for bound in np.flatnonzero(beyond[at] > -0.1)]
        return moves, status, unmet


def _figures(situation: Situation, moves: Floats, miss_price: Floats, stated_price: float) -> Floats:
    """Only a price that the plant has stated makes a miss part of the saving."""
    choices, both = situation.choices, np.stack([moves, 0 * moves], axis=1)
    p_ppm, usual_ppm = (situation.p_ppm[:, None] * np.exp(choices.effect(both)[0])).T
    chance, usual_chance = choices.chance(both).T
    materials = -choices.cost(both)[:, 0]
    saving = materials + stated_price * (usual_chance - chance)
    return np.column_stack([p_ppm, situation.limit_ppm, chance, usual_ppm, usual_chance, miss_price, materials, saving])
