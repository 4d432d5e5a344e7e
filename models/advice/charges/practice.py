"""What like heats have been charged: the usual amounts for a heat's grade and hot metal, and how far others departed.

The usual amounts are a linear regression within the grade. The departures from it, relative to its size, fill a convex
region, which is cut off at an extreme quantile in each of many directions (a depth region; Tukey 1975).
"""

from typing import Self

import numpy as np
import pandas as pd

from models.advice.metallurgy import FLUXES, HOT_METAL_P, SILICON
from models.common.contracts import SEED, Floats, Mask
from models.common.stored import Array, Stored
lazy from models.advice.effects import wild

LIKENESS = (
    *(SILICON, HOT_METAL_P, "hot_metal_c_pct", "hot_metal_temp_c", "hot_metal_t", "scrap_t"),
    *("fesi_charge_kg", "double_slag", *FLUXES),
)
"""What a melter sets a charge by."""
EDGE_SHARE = 0.002
"""So many heats may lie beyond the edge of practice in any direction, so that no lone heat sets it."""
LONGEST_TAIL = 1.7
"""The edge lies at most so many times as far out as the 97th percentile; for a normal scatter it is 1.5 times. Real
records have a long tail of aborted heats and wrong entries, which is not practice."""
LIKE_WITHIN = 0.75
"""Heats are alike if their usual charges differ by up to so many of the grade's standard deviations."""
DIRECTIONS_A_CONTROL = 12
TYPO_FACTOR, TYPO_WIDTHS = 3, 2
RIDGE_HEATS = 1.0


class GradePractice(Stored):
    likeness: list[str]
    typical: Array
    """Three rows with a column for each signal of `likeness`: the low edge, the median and the high edge."""
    mean: Array
    slopes: Array
    lowest: Array
    highest: Array
    root: Array
    """A square root of the covariance of the departures."""
    normals: Array
    reach: Array
    """Practice is where `departure @ normals.T <= reach`."""

    @classmethod
    def fit(cls, heats: pd.DataFrame, controls: list[str]) -> Self:
        """Returns the practice of one grade's heats, which have no blank control."""
        likeness = [name for name in LIKENESS if name in heats and name not in controls and heats[name].notna().any()]
        amounts, width = heats[controls].to_numpy(float), len(controls)
        signals = heats[likeness].to_numpy(float)
        sound = np.where(wild(signals, TYPO_WIDTHS), np.nan, signals)
        typical = np.nanquantile(sound, [EDGE_SHARE, 0.5, 1 - EDGE_SHARE], axis=0).reshape(3, -1)
        design = _design(_filled(signals, typical), typical, likeness)
        penalty = np.diag(np.r_[0, RIDGE_HEATS * design[:, 1:].var(axis=0)] + 1e-9)

        kept = ~wild(amounts, TYPO_WIDTHS).any(axis=1)
        for _ in range(2):
            slopes = np.linalg.solve(design[kept].T @ design[kept] + penalty, design[kept].T @ amounts[kept])
            mean, lowest, highest = (summary(amounts[kept], axis=0) for summary in (np.mean, np.min, np.max))
            usual = np.clip(design @ slopes, lowest, highest)
            departures = (amounts - usual) / _size(usual, mean)
            kept &= ~_mistyped(amounts, usual, departures, np.quantile(np.abs(departures), 0.9, axis=0))

        values, vectors = np.linalg.eigh(departures[kept].T @ departures[kept] / kept.sum())
        spreads = np.sqrt(np.maximum(values, 0))
        root = (vectors * spreads) @ vectors.T
        slanted = np.random.default_rng(SEED).standard_normal((DIRECTIONS_A_CONTROL * (width - 1), width))
        normals = np.vstack([np.eye(width), slanted @ (vectors / np.maximum(spreads, 1e-4)) @ vectors.T])
        normals = np.vstack([normals, -normals])
        middle, wide, edge = np.quantile(departures[kept] @ normals.T, [0.5, 0.97, 1 - EDGE_SHARE], axis=0)
        reach = np.minimum(edge, middle + LONGEST_TAIL * (wide - middle)).clip(0)
        reach += LIKE_WITHIN * ((usual[kept] / _size(mean, mean)) @ normals.T).std(axis=0)
        return cls(
            likeness=likeness,
            typical=typical,
            mean=mean,
            slopes=slopes,
            lowest=amounts[kept].min(axis=0),
            highest=amounts[kept].max(axis=0),
            root=root,
            normals=normals,
            reach=reach,
        )

    def like_signals(self, heats: pd.DataFrame) -> Floats:
        """Returns the signals of `likeness`, with a blank as typical and an extreme value at the edge."""
        return _filled(heats.reindex(columns=self.likeness).to_numpy(float), self.typical)

    def hot_metal(self, heats: pd.DataFrame) -> Floats:
        """Returns three columns: one, and how far hot-metal Si and P are from typical, in about standard deviations."""
        low, median, high = self.typical.reshape(3, -1)
        scores = 5.75 * (self.like_signals(heats) - median) / np.maximum(high - low, 1e-9)
        picks = np.array(self.likeness, str)[:, None] == [SILICON, HOT_METAL_P]
        return np.column_stack([np.ones(len(heats)), scores @ picks])

    def usual(self, heats: pd.DataFrame) -> Floats:
        """Returns the amounts that such heats have had on average."""
        design = _design(self.like_signals(heats), self.typical, self.likeness)
        return np.clip(design @ self.slopes, self.lowest, self.highest)

    def size(self, usual: Floats) -> Floats:
        """Returns the amounts by which departures from these usual ones are divided."""
        return _size(usual, self.mean)

    def is_sound(self, amounts: Floats, usual: Floats) -> Mask:
        """Returns for each heat whether its amounts are all recorded, and none looks like a slipped decimal point."""
        wide = 1.645 * np.linalg.norm(self.root, axis=0)
        mistyped = _mistyped(amounts, usual, (amounts - usual) / self.size(usual), wide)
        return np.asarray(np.isfinite(amounts).all(axis=1) & ~mistyped)


def _filled(signals: Floats, typical: Floats) -> Floats:
    low, median, high = typical.reshape(3, -1)
    return np.asarray(np.clip(np.where(np.isnan(signals), median, signals), low, high))


def _design(signals: Floats, typical: Floats, likeness: list[str]) -> Floats:
    centred = signals - typical.reshape(3, -1)[1]
    # Charge models go by the weight of silicon, which is a product.
    factors = centred[:, np.isin(likeness, [SILICON, "hot_metal_t"])]
    return np.column_stack([np.ones(len(signals)), centred, factors.prod(axis=1) * (factors.shape[1] == 2)])


def _size(usual: Floats, mean: Floats) -> Floats:
    """Scatter grows with the amount, but does not vanish with it."""
    return np.asarray(np.maximum((np.abs(usual) + np.abs(mean)) / 2, 1e-9))


def _mistyped(amounts: Floats, usual: Floats, departures: Floats, wide: Floats) -> Mask:
    """A trial may lie far outside a narrow scatter, but not by a factor of three."""
    far = (np.abs(departures) > 3 * wide) & (wide > 0)
    return np.asarray((far & ((amounts > TYPO_FACTOR * usual) | (amounts < usual / TYPO_FACTOR))).any(axis=1))
