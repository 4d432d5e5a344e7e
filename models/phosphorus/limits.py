"""Turndown limits, and how well the chances told the heats that would miss them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
lazy from scipy.stats import binom

from models.common.contracts import Floats
from plant.config import Converter

FLAG_CHANCE = 0.3
"""A heat is flagged from this chance of exceeding its limit. It is under a half because a miss costs more than a
false flag: the one sends off-grade steel on, the other waits for the lab."""
DIRECT_TAP_CHANCES = (0.01, 0.05)
CHANCE_BANDS = (0, *DIRECT_TAP_CHANCES, FLAG_CHANCE, np.inf)
CALIBRATION_LEVEL = 0.05
"""The chance of calling calibrated chances wrong, shared among the bands."""


def limits_ppm(grades: Iterable[str], unit: Converter) -> Floats:
    """Returns the turndown limit of each grade, or NaN where none is set."""
    names = list(grades)
    limit_ppm = {name: unit.turndown_limit_ppm(name) for name in set(names)}
    return np.array([limit_ppm[name] for name in names], float)


@dataclass(frozen=True)
class ChanceBand:
    """The heats whose chance of missing lay in [low, high)."""

    low: float
    high: float
    heats: int
    misses: int
    expected: float
    """The sum of their chances."""
    fewest: int
    most: int
    """The counts of misses that calibrated chances would give."""


def calibration(chance: pd.Series[float], over_limit: pd.Series[bool]) -> list[ChanceBand]:
    """Returns each band of chances that has heats, with the misses that it foretold and those that came."""
    bands = []
    for low, high in pairwise(CHANCE_BANDS):
        if (own := chance.between(low, high, inclusive="left")).any():
            heats, confidence = int(own.sum()), 1 - CALIBRATION_LEVEL / (len(CHANCE_BANDS) - 1)
            fewest, most = map(int, binom.interval(confidence, heats, chance[own].mean()))
            bands.append(ChanceBand(low, high, heats, int(over_limit[own].sum()), chance[own].sum(), fewest, most))
    return bands
