"""Robust ridge regression, small enough to live in a model's JSON record.

With inputs x clipped and standardised, row weights w and a penalty λⱼ for each input, the slopes minimise

    Σᵢ wᵢ uᵢ (yᵢ − xᵢ·β)² + Σⱼ λⱼ βⱼ²

This is ridge regression (Hoerl and Kennard, Technometrics 12, 1970). The uᵢ = min(1, 2σ / |residualᵢ|) are Huber's
weights, found by reweighting (Holland and Welsch, Communications in Statistics A6, 1977).
"""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.linear_model import ridge_regression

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
        """Returns the exact SHAP values of the leading columns against "no departure", which a blank also reads as."""
        return np.asarray(np.nan_to_num(features[:, : len(self.limits)].clip(-self.limits, self.limits)) * self.slopes)


def fit_ridge(
    features: Floats, target: Floats, weights: Floats, of_index: Mask, parameters: RidgeParameters
) -> LinearModel:
    """Returns the fitted model. `of_index` marks the index's own columns. No column may be all zero or blank."""
    size = np.sort(np.abs(features), axis=0)  # Blanks sort last.
    high = size[(0.9 * (np.isfinite(size).sum(axis=0) - 1)).astype(int), np.arange(size.shape[1])]
    # Set points seldom move, so their high quantile can be zero; a spike inflates the mean less than the variance.
    sigma = np.maximum(high / NORMAL_90_SIGMAS, np.nanmean(size, axis=0))
    limits = sigma * np.where(of_index, INDEX_LIMIT_SIGMAS, parameters.limit_sigmas)
    scaled = np.nan_to_num(np.clip(features, -limits, limits) / sigma)
    first_penalty = np.where(of_index, min(INDEX_PENALTY, parameters.penalty), parameters.penalty)

    penalty, row_weights = first_penalty, weights
    for _ in range(REWEIGHTINGS if parameters.robust or parameters.sparse else 1):
        # A column divided by √λ under a penalty of 1 is that column under a penalty of λ.
        root = np.sqrt(penalty)
        slopes = ridge_regression(scaled / root, target, 1.0, sample_weight=row_weights, check_input=False) / root
        residuals = target - scaled @ slopes
        spread = residuals.std()
        if spread == 0:
            break
        if parameters.robust:
            row_weights = weights / np.maximum(1, np.abs(residuals) / (HUBER_SIGMAS * spread))
        if parameters.sparse:
            adapted = 1 / ((slopes / spread) ** 2 / 2 + 1 / (USELESS_PENALTY_FACTOR * parameters.penalty))
            penalty = np.where(of_index, first_penalty, adapted)
    bound = INTERCEPT_LIMIT_SIGMAS * spread
    intercept = np.average(np.clip(residuals, -bound, bound), weights=weights)
    return LinearModel(intercept=float(intercept), slopes=slopes / sigma, limits=limits)
