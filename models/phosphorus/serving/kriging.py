"""The lab correction: what the residuals of recently analysed heats say about this heat's.

Residuals r of log P are taken as a Gaussian process along the run of heats, with covariance K = Σ_p v_p R_p over the
correlations R_p of the PARTS. With k the covariance between this heat and the known ones, simple kriging gives

    expected residual = kᵀ K⁻¹ r        its variance = k(this, this) − kᵀ K⁻¹ k

See Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), chapter 2. The variances v_p are fitted by
maximum likelihood, so the fit learns how much of a residual fades within a few heats, how much drifts for weeks, and
how much only like heats share. A shop without drift gets little correction.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.optimize import nnls

from models.common.contracts import Floats, Mask, Positions
from models.common.stored import Array, Stored

FADING_TICKS = (1.5, 6, 30, 200, 1500)
"""Correlation times in steps of the clock, from the next heat to a campaign."""
PARTS = [
    (0, "none"),
    *((ticks, "all") for ticks in FADING_TICKS),
    *((ticks, "like heats") for ticks in FADING_TICKS[1:4]),
    (FADING_TICKS[3], "slopes"),
    (FADING_TICKS[3], "regime"),
]
"""Of a residual: how long each lasts, and what shares it. The first is the heat's own noise."""
BLOCK_HEATS = 100
FIT_BLOCKS = 30
ROUGH_BLOCKS = 6
INFORMATION_BLOCKS = 3
SCORING_STEPS = 2
UNSEEN_DRIFT = np.array([0, 0, 0, 0, 0.02, 0.1, 0, 0, 0, 0, 0])
"""Added to each part, as a share of the heat's own noise. A fit takes slow drift for an effect of the lining's age or
of the ore, so its own residuals show less drift than later ones will. Chosen on simulated shops."""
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
    """From 0 for a usual heat to 1 for one of a grade or route that the fit has not seen."""

    def __getitem__(self, rows: Positions) -> KernelInputs:
        return KernelInputs(self.clocks[rows], self.scaled[rows], self.regime[rows], self.novelty[rows])


class ResidualCovariance(Stored):
    """The variance of each of the PARTS of a residual."""

    variances: Array
    clock: int
    """Which of the history's clocks tells best how far apart two heats are."""

    @classmethod
    def rough(cls, inputs: KernelInputs, residuals: Floats) -> Self:
        """Returns the likeliest clock and its variances, judged on a few blocks of heats."""
        blocks = _blocks(len(residuals), ROUGH_BLOCKS)
        start = max(float(np.mean(residuals**2)), MIN_VARIANCE) * np.r_[0.5, np.full(len(PARTS) - 1, 0.05)]
        fits = []
        for clock in range(inputs.clocks.shape[1]):
            parts = _parts(inputs, blocks, clock)
            variances = _fisher_scoring(parts, residuals[blocks], start)
            covariance = np.tensordot(variances, parts, 1)
            misfit = np.sum(residuals[blocks] * np.linalg.solve(covariance, residuals[blocks, None])[..., 0])
            fits.append((misfit + np.linalg.slogdet(covariance)[1].sum(), clock, variances))
        _, clock, variances = min(fits)
        return cls(variances=variances + variances[0] * UNSEEN_DRIFT, clock=clock)

    def refined(self, inputs: KernelInputs, residuals: Floats) -> Self:
        """Returns the likeliest variances of these residuals, sought from the present ones."""
        blocks = _blocks(len(residuals), FIT_BLOCKS)
        variances = _fisher_scoring(_parts(inputs, blocks, self.clock), residuals[blocks], self.variances)
        return self.but(variances=variances + variances[0] * UNSEEN_DRIFT)

    def between(self, first: KernelInputs, second: KernelInputs) -> Floats:
        """Returns the covariance of each pair of heats."""
        covariance = np.outer(NEW_ROUTE_VARIANCE * first.novelty, second.novelty)
        pairs = _Pairs(first, second, self.clock)
        for variance, part in zip(self.variances, PARTS, strict=True):
            if variance:
                covariance += variance * pairs.correlation(*part)
        return covariance

    def whiten(self, inputs: KernelInputs, columns: Floats) -> tuple[Floats, Floats]:
        """Returns each row less what the rows before it foretell, in standard deviations, and those deviations.

        Such rows have independent residuals, which keeps drift out of a regression.
        """
        whitened, std = np.empty(columns.shape), np.empty(len(columns))
        for block in np.array_split(np.arange(len(columns)), max(1, len(columns) // (2 * BLOCK_HEATS))):
            root = np.linalg.cholesky(self.between(inputs[block], inputs[block]))
            whitened[block] = solve_triangular(root, columns[block], lower=True, check_finite=False)
            std[block] = root.diagonal()
        return whitened, std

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
                weights = np.linalg.solve(among.take(known, 0).take(known, 1), link[known])
                expected[row] = weights @ residuals[row, : counts[row]]
                variance[row] -= weights @ link[known]
        return expected, variance


def _blocks(heats: int, most: int) -> Positions:
    """Runs of consecutive heats, a row each, spread over the history. The likelihood takes them as independent."""
    size = min(BLOCK_HEATS, heats)
    return np.linspace(heats - size, 0, min(most, heats // size)).astype(int)[:, None] + np.arange(size)


def _parts(inputs: KernelInputs, blocks: Positions, clock: int) -> Floats:
    """Correlations by part, block, heat and heat."""
    parts = np.empty((len(PARTS), *blocks.shape, blocks.shape[1]))
    for at, block in enumerate(blocks):
        pairs = _Pairs(inputs[block], inputs[block], clock)
        parts[:, at] = [pairs.correlation(*part) for part in PARTS]
    return parts


def _fisher_scoring(parts: Floats, residuals: Floats, variances: Floats) -> Floats:
    """The variances after some steps toward the greatest likelihood, none of them negative."""
    count, least_noise = len(parts), MIN_NOISE_SHARE * max(float(np.mean(residuals**2)), MIN_VARIANCE)
    # The information differs little between blocks and only sets the length of a step, so a few blocks give it.
    few = slice(None, None, -(-len(residuals) // INFORMATION_BLOCKS))
    for _ in range(SCORING_STEPS):
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        weighted = inverse @ residuals[..., None]
        score = parts.reshape(count, -1) @ (weighted * weighted.swapaxes(1, 2) - inverse).ravel()
        products = inverse[few] @ parts[:, few]
        information = products.reshape(count, -1) @ products.swapaxes(2, 3).reshape(count, -1).T
        information *= len(residuals) / len(residuals[few])
        root = np.linalg.cholesky(information + 1e-6 * np.diag(information.diagonal() + 1))
        variances = nnls(root.T, np.linalg.solve(root, information @ variances + score))[0]
        variances[0] = max(variances[0], least_noise)
    return variances


class _Pairs:
    """Each of some heats beside each of some others."""

    def __init__(self, first: KernelInputs, second: KernelInputs, clock: int) -> None:
        self._first, self._second = first, second
        lag = np.abs(first.clocks[:, [clock]] - second.clocks[:, clock])
        # The floor keeps out subnormal numbers, on which linear algebra crawls.
        self._fading = cache(lambda ticks: np.exp(np.maximum(lag / -ticks, -30)))

    def correlation(self, ticks: float, shared_by: str) -> Floats | Mask:
        """Returns the correlation of one of PARTS."""
        first, second = self._first, self._second
        match shared_by:
            case "none":
                return np.equal.outer(first.clocks[:, 0], second.clocks[:, 0])
            case "like heats":
                return np.asarray(self._fading(ticks) * self._likeness)
            case "slopes":
                return np.asarray(self._fading(ticks) * self._product)
            case "regime":
                return np.asarray(self._fading(ticks) * np.equal.outer(first.regime, second.regime))
        return np.asarray(self._fading(ticks))

    @cached_property
    def _product(self) -> Floats:
        return np.asarray(self._first.scaled @ self._second.scaled.T / max(1, self._first.scaled.shape[1]))

    @cached_property
    def _likeness(self) -> Floats:
        lengths = [np.sum(each.scaled**2, 1) / max(1, each.scaled.shape[1]) for each in (self._first, self._second)]
        return np.asarray(np.exp(-np.sqrt(np.maximum(np.add.outer(*lengths) - 2 * self._product, 0))))
