"""Which regime a heat belongs to: the nearest K-means centre among standardised features (equations 10-11)."""

import numpy as np
import pandas as pd
from pydantic import Field
lazy from sklearn.cluster import KMeans

from models.common.contracts import Floats, Positions
from models.common.stored import Array, Stored
from models.phosphorus.history import Cases
from models.phosphorus.scaling import Scaler

ALL = "all"
MIN_GRADE_HEATS = 3
WINSOR_TAIL = 0.005
GRADE_EMPHASIS = 30
"""A feature that grades explain wholly counts as this many more features that vary by chance."""


def regime_scaler(features: pd.DataFrame, grade: pd.Series[str]) -> Scaler:
    """Returns a scaler that standardises, and then stretches the features that differ between grades.

    Routes follow the order book, and a few telling features would drown among the many that vary by chance. Without
    grades, or with grades that are all made alike, this is the paper's plain z-score.
    """
    scaler = Scaler.fit(features, WINSOR_TAIL)
    scaled = pd.DataFrame(scaler.scale(features))
    by_grade = scaled.groupby(grade.to_numpy())
    within = ((scaled - by_grade.transform("mean")) ** 2).sum() / (scaled.count() - by_grade.ngroups).clip(lower=1)
    explained = (1 - within).clip(lower=0).to_numpy(float)
    return scaler.but(std=scaler.std / np.sqrt(1 + GRADE_EMPHASIS * explained))


class Partition(Stored):
    """Regimes in order of falling P."""

    names: list[str]
    scaler: Scaler
    centres: Array
    commonest: int = 0
    grade_routes: dict[str, int] = Field(default_factory=dict)
    """The regime in which each grade is usually made."""

    def assign(self, cases: Cases) -> Positions:
        """Returns each heat's regime, by the features that it has. With under half of them, its grade decides."""
        scaled = self.scaler.scale(cases.features)
        known = np.isfinite(scaled).sum(axis=1)
        nearest = np.where(known > 0, _nearest(scaled, self.centres), self.commonest)
        return np.where(2 * known < scaled.shape[1], self.route(cases.grade, nearest), nearest)

    def route(self, grade: pd.Series[str], otherwise: Positions) -> Positions:
        """Returns the regime in which each grade is usually made, or `otherwise` for a grade that has none."""
        routes = np.array([self.grade_routes.get(name, -1) for name in grade], np.intp)
        return np.where(routes >= 0, routes, otherwise)

    def refit(self, cases: Cases) -> Partition:
        """Returns K-means on these heats alone, started from the present centres so that each keeps its name."""
        scaler = regime_scaler(cases.features.filter(self.scaler.features), cases.grade)
        scaled = scaler.scale(cases.features)
        centres = scaler.scale(self.scaler.unscale(self.centres))
        nearest = _nearest(scaled, centres)
        if scaled.size:
            # A regime that these heats lack keeps its centre, where K-means would move it into another regime.
            made = np.unique(nearest)
            filled = np.where(np.isnan(scaled), centres[nearest], scaled)
            centres[made] = KMeans(len(made), init=centres[made], max_iter=3).fit(filled).cluster_centers_
            nearest = _nearest(scaled, centres)
        counts = pd.Series(nearest).groupby(cases.grade.to_numpy()).value_counts().unstack(fill_value=0)
        routes = counts[(counts.sum(axis=1) >= MIN_GRADE_HEATS) & (counts.index != "")].idxmax(axis=1)
        grade_routes = {str(grade): int(regime) for grade, regime in routes.items()}
        commonest = int(np.bincount(nearest).argmax())
        return self.but(scaler=scaler, centres=centres, commonest=commonest, grade_routes=grade_routes)


def single_regime() -> Partition:
    """Returns the partition of a shop that has no regimes."""
    return Partition(names=[ALL], scaler=Scaler.fit(pd.DataFrame(index=[0])), centres=np.empty((1, 0)))


def _nearest(scaled: Floats, centres: Floats) -> Positions:
    distances = np.column_stack([np.nansum((scaled - centre) ** 2, axis=1) for centre in centres])
    return np.asarray(distances.argmin(axis=1))
