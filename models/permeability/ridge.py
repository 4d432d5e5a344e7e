"""Robust ridge regression, small enough to live in a model's JSON record.

With inputs x clipped and standardised, row weights w and a penalty λⱼ for each input, the slopes minimise

    Σᵢ wᵢ uᵢ (yᵢ − xᵢ·β)² + Σⱼ λⱼ βⱼ²

This is ridge regression (Hoerl and Kennard, Technometrics 12, 1970). The uᵢ = min(1, 2σ / |residualᵢ|) are Huber's
weights, found by reweighting (Holland and Welsch, Communications in Statistics A6, 1977).
"""

from dataclasses import dataclass

import numpy as np

from models.common.contracts import Floats, Mask
from models.common.stored import Array, Stored

HUBER_SIGMAS = 2.0
REWEIGHTINGS = 3
INDEX_PENALTY = 30.0
INDEX_LIMIT_SIGMAS = 50.0
"""The index's own movements are hardly clipped: a real upset must reach the forecast."""
INTERCEPT_LIMIT_SIGMAS = 4
NORMAL_90_SIGMAS = 1.645
"""Nine in ten normal values lie within this many standard deviations."""
USELESS_PENALTY_FACTOR = 20
"""A sparse ridge multiplies the penalty by this where a slope is zero."""


@dataclass(frozen=True)
class RidgeParameters:
    penalty: float
    """On the standardised signals other than the index; in rows' worth of evidence."""
    limit_sigmas: float
    """Where those signals are clipped."""
    robust: bool = True
    sparse: bool = False
    """Eases the penalty on the features that prove useful, and tightens it on the rest."""


class LinearModel(Stored):
    intercept: float = 0.0
    slopes: Array = np.empty(0)
    limits: Array = np.empty(0)

    def terms(self, features: Floats) -> Floats:
        """Returns the exact SHAP values of the leading columns against "no departure". No feature may be blank."""
        return np.asarray(features[:, : len(self.limits)].clip(-self.limits, self.limits) * self.slopes)


class Ridges:
    """Fits ridges to the same rows. `of_index` marks the index's own columns. No column may be all zero or blank.

    They share the standardised inputs and their products. scikit-learn's ridge would form those anew for each
    reweighting of each ridge, which took five times as long.
    """

    def __init__(self, features: Floats, target: Floats, weights: Floats, of_index: Mask) -> None:
        self.target, self.weights, self.of_index = target, weights, of_index
        size = np.sort(np.abs(features), axis=0)  # Blanks sort last.
        high = size[(0.9 * (np.isfinite(size).sum(axis=0) - 1)).astype(int), np.arange(size.shape[1])]
        # Set points seldom move, so their high quantile can be zero; a spike inflates the mean less than the variance.
        self._sigma = np.maximum(high / NORMAL_90_SIGMAS, np.nanmean(size, axis=0))
        self._standardised = np.where(np.isnan(features), 0, features / self._sigma)
        self._by_limit: dict[float, tuple[Floats, Floats]] = {}

    def fit(self, parameters: RidgeParameters, used: Mask) -> LinearModel:
        """Returns the model of the `used` columns."""
        limits = np.where(self.of_index, INDEX_LIMIT_SIGMAS, parameters.limit_sigmas)
        if parameters.limit_sigmas not in self._by_limit:
            clipped = self._standardised.clip(-limits, limits)
            self._by_limit[parameters.limit_sigmas] = clipped, _gram(clipped, self.weights)
        inputs, gram = self._by_limit[parameters.limit_sigmas]
        first_penalty = np.where(self.of_index, min(INDEX_PENALTY, parameters.penalty), parameters.penalty)

        penalty, weights, slopes = first_penalty, self.weights, np.zeros(len(used))
        for _ in range(REWEIGHTINGS if parameters.robust or parameters.sparse else 1):
            # Huber's weights lighten only a few rows, so only their products are formed again.
            lighter = weights < self.weights
            normal = gram - _gram(inputs[lighter], (self.weights - weights)[lighter]) + np.diag(penalty)
            slopes[used] = np.linalg.solve(normal[used][:, used], ((weights * self.target) @ inputs)[used])
            residuals = self.target - inputs @ slopes
            spread = residuals.std()
            if spread == 0:
                break
            if parameters.robust:
                weights = self.weights / np.maximum(1, np.abs(residuals) / (HUBER_SIGMAS * spread))
            if parameters.sparse:
                adapted = 1 / ((slopes / spread) ** 2 / 2 + 1 / (USELESS_PENALTY_FACTOR * parameters.penalty))
                penalty = np.where(self.of_index, first_penalty, adapted)
        bound = INTERCEPT_LIMIT_SIGMAS * spread
        intercept = float(np.average(np.clip(residuals, -bound, bound), weights=self.weights))
        sigma = self._sigma[used]
        return LinearModel(intercept=intercept, slopes=slopes[used] / sigma, limits=limits[used] * sigma)


def _gram(inputs: Floats, weights: Floats) -> Floats:
    weighted = inputs * np.sqrt(weights)[:, None]
    return np.asarray(weighted.T @ weighted)
