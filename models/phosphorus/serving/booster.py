"""A small booster on what the model and the lab correction leave: interactions, and runs that are not Gaussian."""

import numpy as np

from models.common.contracts import Floats

BOOSTER_ROUNDS = 200
BOOSTER_PARAMETERS = {
    "objective": "l1",
    "learning_rate": 0.03,
    "num_leaves": 4,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.5,
    "extra_trees": True,
    "max_bin": 63,
}


def run_inputs(log_p: Floats, residuals: Floats, lags: Floats, predicted: Floats, correction: Floats) -> Floats:
    """Returns how the recent results, newest first, stand against this heat's corrected prediction of log P."""
    above = log_p - predicted[:, None]
    return np.column_stack(
        [
            correction,
            above[:, :2],
            residuals[:, 0] - correction,
            lags[:, 0],
            weighted_mean(above, 0.7),
            weighted_mean(above, 0.95),
            weighted_mean(np.abs(np.diff(residuals, axis=1)), 0.9),
            np.fmin.reduce(above[:, :5], axis=1),
            np.fmax.reduce(above[:, :5], axis=1),
        ]
    )


def weighted_mean(values: Floats, decay: float) -> Floats:
    """Returns each row's exponentially weighted mean, the first value weighing most. A row of NaN gives 0."""
    known = np.isfinite(values)
    weights = known * decay ** (known.cumsum(axis=1) - 1.0)
    return np.asarray(np.sum(weights * np.nan_to_num(values), axis=1) / np.maximum(weights.sum(axis=1), 1))
