"""Whether a challenging recipe displaces the incumbent."""

import numpy as np

from models.contracts import Floats

BLOCKS = 12
MIN_GAIN = 0.005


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
