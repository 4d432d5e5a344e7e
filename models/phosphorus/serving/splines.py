"""The pooled model, an additive model of log P (Hastie and Tibshirani, "Generalized Additive Models", 1990):

    log P = level(regime) + Σ_c offset_c(category c) + Σ_j [f_j(x_j) + g_j,regime(x_j)] + Σ_j<k w_jk z_j z_k

The curves f_j, which all regimes share, and each regime's own g_j are a line and rounded bends, a z + Σ_k b_k
√((z − knot_k)² + r²), and for f_j a term in log x. Here z is x in standard deviations from its mean. The products are
those of the few strongest features, so that lime can count for more in a hot heat. Every line, set of bends and set of
offsets, and the set of products, is one group of `models.common.relevance`. So a part without evidence vanishes, and a
thin regime borrows the shape that the others show.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
lazy from sklearn.linear_model import Ridge

from models.common.contracts import Floats, Mask, Positions
from models.common.relevance import Priors, fit_relevance
from models.common.stored import Array, Stored
from models.phosphorus.serving.kriging import KernelInputs, ResidualCovariance

GRID_STEPS = np.linspace(0, 1, 17)
SHARED_KNOTS = np.linspace(0.05, 0.95, 5)
REGIME_KNOTS = np.array([0.5])
BEND_ROUNDING = 0.3
INTERACTING_FEATURES = 8
MIN_REGIME_HEATS = 30
MAX_CATEGORY_VALUES = 100
SHARED_SPARSITY = 1.8
REGIME_SPARSITY = 2.5
"""Chosen on simulated shops. A regime's own curve must show more evidence than a shared one."""
FORCED_VARIANCE = 1e-3
SIGMA_PER_MAD = 1.48


@dataclass(frozen=True)
class Pilot:
    """What a quick ridge regression shows before the model proper is fitted."""

    log_p: Floats
    """With the results that lie far from the ridge's estimate drawn in."""
    covariance: ResidualCovariance
    strongest: Positions
    """The features that move P most."""

    @classmethod
    def fit(cls, inputs: KernelInputs, categories: pd.DataFrame, log_p: Floats) -> Self:
        """Returns the findings of a ridge with one bend in each feature."""
        scaled, width = inputs.scaled, inputs.scaled.shape[1]
        groups = [_indicators(column).to_numpy() for _, column in categories.items()]
        design = np.hstack([scaled, np.abs(scaled), np.eye(inputs.regime.max() + 1)[inputs.regime], *groups])
        ridge = Ridge(alpha=10).fit(design, log_p)
        fitted = ridge.predict(design)
        limit = max(4 * SIGMA_PER_MAD * float(np.median(np.abs(log_p - fitted))), 0.1)
        residuals = np.clip(log_p - fitted, -limit, limit)
        effects = scaled * ridge.coef_[:width] + np.abs(scaled) * ridge.coef_[width : 2 * width]
        strongest = np.argsort(-effects.std(axis=0), kind="stable")[:INTERACTING_FEATURES]
        return cls(fitted + residuals, ResidualCovariance.rough(inputs, residuals), strongest)


class Curve(Stored):
    """A feature's effect on log P, linear between grid points: a row a regime, zero on that regime's average."""

    feature: int
    grid: Array
    effects: Array


class Interactions(Stored):
    features: list[int]
    means: Array
    """A row a regime."""
    weights: Array
    """Symmetric, with half of each product's weight on either side, which is how SHAP values share a product."""


@dataclass(frozen=True)
class _Part:
    """Columns of the regression that share a prior variance, as functions on their feature's grid."""

    basis: Floats
    regime: int | None = None
    min_variance: float = 0


class _Feature:
    """One feature's grid, its parts, and their blocks of columns in the regression."""

    def __init__(self, column: Floats, regime: Positions, regime_count: int, forced: bool) -> None:
        self.grid = grid = np.union1d(np.quantile(column, GRID_STEPS), column.min() + GRID_STEPS * np.ptp(column))
        points = np.arange(len(grid))
        # A row a heat, which interpolates any function on the grid.
        hats = np.maximum(1 - np.abs(np.interp(column, grid, points)[:, None] - points), 0)
        members = np.eye(regime_count)[regime]
        counts, shares = members.sum(axis=0), hats.mean(axis=0)
        # How each regime's heats are spread over the grid. A regime that has none is spread like the shop.
        self.shares = np.where(counts[:, None] > 0, members.T @ hats / np.maximum(counts, 1)[:, None], shares)
        self.parts: list[_Part] = []
        if not _constant(column):
            line, bends = _shapes(grid, shares, SHARED_KNOTS)
            self.parts += [_Part(line, min_variance=FORCED_VARIANCE * forced), _Part(bends)]
            if column.min() > 0:
                # Mass balances and equilibria are products, so log P is often linear in a feature's logarithm.
                self.parts.append(_Part(_standardised(np.log(grid), shares)[:, None]))
        for index, count in enumerate(counts):
            if MIN_REGIME_HEATS <= count < len(column) and not _constant(column[regime == index]):
                self.parts += [_Part(shape, index) for shape in _shapes(grid, self.shares[index], REGIME_KNOTS)]
        self.blocks = [
            hats @ part.basis * (1 if part.regime is None else members[:, [part.regime]]) for part in self.parts
        ]


class Splines(Stored):
    levels: Array
    """Mean log P of each regime."""
    offsets: dict[str, dict[str, float]]
    """By category, and then by its value."""
    curves: list[Curve]
    interactions: Interactions | None = None

    @classmethod
    def fit(
        cls,
        values: Floats,
        categories: pd.DataFrame,
        inputs: KernelInputs,
        pilot: Pilot,
        regime_count: int,
        forced: Mask,
    ) -> Self:
        """Returns the model of these cleaned features, by generalised least squares under the pilot's drift.

        The line of a `forced` feature cannot vanish.
        """
        regime, mean_log_p = inputs.regime, pilot.log_p.mean()
        features = [_Feature(column, regime, regime_count, bool(forced[at])) for at, column in enumerate(values.T)]
        parts = [part for feature in features for part in feature.parts]
        seen = {str(name): _indicators(column) for name, column in categories.items()}

        strongest = [int(at) for at in pilot.strongest if features[at].parts]
        means = np.reshape([features[at].shares @ features[at].grid for at in strongest], (-1, regime_count)).T
        centred = values[:, strongest] - means[regime]
        std = np.maximum(centred.std(axis=0), 1e-9)
        first, second = np.triu_indices(len(strongest), 1)
        pair_std = std[first] * std[second]

        blocks = [
            np.ones((len(values), 1)),
            np.eye(regime_count)[regime],
            centred[:, first] * centred[:, second] / pair_std,
            *(indicators.to_numpy() for indicators in seen.values()),
            *(block for feature in features for block in feature.blocks),
        ]
        widths = [block.shape[1] for block in blocks]
        sparsity = [SHARED_SPARSITY if part.regime is None else REGIME_SPARSITY for part in parts]
        priors = Priors(
            group=np.repeat(np.arange(len(blocks)), widths),
            min_variance=np.r_[1, 0.01, np.zeros(1 + len(seen)), [part.min_variance for part in parts]],
            sparsity=np.r_[np.ones(3 + len(seen)), sparsity],
        )
        whitened, _ = pilot.covariance.whiten(inputs, np.column_stack([*blocks, pilot.log_p - mean_log_p]))
        fitted = fit_relevance(whitened[:, :-1], whitened[:, -1], priors, rounds=10)
        intercept, by_regime, by_pair, *weights = np.split(fitted.weights, np.cumsum(widths)[:-1])

        offsets = {name: dict(zip(each.columns, weights.pop(0).tolist(), strict=True)) for name, each in seen.items()}
        levels, curves = mean_log_p + intercept + by_regime, []
        for at, feature in enumerate(features):
            effects = np.zeros(feature.shares.shape)
            for part in feature.parts:
                effects[slice(None) if part.regime is None else part.regime] += part.basis @ weights.pop(0)
            if effects.any():
                averages = np.sum(feature.shares * effects, axis=1)
                curves.append(Curve(feature=at, grid=feature.grid, effects=effects - averages[:, None]))
                levels += averages
        halves = np.zeros((len(strongest), len(strongest)))
        halves[first, second] = halves[second, first] = by_pair / pair_std / 2
        interactions = Interactions(features=strongest, means=means, weights=halves) if halves.any() else None
        return cls(levels=levels, offsets=offsets, curves=curves, interactions=interactions)

    def effects(self, values: Floats, categories: pd.DataFrame, regime: Positions) -> Floats:
        """Returns SHAP values of log P against the regime's average heat: the features, then the categories."""
        effects = np.zeros(values.shape)
        for index in np.unique(regime):
            rows = np.flatnonzero(regime == index)
            for curve in self.curves:
                effects[rows, curve.feature] = np.interp(values[rows, curve.feature], curve.grid, curve.effects[index])
        if pairs := self.interactions:
            centred = values[:, pairs.features] - pairs.means[regime]
            effects[:, pairs.features] += centred * (centred @ pairs.weights)
        blank = [""] * len(values)
        offsets = [
            [each.get(key, 0) for key in categories.get(name, blank)] for name, each in sorted(self.offsets.items())
        ]
        return np.column_stack([effects, *offsets])


def _indicators(category: pd.Series[str]) -> pd.DataFrame:
    """A column of ones and zeros for each of the commonest values."""
    seen = category[category != ""].value_counts().index[:MAX_CATEGORY_VALUES]
    return pd.DataFrame(seen.get_indexer(pd.Index(category))[:, None] == np.arange(len(seen)), None, seen, float)


def _constant(column: Floats) -> bool:
    return bool(np.ptp(column) <= 1e-9 * np.abs(column).max())


def _standardised(grid: Floats, shares: Floats) -> Floats:
    centred = grid - shares @ grid
    return np.asarray(centred / np.sqrt(shares @ centred**2))


def _shapes(grid: Floats, shares: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """A straight line and a bend at each knot, centred on heats that are spread over the grid in these shares."""
    line = _standardised(grid, shares)
    at = np.unique(np.interp(knots, shares.cumsum() - shares / 2, line))
    bends = np.hypot(line[:, None] - at, BEND_ROUNDING)
    return line[:, None], bends - shares @ bends - np.outer(line, (shares * line) @ bends)
