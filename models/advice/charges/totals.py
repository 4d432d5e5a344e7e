"""What the advice for finished heats adds up to: flux given away and avoidable misses, with 90% intervals.

An interval holds two doubts. One is how much the total varies from one month like this to the next, taken from its
variation between days. The other is the doubt about the controls' effects, which is the same error on every heat.
"""

from dataclasses import dataclass
from math import floor, log10
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from models.advice.charges.controls import control_prices, stated_miss_price
from models.common.contracts import Floats
from plant.config import Converter

Z_90 = NormalDist().inv_cdf(0.95)
FEWEST_DAYS = 3


@dataclass(frozen=True)
class Total:
    value: float
    margin: float
    """Half the width of the interval. It is NaN for heats of fewer than three days."""

    @property
    def decimals(self) -> int:
        """Returns the last decimal place worth showing: that of the margin's second digit, and at most one."""
        doubt = self.margin if self.margin > 0 else abs(self.value) / 10
        return min(1 - floor(log10(doubt)), 1) if doubt > 0 else 1

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin


@dataclass(frozen=True)
class Totals:
    """Each is what was charged or risked beyond the advice, and so is negative where the advice asks for more."""

    heats: int
    flux_t: Total | None
    """Of the priced controls that are weighed in kg. None where there are none."""
    materials: Total
    """The cost of all priced controls."""
    avoidable_misses: Total
    expected_misses: float
    """With the charges as made."""
    money: Total
    """Materials, and misses where they have a price."""

    @classmethod
    def of(cls, heats: pd.DataFrame, unit: Converter) -> Self:
        """Returns the totals of rows of `heat_charges` that have `tapped_at` and a `chance_charged`."""
        signals = heats["signals"].iloc[0]
        beyond = np.nan_to_num(np.array(heats["charged"].tolist(), float) - np.array(heats["advised"].tolist(), float))
        weighed = np.array([unit.measured[name].unit == "kg" for name in signals])
        materials = beyond @ np.array([control_prices(unit)[name] for name in signals])
        misses = (heats["chance_charged"] - heats["chance_advised"]).to_numpy(float)
        misses_error, miss_price = float(heats["chance_gap_error"].sum()), stated_miss_price(unit) or 0
        day, days = pd.factorize(heats["tapped_at"].dt.floor("D"))

        def total(by_heat: Floats, shared_error: float = 0) -> Total:
            by_day = np.bincount(day, by_heat - by_heat.mean())
            variance = by_day @ by_day * len(days) / (len(days) - 1) if len(days) >= FEWEST_DAYS else np.nan
            return Total(float(by_heat.sum()), Z_90 * float(np.sqrt(variance + shared_error**2)))

        return cls(
            heats=len(heats),
            flux_t=total(beyond @ weighed / 1000) if weighed.any() else None,
            materials=total(materials),
            avoidable_misses=total(misses, misses_error),
            expected_misses=float(heats["chance_charged"].sum()),
            money=total(materials + miss_price * misses, miss_price * misses_error),
        )
