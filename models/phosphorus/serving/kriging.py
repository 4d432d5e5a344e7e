"""The lab correction: what the errors on recently analysed heats say about the error on this one.

Errors in log P are taken as a Gaussian process along the run of heats, and this heat's is kriged from the known ones.
The fit learns how much of the error fades within a few heats, how much drifts for weeks, and how much is shared only
by heats that are alike, so a shop without drift gets next to no correction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.common.contracts import Floats, Positions
from models.common.stored import Array, Stored

FADING_TICKS = (1.5, 6, 30, 200, 1500)
BLOCK_HEATS = 100
FIT_BLOCKS = 30
CLOCK_BLOCKS = 10
MIN_NOISE_SHARE = 0.05
MIN_VARIANCE = 1e-6


@dataclass(frozen=True)
class Places:
    """Where heats stand in the run and among each other."""

    clocks: Floats
    scaled: Floats
    """Standardised features."""
    regime: Positions

    def __getitem__(self, rows: Positions) -> "Places":
        return Places(self.clocks[rows], self.scaled[rows], self.regime[rows])


class Drift(Stored):
    """The variance of each part of the error, in the order of `_correlations`; the first is each heat's own noise."""

    variances: Array
    clock: int
    """Which of the history's clocks tells best how far apart two heats are."""

    @classmethod
    def fit(cls, places: Places, errors: Floats) -> Self:
        """Maximum likelihood over blocks of consecutive heats, taken as independent."""
        size = min(BLOCK_HEATS, len(errors))
        blocks = np.arange(len(errors))[-size * min(FIT_BLOCKS, len(errors) // size) :].reshape(-1, size)

        def on_clock(clock: int, blocks: Positions, rounds: int) -> tuple[float, Floats]:
            parts = np.stack([_correlations(places[block], places[block], clock) for block in blocks], axis=1)
            return _fisher_scoring(parts, errors[blocks], rounds)

        clock = max(range(places.clocks.shape[1]), key=lambda clock: on_clock(clock, blocks[-CLOCK_BLOCKS:], 2)[0])
        return cls(variances=on_clock(clock, blocks, 3)[1], clock=clock)

    def covariance(self, first: Places, second: Places) -> Floats:
        return np.tensordot(self.variances, _correlations(first, second, self.clock), 1)

    def whiten(self, places: Places, columns: Floats) -> Floats:
        """Rows recombined so that their errors are independent, which keeps drift out of a regression's slopes."""
        from scipy.linalg import solve_triangular

        blocks = np.array_split(np.arange(len(columns)), max(1, len(columns) // (2 * BLOCK_HEATS)))
        roots = (np.linalg.cholesky(self.covariance(places[block], places[block])) for block in blocks)
        return np.vstack(
            [solve_triangular(root, columns[block], lower=True) for root, block in zip(roots, blocks, strict=True)]
        )

    def krige(self, places: Places, earlier: Places, which: Positions, errors: Floats) -> tuple[Floats, Floats]:
        """The expected error of each heat and its variance. Row i of `which` picks from `earlier` the heats whose
        errors, in row i of `errors`, were known to heat i; both are padded at the end."""
        # A mistyped lab result must not drag the following predictions with it.
        limit = max(3.5 * float(np.sqrt(self.variances.sum())), 0.5)
        errors = np.clip(errors, -limit, limit)
        counts = np.isfinite(errors).sum(axis=1)
        expected, variance = np.zeros(len(which)), np.zeros(len(which))
        for start in range(0, len(which), 50):
            rows = np.arange(start, min(start + 50, len(which)))
            used, local = np.unique(which[rows], return_inverse=True)
            among = self.covariance(earlier[used], earlier[used])
            towards = self.covariance(places[rows], earlier[used])
            variance[rows] = self.covariance(places[rows], places[rows]).diagonal()
            for row, picks, link in zip(rows, local, towards, strict=True):
                known = picks[: counts[row]]
                weights = np.linalg.solve(among[known][:, known], link[known])
                expected[row] = weights @ errors[row, : counts[row]]
                variance[row] -= weights @ link[known]
        return expected, variance


def _fisher_scoring(parts: Floats, errors: Floats, rounds: int) -> tuple[float, Floats]:
    """The log-likelihood, and the variance of each part. `parts` is by part, block, heat and heat."""
    from scipy.optimize import nnls

    count = len(parts)
    total = max(float(np.mean(errors**2)), MIN_VARIANCE)
    variances = total * np.r_[0.5, np.full(count - 1, 0.5 / (count - 1))]
    for _ in range(rounds):
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        weighted = inverse @ errors[..., None]
        observed = parts.reshape(count, -1) @ (weighted * weighted.swapaxes(1, 2)).ravel()
        products = inverse @ parts
        information = products.reshape(count, -1) @ products.swapaxes(2, 3).reshape(count, -1).T
        root = np.linalg.cholesky(information + 1e-6 * np.diag(information.diagonal() + 1))
        variances = nnls(root.T, np.linalg.solve(root, observed))[0]
        variances[0] = max(variances[0], MIN_NOISE_SHARE * total)
    covariance = np.tensordot(variances, parts, 1)
    misfit = np.sum(errors * np.linalg.solve(covariance, errors[..., None])[..., 0])
    return -0.5 * float(misfit + np.linalg.slogdet(covariance)[1].sum()), variances


def _correlations(first: Places, second: Places, clock: int) -> Floats:
    """For each part of the error, its correlation between each pair of heats."""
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
