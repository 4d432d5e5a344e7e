"""The pooled model, an additive model of log P (Hastie and Tibshirani, "Generalized Additive Models", 1990):

    log P = level(regime) + Σ_c offset_c(category c, such as the grade) + Σ_j [f_j(x_j) + g_j,regime(x_j)]

The curves f_j, which all regimes share, and each regime's own g_j are linear splines: a x + Σ_k b_k |x − knot_k|, and
for f_j a term in log x. Every line, set of bends and set of offsets is one group of `models.common.relevance`. So a
part without evidence vanishes, and a thin regime borrows the shape that the others show.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.relevance import Priors, fit_relevance
from models.common.stored import Array, Stored
from models.phosphorus.serving.kriging import KernelInputs, ResidualCovariance

GRID_POINTS = 17
SHARED_KNOTS = np.linspace(0.05, 0.95, 6)
REGIME_KNOTS = np.array([0.2, 0.5, 0.8])
MIN_REGIME_HEATS = 30
MAX_CATEGORY_VALUES = 100
SHARED_SPARSITY = 1.3
REGIME_SPARSITY = 3.0
"""Chosen on simulated shops. A regime's own curve must show more evidence than a shared one."""
FORCED_VARIANCE = 1e-3
SIGMA_PER_MAD = 1.48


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


class Splines(Stored):
    levels: Array
    """Mean log P of each regime."""
    offsets: dict[str, dict[str, float]]
    """By category, and then by its value."""
    curves: list[Curve]

    @classmethod
    def fit(
        cls,
        values: Floats,
        categories: pd.DataFrame,
        inputs: KernelInputs,
        log_p: Floats,
        regime_count: int,
        forced: Mask,
    ) -> Self:
        """Returns the model of these cleaned features. The line of a `forced` feature cannot vanish."""
        regime = inputs.regime
        grids = [_grid(column) for column in values.T]
        parts = [
            part
            for feature, grid in enumerate(grids)
            for part in _parts(feature, grid, values[:, feature], regime, bool(forced[feature]))
        ]
        seen = {
            str(name): column[column != ""].value_counts().index[:MAX_CATEGORY_VALUES].to_numpy(object)
            for name, column in categories.items()
        }
        blocks = [
            np.ones((len(log_p), 1)),
            np.eye(regime_count)[regime],
            *((categories[name].to_numpy(object)[:, None] == each).astype(float) for name, each in seen.items()),
            *(_columns(part, grids[part.feature], values[:, part.feature], regime) for part in parts),
        ]
        sparsity = [SHARED_SPARSITY if part.regime is None else REGIME_SPARSITY for part in parts]
        priors = Priors(
            group=np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]),
            min_variance=np.r_[1, 0.01, np.zeros(len(seen)), [part.min_variance for part in parts]],
            sparsity=np.r_[1, 1, np.ones(len(seen)), sparsity],
        )
        intercept, by_regime, *weights = _regress(np.hstack(blocks), priors, log_p - log_p.mean(), inputs)
        offsets = {name: dict(zip(each, weights.pop(0).tolist(), strict=True)) for name, each in seen.items()}

        effects = [np.zeros((regime_count, len(grid))) for grid in grids]
        for part, weight in zip(parts, weights, strict=True):
            effects[part.feature][slice(None) if part.regime is None else part.regime] += part.basis @ weight
        levels = log_p.mean() + intercept + by_regime
        for index in range(regime_count):
            own = values[regime == index] if np.any(regime == index) else values
            for feature, effect in enumerate(effects):
                average = np.interp(own[:, feature], grids[feature], effect[index]).mean()
                effect[index] -= average
                levels[index] += average
        return cls(
            levels=levels,
            offsets=offsets,
            curves=[Curve(feature=at, grid=grids[at], effects=each) for at, each in enumerate(effects) if each.any()],
        )

    def effects(self, values: Floats, categories: pd.DataFrame, regime: Positions) -> Floats:
        """Returns SHAP values of log P against the regime's average heat: the features, then the categories."""
        effects = np.zeros(values.shape)
        for index in np.unique(regime):
            rows = np.flatnonzero(regime == index)
            for curve in self.curves:
                effects[rows, curve.feature] = np.interp(values[rows, curve.feature], curve.grid, curve.effects[index])
        blank = [""] * len(values)
        offsets = [
            [each.get(key, 0) for key in categories.get(name, blank)] for name, each in sorted(self.offsets.items())
        ]
        return np.column_stack([effects, *offsets])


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
    at = np.unique(np.quantile(scaled, knots))
    bends = np.abs(scaled[:, None] - at)
    slope = scaled @ bends / len(scaled)
    return on_grid[:, None], np.abs(on_grid[:, None] - at) - bends.mean(axis=0) - on_grid[:, None] * slope


def _columns(part: _Part, grid: Floats, column: Floats, regime: Positions) -> Floats:
    rows = slice(None) if part.regime is None else regime == part.regime
    columns = np.zeros((len(column), part.basis.shape[1]))
    columns[rows] = np.column_stack([np.interp(column[rows], grid, shape) for shape in part.basis.T])
    return columns


def _regress(design: Floats, priors: Priors, target: Floats, inputs: KernelInputs) -> list[Floats]:
    """Each group's weights, by generalised least squares under the drift that a first, plain fit leaves."""
    fitted = design @ fit_relevance(design, target, priors, rounds=4).weights
    limit = max(4 * SIGMA_PER_MAD * float(np.median(np.abs(target - fitted))), 0.1)
    residuals = np.clip(target - fitted, -limit, limit)
    whitened = ResidualCovariance.fit(inputs, residuals).whiten(inputs, np.column_stack([design, fitted + residuals]))
    weights = fit_relevance(whitened[:, :-1], whitened[:, -1], priors, rounds=15).weights
    return [weights[priors.group == group] for group in range(len(priors.sparsity))]
