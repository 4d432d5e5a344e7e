"""Which regime a heat belongs to: the nearest K-means centre among standardised features (equations 10-11)."""

from typing import Self

import numpy as np
import pandas as pd

from models.contracts import Floats
from models.phosphorus.history import Cases
from models.phosphorus.stored import Array, Positions, Stored
from plant.config import Converter

ALL = "all"
HIT_TOLERANCE_PPM = {"LP": 15.0, "VLP": 10.0, "ULP": 6.0}
WIDEST_HIT_TOLERANCE_PPM = 20.0
MIN_GRADE_HEATS = 3


def hit_tolerance_ppm(regime: str, unit: Converter) -> float:
    return (HIT_TOLERANCE_PPM | unit.hit_tolerance_ppm).get(regime, WIDEST_HIT_TOLERANCE_PPM)


class Scaler(Stored):
    """Winsorizes, then standardises. Missing values stay missing."""

    features: list[str]
    low: Array
    high: Array
    mean: Array
    spread: Array

    @classmethod
    def fit(cls, features: pd.DataFrame, tail: float = 0.005) -> Self:
        values = features.to_numpy(float)
        low, high = np.nanquantile(values, [tail, 1 - tail], axis=0).reshape(2, -1)
        clipped = np.clip(values, low, high)
        spread = np.nanstd(clipped, axis=0)
        return cls(
            features=list(features.columns),
            low=low,
            high=high,
            mean=np.nanmean(clipped, axis=0),
            spread=np.where(high > low, spread, 1),
        )

    def scale(self, features: pd.DataFrame) -> Floats:
        values = features.reindex(columns=self.features).to_numpy(float)
        return (np.clip(values, self.low, self.high) - self.mean) / self.spread

    def unscale(self, scaled: Floats) -> pd.DataFrame:
        return pd.DataFrame(scaled * self.spread + self.mean, columns=self.features)


class Partition(Stored):
    """Regimes in order of falling P."""

    names: list[str]
    scaler: Scaler
    centres: Array
    commonest: int = 0
    grade_routes: dict[str, int] = {}
    """The regime in which each grade is usually made."""

    def assign(self, cases: Cases) -> Positions:
        """By the features that a heat has. With under half of them, its grade decides where it can."""
        scaled = self.scaler.scale(cases.features)
        known = np.isfinite(scaled).sum(axis=1)
        nearest = np.where(known > 0, _nearest(scaled, self.centres), self.commonest)
        return np.where(2 * known < scaled.shape[1], self.route(cases.grade, nearest), nearest)

    def route(self, grade: "pd.Series[str]", otherwise: Positions) -> Positions:
        routes = np.array([self.grade_routes.get(name, -1) for name in grade], np.intp)
        return np.where(routes >= 0, routes, otherwise)

    def refit(self, cases: Cases) -> "Partition":
        """K-means on these heats alone, started from the present centres so that each regime keeps its name."""
        shared = [name for name in self.scaler.features if name in cases.features]
        scaler = Scaler.fit(cases.features[shared])
        scaled = scaler.scale(cases.features)
        centres = scaler.scale(self.scaler.unscale(self.centres))
        for _ in range(3):
            nearest = _nearest(scaled, centres)
            means = pd.DataFrame(scaled).groupby(nearest).mean().reindex(range(len(centres))).to_numpy(float)
            centres = np.where(np.isnan(means), centres, means)
        counts = pd.Series(nearest).groupby(cases.grade.to_numpy()).value_counts().unstack(fill_value=0)
        routes = counts[(counts.sum(axis=1) >= MIN_GRADE_HEATS) & (counts.index != "")].idxmax(axis=1)
        return Partition(
            names=self.names,
            scaler=scaler,
            centres=centres,
            commonest=int(np.bincount(nearest).argmax()),
            grade_routes={str(grade): int(regime) for grade, regime in routes.items()},
        )


def single_regime() -> Partition:
    nothing = np.empty(0)
    scaler = Scaler(features=[], low=nothing, high=nothing, mean=nothing, spread=nothing)
    return Partition(names=[ALL], scaler=scaler, centres=np.empty((1, 0)))


def _nearest(scaled: Floats, centres: Floats) -> Positions:
    distances = np.column_stack([np.nansum((scaled - centre) ** 2, axis=1) for centre in centres])
    return np.asarray(distances.argmin(axis=1))
