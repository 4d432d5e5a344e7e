"""Fits the advice to the champion, by replaying the latest heats: the level of P, and the price of a miss."""

from dataclasses import replace

import numpy as np
import pandas as pd

from models.advice.charges.adviser import Adviser
from models.advice.charges.choices import Choices
from models.advice.charges.controls import GAS_PARTNER, stated_miss_price
from models.advice.charges.fitting import without_outliers
from models.advice.charges.level import LevelCorrection
from models.advice.charges.model import ChargeModel
from models.advice.charges.search import cheapest_moves, inner_moves
from models.common.contracts import Floats

REPLAYED_HEATS = 2000
PRICED_HEATS = 1200
FEWEST_A_GRADE = 20
MARGIN = 0.85
"""The advice aims at this share of today's misses, since a sample's chances are themselves estimates."""
STRESS = 1.2
"""It must meet that aim even if the effects are this much stronger, so that a cut raises P more than was thought."""
RAREST_MISS = 0.0005
"""No record of a few thousand heats can tell a lower rate from none."""
PRICE_RANGE = (1.0, 2000.0)
"""In multiples of what the grade's moved controls usually cost. At less than that, a miss would seem cheaper than a
charge, and the advice would run every heat as near to a miss as it may."""
HALVINGS = 6
QUICK_ROUNDS = 5


def calibrated(adviser: Adviser, p_ppm: Floats) -> ChargeModel:
    """Returns the adviser's model with its level correction and, where no miss has a price, the implied prices."""
    model, unit = adviser.model, adviser.unit
    rows = np.flatnonzero(np.isfinite(p_ppm))[-REPLAYED_HEATS:]
    made, sound = adviser.charged(rows)
    rows, made = rows[sound], made[sound]
    if not len(rows):
        return model
    plans = adviser.plans_of(rows)
    situation = adviser.set_out(plans, rows)
    choices, like = situation.choices, plans["grade"].map(model.like_grade)
    moves = made - choices.usual
    errors = np.log(p_ppm[rows] / situation.p_ppm) - choices.effect(moves[:, None])[0][:, 0]
    following = [GAS_PARTNER.get(name) for name in model.moved]
    signals = [name for name in unit.measured if name in plans and name not in following]
    level = LevelCorrection.fit(plans[signals], like, without_outliers(errors))
    model = model.model_copy(update={"level": level})
    if stated_miss_price(unit) is not None:
        return model

    # The champion keeps too few errors to give the earlier heats a distribution, so they take that of the latest.
    higher, narrowing = level(plans, like.tolist())
    as_predicted = np.log(situation.p_ppm / situation.limit_ppm)
    by_grade = pd.DataFrame({"lean": choices.excess - as_predicted, "scale": choices.scale}).groupby(plans["grade"])
    lean, scale = by_grade.transform(lambda values: values.tail(FEWEST_A_GRADE).median()).to_numpy().T
    choices = replace(choices, excess=as_predicted + lean + higher, scale=scale * narrowing)
    grade = plans["grade"][np.isfinite(situation.limit_ppm)]
    grade = grade.groupby(grade).tail(max(PRICED_HEATS // max(grade.nunique(), 1), FEWEST_A_GRADE))
    latest = grade.index.to_numpy()
    prices = _miss_prices(choices[latest], moves[latest], grade) if len(grade) else {}
    return model.model_copy(update={"miss_prices": prices})


def _miss_prices(choices: Choices, moves_made: Floats, grade: pd.Series[str]) -> dict[str, float]:
    """For each grade, the price at which the advice would miss no more often than these heats did.

    Their misses are the sum of the chances at the charges that were made. That is less noisy than a count, and an
    error in the level of P falls on both sides alike.
    """
    inner, allowed = inner_moves(choices)
    choices, inner, made = choices[allowed], inner[allowed], moves_made[allowed]
    which, names = pd.factorize(grade[allowed])

    def mean_by_grade(values: Floats) -> Floats:
        return np.asarray(np.bincount(which, values.ravel()) / np.bincount(which))

    aim = np.maximum(MARGIN * mean_by_grade(choices.chance(made[:, None])), RAREST_MISS)
    stressed = replace(choices, weights=STRESS * choices.weights)
    materials = np.maximum(mean_by_grade(np.abs(choices.prices * choices.usual).sum(axis=1)), 1e-9)
    low, high = (np.log(materials * multiple) for multiple in PRICE_RANGE)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        moves = cheapest_moves(choices, inner, np.exp(middle)[which], QUICK_ROUNDS)
        enough = mean_by_grade(np.maximum(choices.chance(moves[:, None]), stressed.chance(moves[:, None]))) <= aim
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return dict(zip(names, np.exp(high).tolist(), strict=True))
