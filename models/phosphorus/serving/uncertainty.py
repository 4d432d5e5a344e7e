"""From the errors known at each tap to a 90% interval and the chance of exceeding a limit."""

from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.intervals import LEVELS, NORMAL, Spread, recent_spread
from models.common.stored import Array, Stored
from models.phosphorus.history import History
from models.phosphorus.serving.predictor import Estimates

MEMORY = 500
MIN_SHOP_ERRORS = 20
MIN_REGIME_ERRORS = 60
"""With fewer of its own, a regime takes the whole shop's errors, and the wider of the two once it has some."""
MIN_LOG_SPREAD = 0.35


class Errors(Stored):
    """Out-of-sample errors in log P, each divided by its heat's scale."""

    known_at_s: Array = np.empty(0)
    regime: Array = np.empty(0)
    scaled: Array = np.empty(0)

    @classmethod
    def of(cls, history: History, rows: Positions, estimates: Estimates, unseen: Mask | None = None) -> Self:
        """Against each heat's first lab result, as of its time. `unseen` marks the heats not trained on."""
        results = history.first_results.iloc[rows]
        scaled = np.log(results["p_ppm"].to_numpy(float) / estimates.p_ppm) / estimates.scale
        usable = np.isfinite(scaled) & (history.trainable if unseen is None else history.trainable & unseen)[rows]
        known_at_s = _seconds(pd.DatetimeIndex(results["known_at"]))
        # A result stamped at or before its own tap must still not shape its own interval.
        known_at_s = np.maximum(known_at_s, _seconds(history.tapped_at[rows]) + 1)
        return cls(known_at_s=known_at_s[usable], regime=estimates.regime[usable].astype(float), scaled=scaled[usable])

    def __add__(self, later: "Errors") -> "Errors":
        return Errors(**{name: np.r_[getattr(self, name), getattr(later, name)] for name in Errors.model_fields})

    def latest(self) -> "Errors":
        """Those that later intervals can still use."""
        kept = pd.Series(-self.known_at_s).groupby(self.regime).rank(method="first").to_numpy() <= MEMORY
        return Errors(**{name: getattr(self, name)[kept] for name in Errors.model_fields})

    def spread(self, asked_at: pd.DatetimeIndex, estimates: Estimates, log_spread: float) -> Spread:
        """Quantiles of actual minus predicted P in ppm. Until errors are known, P's own scatter stands in."""
        normal = NORMAL * max(log_spread, MIN_LOG_SPREAD)
        shop, known = self._known(asked_at, None)
        quantiles = np.where(known >= MIN_SHOP_ERRORS, shop, normal / estimates.scale[:, None])
        for regime in np.unique(estimates.regime):
            rows = estimates.regime == regime
            own, known = self._known(asked_at[rows], int(regime))
            wider = np.where(LEVELS < 0.5, np.fmin(own, quantiles[rows]), np.fmax(own, quantiles[rows]))
            quantiles[rows] = np.select(
                [known >= MIN_REGIME_ERRORS, known >= MIN_SHOP_ERRORS], [own, wider], quantiles[rows]
            )
        return Spread(estimates.p_ppm[:, None] * np.expm1(quantiles * estimates.scale[:, None]))

    def _known(self, asked_at: pd.DatetimeIndex, regime: int | None) -> tuple[Floats, Positions]:
        """Quantiles of the errors known at each time, and in one column how many those were."""
        chosen = slice(None) if regime is None else self.regime == regime
        known_at = pd.to_datetime(np.round(self.known_at_s[chosen] * 1e6).astype(np.int64), unit="us", utc=True)
        count = np.searchsorted(np.sort(self.known_at_s[chosen]), _seconds(asked_at), side="right")
        return recent_spread(known_at, self.scaled[chosen], asked_at, MEMORY).quantiles, count[:, None]


def _seconds(times: pd.DatetimeIndex) -> Floats:
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).total_seconds(), float)
