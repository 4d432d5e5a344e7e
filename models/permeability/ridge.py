"""A ridge regression that shrugs off spikes, small enough to live in a model's JSON record."""

from dataclasses import dataclass

import numpy as np

from models.common.contracts import Floats, Mask

HUBER_SIGMAS = 2.0
REWEIGHTINGS = 3
INDEX_PENALTY = 30.0
INDEX_LIMIT = 50.0
"""The index's own movements are hardly clipped: a real upset must reach the forecast."""


@dataclass(frozen=True)
class Shrinkage:
    penalty: float
    """On the standardised signals other than the index; in rows' worth of evidence."""
    limit_sigmas: float
    """Where those signals are clipped."""
    robust: bool = True
    sparse: bool = False
    """Eases the penalty on the features that prove useful, and tightens it on the rest."""


@dataclass(frozen=True)
class Line:
    intercept: float
    slopes: list[float]
    limits: list[float]

    def terms(self, features: Floats) -> Floats:
        """Exact SHAP values of the leading columns against "no departure", which is also what a blank reads as."""
        limits = np.array(self.limits)
        return np.asarray(np.nan_to_num(np.clip(features[:, : len(limits)], -limits, limits)) * self.slopes)


def fit_line(features: Floats, target: Floats, weights: Floats, of_index: Mask, shrinkage: Shrinkage) -> Line:
    """`of_index` marks the columns taken from the index itself. No column may be all zero or blank."""
    size = np.sort(np.abs(features), axis=0)  # Blanks sort last.
    high = size[(0.9 * (np.isfinite(size).sum(axis=0) - 1)).astype(int), np.arange(size.shape[1])]
    # Set-points seldom move, so their high quantile can be zero; a spike inflates the mean less than the variance.
    sigma = np.maximum(high / 1.645, np.nanmean(size, axis=0))
    limits = sigma * np.where(of_index, INDEX_LIMIT, shrinkage.limit_sigmas)
    scaled = np.nan_to_num(np.clip(features, -limits, limits) / sigma)
    first_penalty = np.where(of_index, min(INDEX_PENALTY, shrinkage.penalty), shrinkage.penalty)

    penalty, row_weights = first_penalty, weights
    for _ in range(REWEIGHTINGS if shrinkage.robust or shrinkage.sparse else 1):
        rooted = scaled * np.sqrt(row_weights)[:, None]
        slopes = np.linalg.solve(rooted.T @ rooted + np.diag(penalty), scaled.T @ (row_weights * target))
        misses = target - scaled @ slopes
        spread = misses.std()
        if spread == 0:
            break
        if shrinkage.robust:
            row_weights = weights / np.maximum(1, np.abs(misses) / (HUBER_SIGMAS * spread))
        if shrinkage.sparse:
            penalty = np.where(of_index, first_penalty, 2 / ((slopes / spread) ** 2 + 0.1 / shrinkage.penalty))
    intercept = np.average(np.clip(misses, -4 * spread, 4 * spread), weights=weights)
    return Line(float(intercept), (slopes / sigma).tolist(), limits.tolist())
