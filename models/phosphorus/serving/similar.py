"""The past heats that are most like a planned or finished one."""

import numpy as np

from models.common.contracts import Mask, Positions
from models.phosphorus.serving.kriging import KernelInputs
from models.phosphorus.serving.predictor import Learned

SIMILAR_HEATS = 5
MIN_WEIGHT = 0.2
"""Of a feature with no effect on P, where the one with the largest effect weighs 1 more."""
UNSTATED_WEIGHT = 0.1


def nearest(heats: KernelInputs, stated: Mask, past: KernelInputs, learned: Learned) -> Positions:
    """Returns a row of positions in `past` for each heat: its regime's nearest, in what is stated and matters to P."""
    effect = np.abs(learned.slopes * learned.scaler.std)
    weights = (MIN_WEIGHT + effect / max(effect.max(initial=0), 1e-9)) * np.where(stated, 1, UNSTATED_WEIGHT)
    return np.array(
        [
            np.lexsort(((past.scaled - scaled) ** 2 @ weight, past.regime != regime))[:SIMILAR_HEATS]
            for scaled, regime, weight in zip(heats.scaled, heats.regime, weights, strict=True)
        ],
        np.intp,
    )
