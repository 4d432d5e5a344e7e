"""Which regime a heat belongs to: the nearest K-means centre among standardised features (equations 10-11)."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from models.common.contracts import Floats, Positions
from models.common.stored import Array, Stored
from models.phosphorus.history import Cases
from plant.config import Converter

ALL = "all"
HIT_TOLERANCE_PPM = {"LP": 15.0, "VLP": 10.0, "ULP": 6.0}
WIDEST_HIT_TOLERANCE_PPM = 20.0
MIN_GRADE_HEATS = 3
GRADE_EMPHASIS = 30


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
        return np.asarray((np.clip(values, self.low, self.high) - self.mean) / self.spread)

    def unscale(self, scaled: Floats) -> pd.DataFrame:
        return pd.DataFrame(scaled * self.spread + self.mean, columns=self.features)


def regime_scaler(features: pd.DataFrame, grade: "pd.Series[str]") -> Scaler:
    """Standardises, then stretches the features that differ between grades.

    Routes follow the order book, and a few telling features would drown among the many that vary by chance. Without
    grades, or with grades that are all made alike, this is the paper's plain z-score.
    """
    scaler = Scaler.fit(features)
    scaled = pd.DataFrame(scaler.scale(features))
    by_grade = scaled.groupby(grade.to_numpy())
    within = ((scaled - by_grade.transform("mean")) ** 2).sum() / (scaled.count() - by_grade.ngroups).clip(lower=1)
    explained = (1 - within).clip(lower=0).to_numpy(float)
    return scaler.model_copy(update={"spread": scaler.spread / np.sqrt(1 + GRADE_EMPHASIS * explained)})


class Partition(Stored):
    """Regimes in order of falling P."""

    names: list[str]
    scaler: Scaler
    centres: Array
    commonest: int = 0
    grade_routes: dict[str, int] = Field(default_factory=dict)
    """The regime in which each grade is usually made."""

    def assign(self, features: pd.DataFrame, grade: "pd.Series[str]") -> Positions:
        """By the features that a heat has. With under half of them, its grade decides where it can."""
        scaled = self.scaler.scale(features)
        known = np.isfinite(scaled).sum(axis=1)
        nearest = np.where(known > 0, _nearest(scaled, self.centres), self.commonest)
        return np.where(2 * known < scaled.shape[1], self.route(grade, nearest), nearest)

    def route(self, grade: "pd.Series[str]", otherwise: Positions) -> Positions:
        routes = np.array([self.grade_routes.get(name, -1) for name in grade], np.intp)
        return np.where(routes >= 0, routes, otherwise)

    def refit(self, cases: Cases) -> "Partition":
        """K-means on these heats alone, started from the present centres so that each regime keeps its name."""
        shared = [name for name in self.scaler.features if name in cases.features]
        scaler = regime_scaler(cases.features[shared], cases.grade)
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
