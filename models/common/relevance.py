"""Bayesian ridge regression in which each group of columns learns its own prior variance.

The model is y = Xw + noise, with w_j ~ N(0, v_g) for each column j of group g, and noise ~ N(0, s²). Each round takes

    S = (XᵀX / s² + diag(1 / v))⁻¹        w = S Xᵀy / s²        d_g = Σ_j (1 − S_jj / v_g)
    v_g = Σ_j w_j² / (sparsity × d_g)      s² = |y − Xw|² / (n − Σ_g d_g)

With a sparsity of 1 this maximises the evidence: MacKay, "Bayesian interpolation", Neural Computation 4 (1992), and
Tipping, "Sparse Bayesian learning and the relevance vector machine", JMLR 1 (2001). scikit-learn has the cases of one
group (`BayesianRidge`) and of one column a group (`ARDRegression`), but nothing between them.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import cholesky, lapack

from models.common.contracts import Floats, Positions

START_VARIANCE = 1e-3
"""An effect of 3% for a standard deviation, where the target is a logarithm."""
VANISHED_VARIANCE = 1e-8
MIN_NOISE_VARIANCE = 1e-6


@dataclass(frozen=True)
class Priors:
    group: Positions
    """For each column, the number of its group. The other fields hold a value a group."""
    min_variance: Floats
    sparsity: Floats
    """Above 1, a group must explain more to stay."""


@dataclass(frozen=True)
class Posterior:
    weights: Floats
    covariance: Floats
    """Zero, like the weights, for the columns of a group that vanished."""
    noise_variance: float


def fit_relevance(design: Floats, target: Floats, priors: Priors, rounds: int) -> Posterior:
    """Returns the weights' posterior after so many rounds of the updates above."""
    group, floors = priors.group, priors.min_variance
    gram, moment = design.T @ design, design.T @ target
    noise = max(float(target.var()) / 2, MIN_NOISE_VARIANCE)
    prior = np.maximum(floors, START_VARIANCE)
    for _ in range(rounds):
        live = np.flatnonzero(prior[group] > VANISHED_VARIANCE)
        weights, root = np.zeros(len(group)), np.empty((0, 0))
        if not len(live):
            break
        precision = gram[np.ix_(live, live)] / noise + np.diag(1 / prior[group[live]])
        # S is root @ root.T, and the root takes a quarter of the work of an inverse.
        root = lapack.dtrtri(cholesky(precision, check_finite=False))[0]
        weights[live] = root @ (moment[live] @ root) / noise
        determined = np.bincount(group[live], 1 - np.sum(root**2, axis=1) / prior[group[live]], len(prior))
        prior = np.maximum(floors, np.bincount(group, weights**2, len(prior)) / (priors.sparsity * determined + 1e-9))
        squares = float(target @ target - weights @ (2 * moment - gram @ weights))
        noise = max(squares / max(len(target) - determined.sum(), 1), MIN_NOISE_VARIANCE)
    covariance = np.zeros(gram.shape)
    covariance[np.ix_(live, live)] = root @ root.T
    return Posterior(weights, covariance, noise)
