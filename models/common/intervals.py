"""Intervals and exceedance chances from the quantiles of a prediction's residual."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from models.common.contracts import Floats

LEVELS = np.linspace(0.005, 0.995, 199)
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
"""The standard normal quantiles, which stand in until errors are known."""
_FIVE_PERCENT = int(np.abs(LEVELS - 0.05).argmin())


@dataclass(frozen=True)
class Spread:
    """For each prediction, quantiles of actual minus predicted at LEVELS. NaN with no known residual."""

    quantiles: Floats

    def interval(self) -> tuple[Floats, Floats]:
        """Returns the offsets of the central 90%."""
        return self.quantiles[:, _FIVE_PERCENT], self.quantiles[:, -1 - _FIVE_PERCENT]

    def chance_above(self, offset: Floats) -> Floats:
        """Returns the chance that actual minus predicted exceeds each offset."""
        below = (self.quantiles <= offset[:, None]).sum(axis=1)
        chance = 1 - (below + 0.5) / (len(LEVELS) + 1)
        return np.where(np.isnan(offset) | np.isnan(self.quantiles[:, 0]), np.nan, chance)
