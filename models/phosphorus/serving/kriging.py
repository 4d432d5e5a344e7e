"""The lab correction: what the residuals of recently analysed heats say about this heat's.

Residuals r of log P are taken as a Gaussian process along the run of heats, with covariance K = Σ_p v_p R_p over the
correlations R_p of `_correlations`. With k the covariance between this heat and the known ones, simple kriging gives

    expected residual = kᵀ K⁻¹ r        its variance = k(this, this) − kᵀ K⁻¹ k

See Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), chapter 2. The variances v_p are fitted by
maximum likelihood, so the fit learns how much of a residual fades within a few heats, how much drifts for weeks, and
how much only like heats share. A shop without drift gets next to no correction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.optimize import nnls

from models.common.contracts import Floats, Positions
from models.common.stored import Array, Stored

FADING_TICKS = (1.5, 6, 30, 200, 1500)
"""Correlation times in steps of the clock, from the next heat to a campaign."""
BLOCK_HEATS = 100
FIT_BLOCKS = 30
CLOCK_BLOCKS = 10
MIN_NOISE_SHARE = 0.05
MIN_VARIANCE = 1e-6
NEW_ROUTE_VARIANCE = 0.15**2
"""Of the offset that heats on a new route share. No fit can learn it, so it is that of routes held out of training."""
OUTLIER_SIGMAS = 3.5
MIN_OUTLIER = 0.5
"""A residual beyond both is clipped, so that a mistyped lab result does not drag the following predictions."""


@dataclass(frozen=True)
class KernelInputs:
    """Where heats stand in the run and among each other."""

    clocks: Floats
    scaled: Floats
    """Standardised features."""
    regime: Positions
    novelty: Floats
    """From 0 for a usual heat to 1 for one on a route that the fit has not seen."""

    def __getitem__(self, rows: Positions) -> KernelInputs:
        return KernelInputs(self.clocks[rows], self.scaled[rows], self.regime[rows], self.novelty[rows])


class ResidualCovariance(Stored):
    """The variance of each part of a residual, in the order of `_correlations`. The first is the heat's own noise."""

    variances: Array
    clock: int
    """Which of the history's clocks tells best how far apart two heats are."""

    @classmethod
    def fit(cls, inputs: KernelInputs, residuals: Floats) -> Self:
        """Returns the likeliest variances over blocks of consecutive heats, taken as independent."""
        size = min(BLOCK_HEATS, len(residuals))
        blocks = np.arange(len(residuals))[-size * min(FIT_BLOCKS, len(residuals) // size) :].reshape(-1, size)

        def on_clock(clock: int, blocks: Positions, rounds: int) -> tuple[float, Floats]:
            parts = np.stack([_correlations(inputs[block], inputs[block], clock) for block in blocks], axis=1)
            return _fisher_scoring(parts, residuals[blocks], rounds)

        clock = max(range(inputs.clocks.shape[1]), key=lambda clock: on_clock(clock, blocks[-CLOCK_BLOCKS:], 2)[0])
        return cls(variances=on_clock(clock, blocks, 3)[1], clock=clock)

    def between(self, first: KernelInputs, second: KernelInputs) -> Floats:
        """Returns the covariance of each pair of heats."""
        fitted = np.tensordot(self.variances, _correlations(first, second, self.clock), 1)
        return fitted + NEW_ROUTE_VARIANCE * np.outer(first.novelty, second.novelty)

    def whiten(self, inputs: KernelInputs, columns: Floats) -> Floats:
        """Returns the rows recombined to have independent residuals, which keeps drift out of a regression."""
        blocks = np.array_split(np.arange(len(columns)), max(1, len(columns) // (2 * BLOCK_HEATS)))
        roots = (np.linalg.cholesky(self.between(inputs[block], inputs[block])) for block in blocks)
        return np.vstack(
            [solve_triangular(root, columns[block], lower=True) for root, block in zip(roots, blocks, strict=True)]
        )

    def krige(
        self, inputs: KernelInputs, earlier: KernelInputs, which: Positions, residuals: Floats
    ) -> tuple[Floats, Floats]:
        """Returns each heat's expected residual and its variance.

        Row i of `which` picks from `earlier` the heats whose residuals, in row i of `residuals`, were known to heat i.
        Both are padded at the end.
        """
        limit = max(OUTLIER_SIGMAS * float(np.sqrt(self.variances.sum())), MIN_OUTLIER)
        residuals = np.clip(residuals, -limit, limit)
        counts = np.isfinite(residuals).sum(axis=1)
        expected, variance = np.zeros(len(which)), np.zeros(len(which))
        for start in range(0, len(which), 50):
            rows = np.arange(start, min(start + 50, len(which)))
            used, local = np.unique(which[rows], return_inverse=True)
            among = self.between(earlier[used], earlier[used])
            towards = self.between(inputs[rows], earlier[used])
            variance[rows] = self.between(inputs[rows], inputs[rows]).diagonal()
            for row, picks, link in zip(rows, local, towards, strict=True):
                known = picks[: counts[row]]
                weights = np.linalg.solve(among[known][:, known], link[known])
                expected[row] = weights @ residuals[row, : counts[row]]
                variance[row] -= weights @ link[known]
        return expected, variance


def _fisher_scoring(parts: Floats, residuals: Floats, rounds: int) -> tuple[float, Floats]:
    """The log-likelihood, and the variance of each part. `parts` is by part, block, heat and heat."""
    count = len(parts)
    total = max(float(np.mean(residuals**2)), MIN_VARIANCE)
    variances = total * np.r_[0.5, np.full(count - 1, 0.5 / (count - 1))]
    for _ in range(rounds):
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        weighted = inverse @ residuals[..., None]
        observed = parts.reshape(count, -1) @ (weighted * weighted.swapaxes(1, 2)).ravel()
        products = inverse @ parts
        information = products.reshape(count, -1) @ products.swapaxes(2, 3).reshape(count, -1).T
        root = np.linalg.cholesky(information + 1e-6 * np.diag(information.diagonal() + 1))
        variances = nnls(root.T, np.linalg.solve(root, observed))[0]
        variances[0] = max(variances[0], MIN_NOISE_SHARE * total)
    covariance = np.tensordot(variances, parts, 1)
    misfit = np.sum(residuals * np.linalg.solve(covariance, residuals[..., None])[..., 0])
    return -0.5 * float(misfit + np.linalg.slogdet(covariance)[1].sum()), variances


def _correlations(first: KernelInputs, second: KernelInputs, clock: int) -> Floats:
    """For each part of the residual, its correlation between each pair of heats."""
    lag = np.abs(first.clocks[:, [clock]] - second.clocks[:, clock])
    width = max(1, first.scaled.shape[1])
    product = first.scaled @ second.scaled.T / width
    lengths = np.sum(first.scaled**2, axis=1)[:, None] / width + np.sum(second.scaled**2, axis=1) / width
    likeness = np.exp(-np.sqrt(np.maximum(lengths - 2 * product, 0)))
    # The floor keeps out subnormal numbers, on which linear algebra crawls.
    brief, short, medium, long, lasting = (np.exp(-np.minimum(lag / ticks, 30)) for ticks in FADING_TICKS)
    return np.stack(
        [
            first.clocks[:, [0]] == second.clocks[:, 0],
            *(brief, short, medium, long, lasting),
            *(short * likeness, medium * likeness, long * likeness),
            long * product,
            long * (first.regime[:, None] == second.regime),
        ]
    )
