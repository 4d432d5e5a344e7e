"""Intervals and exceedance chances from the errors known at the time of each prediction."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from models.common.contracts import Floats

LEVELS = np.linspace(0.005, 0.995, 199)
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
"""The standard normal quantiles, which stand in until errors are known."""
MIN_ERRORS = 5
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Spread:
    """For each prediction, quantiles of actual minus predicted at LEVELS. NaN with too few known errors."""

    quantiles: Floats

    def interval(self) -> tuple[Floats, Floats]:
        """Offsets of the central 90%."""
        return self.quantiles[:, 9], self.quantiles[:, -10]

    def chance_above(self, offset: Floats) -> Floats:
        below = (self.quantiles <= offset[:, None]).sum(axis=1)
        chance = 1 - (below + 0.5) / (len(LEVELS) + 1)
        return np.where(np.isnan(offset) | np.isnan(self.quantiles[:, 0]), np.nan, chance)


def recent_spread(known_at: pd.DatetimeIndex, residuals: Floats, asked_at: pd.DatetimeIndex, memory: int) -> Spread:
    """Conformal quantiles of the last `memory` residuals known by each of `asked_at`.

    Residuals are actual minus predicted, out of sample. Divide them by a local scale first to adapt faster.
    """
    usable = np.flatnonzero(np.isfinite(residuals) & known_at.notna())
    usable = usable[np.argsort(known_at[usable].as_unit("us").to_numpy("datetime64[us]"), kind="stable")]
    known, inverse = np.unique(
        known_at[usable].as_unit("us").searchsorted(asked_at.as_unit("us"), side="right"), return_inverse=True
    )
    windows = np.lib.stride_tricks.sliding_window_view(np.r_[np.full(memory, np.nan), residuals[usable]], memory)
    quantiles = np.empty((len(known), len(LEVELS)))
    for start in range(0, len(known), _ROWS_AT_ONCE):
        part = known[start : start + _ROWS_AT_ONCE]
        ordered = np.sort(windows[part], axis=1)  # NaN padding sorts last
        count = np.minimum(part, memory)[:, None]
        rank = np.clip(LEVELS * (count + 1) - 1, 0, np.maximum(count - 1, 0))
        below = np.take_along_axis(ordered, np.floor(rank).astype(int), axis=1)
        above = np.take_along_axis(ordered, np.ceil(rank).astype(int), axis=1)
        quantiles[start : start + len(part)] = np.where(
            count >= MIN_ERRORS, below + (above - below) * (rank % 1), np.nan
        )
    return Spread(quantiles[inverse])
