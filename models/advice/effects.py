"""The effect of being inside a range, with everything else that was recorded held equal.

Both the outcome and the indicator "inside" are regressed on smooth terms of the other signals and of time. The slope
between the two remainders is the effect (Frisch–Waugh–Lovell). Its error treats a block of time, not a row, as one
independent observation, which allows for autocorrelation.
"""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from models.common.contracts import Floats, Mask, Positions

FEWEST_ROWS_A_SIDE = 15
FEWEST_BLOCKS = 8
SMALLEST_FREE_SHARE = 0.1
"""Of the indicator's variance. With less, other signals dictate the control and its own effect cannot be told."""
ROWS_A_TERM = 8
MOST_TIME_KNOTS = 30


@dataclass(frozen=True)
class Effect:
    """Inside less outside, with a 90% interval. The default stands for too little evidence to say."""

    size: float = nan
    low: float = -inf
    high: float = inf
    error: float = inf
    strength: float = 0.0
    """As a standard normal score; positive when the outcome is lower inside."""


def smooth_terms(signals: pd.DataFrame) -> dict[str, Floats]:
    """A broken line for each signal that varies, with as many bends as the rows can carry."""
    bends = int(np.clip(len(signals) // (ROWS_A_TERM * max(1, signals.shape[1])) - 1, 0, 3))
    terms = {}
    for name, column in signals.items():
        if column.nunique() > 1:
            values = _tamed(column.to_numpy(float))
            knots = np.unique(np.quantile(values, np.arange(bends + 1) / (bends + 1)))
            terms[str(name)] = np.maximum(values[:, None] - knots, 0) / (np.ptp(values) or 1)
    return terms


def _tamed(values: Floats) -> Floats:
    """Blanks and wild values count as typical: a few tenfold typos would flatten a line, and adjust for nothing."""
    low, typical, high = np.nanquantile(values, [0.03, 0.5, 0.97])
    reach = 1.5 * (high - low) or inf
    tamed = np.where((values >= low - reach) & (values <= high + reach), values, typical)
    # Amounts and ratios act by their proportions.
    return np.log(tamed.clip(low / 2)) if low > 0 else tamed


def time_terms(hours: Floats, rows_a_knot: int) -> Floats:
    """A broken line through time, which takes up drift. Its columns sum to one, so it is the intercept too."""
    knots = np.unique(np.quantile(hours, np.linspace(0, 1, np.clip(len(hours) // rows_a_knot, 2, MOST_TIME_KNOTS))))
    return np.column_stack([np.interp(hours, knots, peak) for peak in np.eye(len(knots))])


class Comparison:
    """Several ranges of one control, each set against the rows outside it. `inside` has a column a range."""

    def __init__(self, outcome: Floats, inside: Mask, held_equal: Floats, blocks: Positions) -> None:
        targets = np.column_stack([outcome, inside])
        # The small ridge only settles terms that repeat each other.
        gram = held_equal.T @ held_equal + 1e-6 * np.eye(held_equal.shape[1])
        remainders = targets - held_equal @ np.linalg.solve(gram, held_equal.T @ targets)
        self._outcome, self._free = remainders[:, 0], remainders[:, 1:]
        self._inside, self._blocks = inside, blocks
        self._unspent_share = 1 - (held_equal.shape[1] + 1) / len(outcome)

    def effect(self, column: int, rows: Mask | slice = slice(None)) -> Effect:
        inside, free, outcome = self._inside[rows, column], self._free[rows, column], self._outcome[rows]
        blocks = self._blocks[rows]
        # A side seen in only a few blocks is a few anecdotes, however many rows it has.
        seen = min(len(np.unique(blocks[side])) for side in (inside, ~inside))
        if min(inside.sum(), (~inside).sum()) < FEWEST_ROWS_A_SIDE or seen < FEWEST_BLOCKS:
            return Effect()
        information = free @ free
        if self._unspent_share < 0.4 or information < SMALLEST_FREE_SHARE * len(free) * inside.var():
            return Effect()
        size = float(free @ outcome / information)
        weights = np.bincount(blocks, free**2) / information
        pulls = np.bincount(blocks, free * (outcome - size * free)) / information
        # Leaving out a block at a time, with fewer degrees of freedom when a few blocks carry the comparison.
        variance = np.sum((pulls / np.maximum(1 - weights, 0.01)) ** 2)
        error = sqrt(max(variance / self._unspent_share, 1e-18))
        freedom = max(1.0, 1 / np.sum(weights**2) - 1)
        reach = float(stdtrit(freedom, 0.95)) * error
        strength = np.sign(size) * ndtri(max(stdtr(freedom, -abs(size) / error), 1e-300))
        return Effect(size, size - reach, size + reach, error, float(strength))
