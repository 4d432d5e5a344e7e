"""From the residuals known at each tap to the distribution of a heat's P."""

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.intervals import LEVELS, NORMAL, Spread
from models.common.residuals import Residuals
from models.phosphorus.history import History
from models.phosphorus.serving.predictor import Estimates, Learned

MIN_SHOP_RESIDUALS = 20
MIN_REGIME_RESIDUALS = 60
"""With fewer of its own, a regime takes the whole shop's residuals, and the wider of the two once it has some."""
MIN_LOG_STD = 0.35


def residuals_of(history: History, rows: Positions, estimates: Estimates, unseen: Mask | bool = True) -> Residuals:
    """Returns the scaled residuals of log P of the heats not trained on, each as of its first lab result."""
    results = history.first_results.iloc[rows]
    scaled = np.log(results["p_ppm"].to_numpy(float) / estimates.p_ppm) / estimates.scale
    # A result stamped at or before its own tap must still not shape its own interval.
    known_at = results["known_at"].clip(lower=pd.Series(history.tapped_at[rows] + pd.Timedelta(seconds=1), rows))
    usable = history.trainable[rows] & unseen
    return Residuals.of(pd.DatetimeIndex(known_at), np.where(usable, scaled, np.nan), estimates.regime)


def spread(residuals: Residuals, asked_at: pd.DatetimeIndex, estimates: Estimates, learned: Learned) -> Spread:
    """Returns quantiles of actual minus predicted P in ppm. Until residuals are known, P's own scatter stands in."""
    quantiles: Floats = np.where(
        residuals.count(asked_at)[:, None] >= MIN_SHOP_RESIDUALS,
        residuals.quantiles(asked_at),
        NORMAL * max(learned.log_std, MIN_LOG_STD) / estimates.scale[:, None],
    )
    for regime in np.unique(estimates.regime):
        rows, alike = estimates.regime == regime, residuals.take(residuals.segment == regime)
        own, known = alike.quantiles(asked_at[rows]), alike.count(asked_at[rows])[:, None]
        wider = np.where(LEVELS < 0.5, np.fmin(own, quantiles[rows]), np.fmax(own, quantiles[rows]))
        enough = [known >= MIN_REGIME_RESIDUALS, known >= MIN_SHOP_RESIDUALS]
        quantiles[rows] = np.select(enough, [own, wider], quantiles[rows])
    return Spread(estimates.p_ppm[:, None] * np.expm1(quantiles * estimates.scale[:, None]))
