"""The price of a miss at which a grade, charged as advised, would miss no more often than it does today."""

from dataclasses import replace

import numpy as np
import pandas as pd

from models.advice.charges.adviser import Adviser
from models.advice.charges.search import cheapest_moves, inner_moves
from models.common.contracts import Positions

SAMPLE_HEATS = 1200
FEWEST_A_GRADE = 20
MARGIN = 0.75
"""The advice aims at this share of today's misses, since a sample's chances are themselves estimates."""
RAREST_MISS = 0.0005
"""No record of a few thousand heats can tell a lower rate from none."""
PRICE_RANGE = (0.2, 2000.0)
"""In multiples of what the grade's moved controls usually cost."""
HALVINGS = 6
QUICK_ROUNDS = 5


def implied_miss_prices(adviser: Adviser, rows: Positions) -> dict[str, float]:
    """Returns a price for each grade with a P limit, from the latest of these finished heats.

    Today's misses are the sum of the chances at the charges that were made. That is less noisy than their count, and
    an error of the model's level falls on both sides alike.
    """
    grade = adviser.planner.history.inputs["grade"].iloc[rows].set_axis(rows)
    grade = grade[grade.map(adviser.unit.turndown_limit_ppm).notna().to_numpy() & adviser.charged(rows)[1]]
    if grade.empty:
        return {}
    grade = grade.groupby(grade).tail(max(SAMPLE_HEATS // grade.nunique(), FEWEST_A_GRADE))
    rows = grade.index.to_numpy()
    choices = adviser.set_out(adviser.plans_of(rows), rows).choices
    # The errors on record for the earlier heats are too few to give their spread.
    latest = pd.Series(choices.scale, rows).groupby(grade).transform(lambda scale: scale.tail(FEWEST_A_GRADE).median())
    choices = replace(choices, scale=latest.to_numpy())
    inner, allowed = inner_moves(choices)
    choices, inner, made = choices[allowed], inner[allowed], adviser.charged(rows)[0][allowed]
    which, names = pd.factorize(grade[allowed])

    def mean_by_grade(values: np.ndarray) -> np.ndarray:
        return np.bincount(which, values.ravel()) / np.bincount(which)

    aim = np.maximum(MARGIN * mean_by_grade(choices.chance((made - choices.usual)[:, None])), RAREST_MISS)
    materials = np.maximum(mean_by_grade(np.abs(choices.prices * choices.usual).sum(axis=1)), 1e-9)
    low, high = (np.log(materials * multiple) for multiple in PRICE_RANGE)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        moves = cheapest_moves(choices, inner, np.exp(middle)[which], QUICK_ROUNDS)
        enough = mean_by_grade(choices.chance(moves[:, None])) <= aim
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return dict(zip(names, np.exp(high).tolist(), strict=True))
