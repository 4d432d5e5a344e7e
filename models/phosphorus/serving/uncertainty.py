"""From the residuals known at each tap to the distribution of a heat's P."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.intervals import LEVELS, NORMAL, Spread
from models.common.residuals import Residuals
from models.common.stored import Array
from models.phosphorus.history import History
from models.phosphorus.serving.predictor import Estimates, Learned

MIN_SHOP_RESIDUALS = 20
MIN_REGIME_RESIDUALS = 60
"""With fewer of its own, a regime takes the whole shop's residuals, and the wider of the two once it has some."""
MIN_LOG_STD = 0.35
GRADE_DECAY = 0.98
GRADE_PRIOR_HEATS = 15
"""A grade's last 50 or so residuals count against this many of its regime's. Both were chosen on simulated shops."""
MAX_SIZE_RATIO = 5


class HeatResiduals(Residuals):
    """Of log P, by regime."""

    grade: Array = np.empty(0)
    """A checksum of the grade's name."""


@dataclass(frozen=True)
class Distribution:
    """Of each heat's P."""

    median_ppm: Floats
    spread: Spread

    @property
    def quantiles_ppm(self) -> Floats:
        """Returns a row a heat, with the quantiles at `intervals.LEVELS`."""
        return self.median_ppm[:, None] + self.spread.quantiles

    def interval(self) -> tuple[Floats, Floats]:
        """Returns the ends of the 90% interval, which holds the median even if all residuals fell on one side."""
        below, above = self.spread.interval()
        return self.median_ppm + np.minimum(below, 0), self.median_ppm + np.maximum(above, 0)

    def chance_above(self, limit_ppm: Floats) -> Floats:
        """Returns the chance that P exceeds each limit."""
        return self.spread.chance_above(limit_ppm - self.median_ppm)


def residuals_of(history: History, rows: Positions, estimates: Estimates, unseen: Mask | bool = True) -> HeatResiduals:
    """Returns the scaled residuals of the heats not trained on, each as of its first lab result."""
    results = history.first_results.iloc[rows]
    scaled = np.log(results["p_ppm"].to_numpy(float) / estimates.p_ppm) / estimates.scale
    # A result stamped at or before its own tap must still not shape its own interval.
    known_at = results["known_at"].clip(lower=pd.Series(history.tapped_at[rows] + pd.Timedelta(seconds=1), rows))
    scaled = np.where(history.trainable[rows] & unseen, scaled, np.nan)
    return HeatResiduals.of(pd.DatetimeIndex(known_at), scaled, estimates.regime, grade=_checksums(estimates))


def distribution(
    residuals: HeatResiduals, asked_at: pd.DatetimeIndex, estimates: Estimates, learned: Learned
) -> Distribution:
    """Returns the distributions from the residuals known at each time. Until some are, P's own scatter stands in."""
    quantiles: Floats = np.where(
        residuals.count(asked_at)[:, None] >= MIN_SHOP_RESIDUALS,
        residuals.quantiles(asked_at),
        NORMAL * max(learned.log_std, MIN_LOG_STD) / estimates.scale[:, None],
    )
    for regime in np.unique(estimates.regime):
        rows, alike = estimates.regime == regime, residuals.take(residuals.segment == regime)
        own, known = alike.quantiles(asked_at[rows]), alike.count(asked_at[rows])[:, None]
        wider = np.where(LEVELS < 0.5, np.fmin(own, quantiles[rows]), np.fmax(own, quantiles[rows]))
        # Sixty residuals do not tell a chance of one in a hundred.
        beyond = (np.minimum(LEVELS, 1 - LEVELS) * (known + 1) < 1) & learned.adaptive
        enough = [(known >= MIN_REGIME_RESIDUALS) & ~beyond, known >= MIN_SHOP_RESIDUALS]
        quantiles[rows] = np.select(enough, [own, wider], quantiles[rows])
    if learned.adaptive:
        quantiles *= _grade_factors(residuals, asked_at, _checksums(estimates), np.abs(quantiles).mean(axis=1))[:, None]
    offsets_ppm = estimates.p_ppm[:, None] * np.expm1(quantiles * estimates.scale[:, None])
    return Distribution(estimates.p_ppm, Spread(offsets_ppm))


def _grade_factors(residuals: HeatResiduals, asked_at: pd.DatetimeIndex, grade: Floats, usual_size: Floats) -> Floats:
    """How large each grade's recent residuals are beside the usual ones, so that a new or hard grade gets its due."""
    factors, usual_size = np.ones(len(grade)), np.maximum(usual_size, 1e-9)
    for checksum in np.intersect1d(grade, residuals.grade):
        rows, own = grade == checksum, residuals.take(residuals.grade == checksum)
        known = own.count(asked_at[rows])
        back = known[:, None] - 1 - np.arange(round(4 / (1 - GRADE_DECAY)))
        weights = (back >= 0) * GRADE_DECAY ** np.arange(back.shape[1])
        sizes = np.minimum(np.abs(own.scaled)[np.maximum(back, 0)] / usual_size[rows, None], MAX_SIZE_RATIO)
        factors[rows] = ((weights * sizes).sum(axis=1) + GRADE_PRIOR_HEATS) / (weights.sum(axis=1) + GRADE_PRIOR_HEATS)
    return factors


def _checksums(estimates: Estimates) -> Floats:
    return np.array([crc32(name.encode()) for name in estimates.heats.cases.grade], float)
