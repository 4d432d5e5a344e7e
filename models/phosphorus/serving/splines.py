"""The pooled model: log P as a regime's level, plus a grade's, plus a curve for each feature.

Every curve has a part that all regimes share and a part of each regime's own. Each part has its own prior variance,
learned from the data (automatic relevance determination), so a part without evidence vanishes and a thin regime
borrows the shape that the others show.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.stored import Array, Stored
from models.phosphorus.serving.kriging import Drift, Places

GRID_POINTS = 17
SHARED_KNOTS = np.linspace(0.05, 0.95, 6)
REGIME_KNOTS = np.array([0.2, 0.5, 0.8])
MIN_REGIME_HEATS = 30
MAX_GRADES = 100
SHARED_SPARSITY = 2.0
"""1 maximises the evidence. Above it, a part must explain more to stay."""
REGIME_SPARSITY = 4.0
START_VARIANCE = 1e-3
VANISHED_VARIANCE = 1e-8
FORCED_VARIANCE = 1e-3


class Curve(Stored):
    """A feature's effect on log P, linear between grid points: a row a regime, zero on that regime's average."""

    feature: int
    grid: Array
    effects: Array


@dataclass(frozen=True)
class _Part:
    """Columns of the regression that share a prior variance, as functions on their feature's grid."""

    feature: int
    basis: Floats
    regime: int | None = None
    min_variance: float = 0


@dataclass(frozen=True)
class _Priors:
    group: Positions
    """For each column, which of the priors below it has."""
    min_variance: Floats
    sparsity: Floats


class Splines(Stored):
    levels: Array
    """Mean log P of each regime."""
    grades: dict[str, float]
    curves: list[Curve]

    @classmethod
    def fit(
        cls, values: Floats, grade: "pd.Series[str]", places: Places, log_p: Floats, regime_count: int, forced: Mask
    ) -> Self:
        regime = places.regime
        grids = [_grid(column) for column in values.T]
        parts = [
            part
            for feature, grid in enumerate(grids)
            for part in _parts(feature, grid, values[:, feature], regime, bool(forced[feature]))
        ]
        grades = list(grade[grade != ""].value_counts().index[:MAX_GRADES])
        blocks = [
            np.ones((len(log_p), 1)),
            np.eye(regime_count)[regime],
            (grade.to_numpy(object)[:, None] == np.array(grades, object)).astype(float),
            *(_columns(part, grids[part.feature], values[:, part.feature], regime) for part in parts),
        ]
        priors = _Priors(
            group=np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]),
            min_variance=np.array([1, 0.01, 0, *(part.min_variance for part in parts)]),
            sparsity=np.array(
                [1, 1, 1, *(SHARED_SPARSITY if part.regime is None else REGIME_SPARSITY for part in parts)]
            ),
        )
        weights = _regress(np.hstack(blocks), priors, log_p - log_p.mean(), places)

        effects = [np.zeros((regime_count, len(grid))) for grid in grids]
        for part, weight in zip(parts, weights[3:], strict=True):
            effects[part.feature][slice(None) if part.regime is None else part.regime] += part.basis @ weight
        levels = log_p.mean() + weights[0] + weights[1]
        for index in range(regime_count):
            own = values[regime == index] if np.any(regime == index) else values
            for feature, effect in enumerate(effects):
                average = np.interp(own[:, feature], grids[feature], effect[index]).mean()
                effect[index] -= average
                levels[index] += average
        return cls(
            levels=levels,
            grades=dict(zip(grades, weights[2].tolist(), strict=True)),
            curves=[Curve(feature=at, grid=grids[at], effects=each) for at, each in enumerate(effects) if each.any()],
        )

    def effects(self, values: Floats, grade: "pd.Series[str]", regime: Positions) -> Floats:
        """SHAP values of log P against the regime's average heat: a column a feature, then the grade."""
        effects = np.zeros((len(values), values.shape[1] + 1))
        for index in np.unique(regime):
            rows = np.flatnonzero(regime == index)
            for curve in self.curves:
                effects[rows, curve.feature] = np.interp(values[rows, curve.feature], curve.grid, curve.effects[index])
        effects[:, -1] = [self.grades.get(name, 0) for name in grade]
        return effects


def _grid(column: Floats) -> Floats:
    steps = np.linspace(0, 1, GRID_POINTS)
    return np.union1d(np.quantile(column, steps), column.min() + steps * np.ptp(column))


def _parts(feature: int, grid: Floats, column: Floats, regime: Positions, forced: bool) -> list[_Part]:
    if _constant(column):
        return []
    line, bends = _shapes(grid, column, SHARED_KNOTS)
    parts = [_Part(feature, line, min_variance=FORCED_VARIANCE if forced else 0), _Part(feature, bends)]
    if column.min() > 0:
        # Mass balances and equilibria are products, so log P is often linear in a feature's logarithm.
        parts.append(_Part(feature, ((np.log(grid) - np.log(column).mean()) / np.log(column).std())[:, None]))
    for index in np.unique(regime):
        own = column[regime == index]
        if MIN_REGIME_HEATS <= len(own) < len(column) and not _constant(own):
            parts += [_Part(feature, shape, int(index)) for shape in _shapes(grid, own, REGIME_KNOTS)]
    return parts


def _constant(column: Floats) -> bool:
    return bool(np.ptp(column) <= 1e-9 * np.abs(column).max())


def _shapes(grid: Floats, column: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """A straight line and a bend at each knot, centred on the column."""
    on_grid, scaled = (grid - column.mean()) / column.std(), (column - column.mean()) / column.std()
    places = np.unique(np.quantile(scaled, knots))
    bends = np.abs(scaled[:, None] - places)
    slope = scaled @ bends / len(scaled)
    return on_grid[:, None], np.abs(on_grid[:, None] - places) - bends.mean(axis=0) - on_grid[:, None] * slope


def _columns(part: _Part, grid: Floats, column: Floats, regime: Positions) -> Floats:
    rows = slice(None) if part.regime is None else regime == part.regime
    columns = np.zeros((len(column), part.basis.shape[1]))
    columns[rows] = np.column_stack([np.interp(column[rows], grid, shape) for shape in part.basis.T])
    return columns


def _regress(design: Floats, priors: _Priors, target: Floats, places: Places) -> list[Floats]:
    """Each group's weights, by generalised least squares under the drift that a first, plain fit leaves."""
    fitted = design @ _relevance_fit(design, target, priors, rounds=4)
    limit = max(4 * 1.48 * float(np.median(np.abs(target - fitted))), 0.1)
    errors = np.clip(target - fitted, -limit, limit)
    whitened = Drift.fit(places, errors).whiten(places, np.column_stack([design, fitted + errors]))
    weights = _relevance_fit(whitened[:, :-1], whitened[:, -1], priors, rounds=15)
    return [weights[priors.group == group] for group in range(len(priors.sparsity))]


def _relevance_fit(design: Floats, target: Floats, priors: _Priors, rounds: int) -> Floats:
    """Bayesian ridge with a prior variance for each group of columns, by MacKay's updates."""
    from scipy.linalg import cholesky, lapack

    group, floors = priors.group, priors.min_variance
    gram, moment = design.T @ design, design.T @ target
    noise = max(float(target.var()) / 2, 1e-6)
    prior = np.maximum(floors, START_VARIANCE)
    for _ in range(rounds):
        live = np.flatnonzero(prior[group] > VANISHED_VARIANCE)
        weights = np.zeros(len(group))
        if not len(live):
            break
        precision = gram[np.ix_(live, live)] / noise + np.diag(1 / prior[group[live]])
        # The posterior covariance is root @ root.T, and its root takes a quarter of the work of an inverse.
        root = lapack.dtrtri(cholesky(precision, check_finite=False))[0]
        weights[live] = root @ (moment[live] @ root) / noise
        determined = np.bincount(group[live], 1 - np.sum(root**2, axis=1) / prior[group[live]], len(prior))
        prior = np.maximum(floors, np.bincount(group, weights**2, len(prior)) / (priors.sparsity * determined + 1e-9))
        noise = max(float(np.sum((target - design @ weights) ** 2) / max(len(target) - determined.sum(), 1)), 1e-6)
    return weights
