"""Whether a challenging recipe displaces the incumbent, and whether a refit is sane."""

import numpy as np

from models.common.contracts import Floats, Training

BLOCKS = 12
MIN_GAIN = 0.005
WORST_RATIO_TO_BASELINE = 1.25


def beats(challenger_loss: Floats, incumbent_loss: Floats) -> bool:
    """True when, over the same rows in time order, the loss falls by over half a percent and one standard error.

    The standard error comes from block means, because neighbouring errors are correlated.
    """
    both = np.isfinite(challenger_loss) & np.isfinite(incumbent_loss)
    if both.sum() < BLOCKS:
        return False
    gains = (incumbent_loss - challenger_loss)[both]
    block_gains = [block.mean() for block in np.array_split(gains, BLOCKS)]
    standard_error = np.std(block_gains, ddof=1) / BLOCKS**0.5
    return bool(gains.mean() > max(standard_error, MIN_GAIN * incumbent_loss[both].mean()))


def sanity_failure(training: Training) -> str:
    """Why a fit must not serve; empty if it may."""
    predicted = training.validation.rows.filter(["predicted", "predicted_ppm"])
    if not np.isfinite(predicted.to_numpy(float)).all():
        return "some validation predictions are not finite."
    metrics = training.metrics.set_index("segment")
    served = metrics["served"].astype(bool)
    ratios = (metrics["rmse"][served] / metrics["rmse"][~served].groupby("segment").min()).dropna()
    if len(ratios) and ratios.median() > WORST_RATIO_TO_BASELINE:
        return f"the refit's validation RMSE is {ratios.median():.2f} times the naive baseline's."
    return ""
