"""What each regime has run. Outside it a plan gets no number, because the model would only repeat the edge."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Positions
from models.phosphorus.features import Columns
from models.phosphorus.serving.cleaning import MIN_REGIME_HEATS

REACH_FEATURES = ("basicity", "cao_kg_t")
"""Each flux can be within its own range while all together are not."""
MARGIN_OF_RANGE = 0.05
MARGIN_OF_VALUE = 0.1
"""A plan may pass the range by the smaller of these, since ordinary heats set small records all the time."""


@dataclass(frozen=True)
class OutOfReach:
    signal: str
    value: float
    low: float
    high: float
    """The range seen."""


@dataclass(frozen=True)
class Reach:
    ranges: dict[str, Floats]
    """By signal: the least and the greatest value, each by regime."""

    @classmethod
    def of(cls, sound: pd.DataFrame, regime: Positions, regime_count: int) -> Reach:
        """Returns the ranges of these values, from which the suspect ones were left out."""
        owns = [sound[regime == index] for index in range(regime_count)]
        owns = [own if len(own) >= MIN_REGIME_HEATS else sound for own in owns]
        ends = np.array([[own.min() for own in owns], [own.max() for own in owns]], float)
        ranges = {str(name): ends[:, :, at] for at, name in enumerate(sound.columns)}
        if "age" in ranges:
            ranges["age"] = np.tile([[0], [sound["age"].max()]], regime_count)
        return cls(ranges)

    def beyond(self, given: Columns, derived: Columns, regime: Positions) -> list[list[OutOfReach]]:
        """Returns for each plan its given values that are out of reach or, if there are none, its derived ones."""
        own, following = self._outside(given, regime), self._outside(derived, regime)
        return [first or second for first, second in zip(own, following, strict=True)]

    def _outside(self, values: Columns, regime: Positions) -> list[list[OutOfReach]]:
        found: list[list[OutOfReach]] = [[] for _ in regime]
        for name in (name for name in values if name in self.ranges):
            low, high = ends = self.ranges[name][:, regime]
            below, above = np.minimum(MARGIN_OF_RANGE * (high - low), MARGIN_OF_VALUE * np.abs(ends))
            for row in np.flatnonzero((values[name] < low - below) | (values[name] > high + above)):
                found[row].append(OutOfReach(name, values[name][row], low[row], high[row]))
        return found
