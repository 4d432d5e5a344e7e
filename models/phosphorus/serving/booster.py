"""A small booster on what the model and the lab correction leave: interactions, and runs that are not Gaussian."""

from typing import Any

import numpy as np

from models.common.contracts import SEED, Floats

ROUNDS = 200
PARAMETERS = {
    "objective": "l1",
    "learning_rate": 0.03,
    "num_leaves": 4,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.5,
    "extra_trees": True,
    "max_bin": 63,
    "seed": SEED,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def fit_booster(inputs: Floats, errors: Floats) -> Any:
    import lightgbm

    return lightgbm.train(PARAMETERS, lightgbm.Dataset(inputs, errors), ROUNDS)


def run_inputs(log_p: Floats, errors: Floats, lags: Floats, predicted: Floats, correction: Floats) -> Floats:
    """How the recent results, newest first, stand against this heat's corrected prediction of log P."""
    above = log_p - predicted[:, None]
    return np.column_stack(
        [
            correction,
            above[:, :2],
            errors[:, 0] - correction,
            lags[:, 0],
            fading_mean(above, 0.7),
            fading_mean(above, 0.95),
            fading_mean(np.abs(np.diff(errors, axis=1)), 0.9),
            np.fmin.reduce(above[:, :5], axis=1),
            np.fmax.reduce(above[:, :5], axis=1),
        ]
    )


def fading_mean(values: Floats, keep: float) -> Floats:
    """Each row's mean, every value weighing `keep` times the one before it. NaN is skipped; a row of it gives 0."""
    known = np.isfinite(values)
    weights = known * keep ** (known.cumsum(axis=1) - 1.0)
    return np.asarray(np.sum(weights * np.nan_to_num(values), axis=1) / np.maximum(weights.sum(axis=1), 1))
