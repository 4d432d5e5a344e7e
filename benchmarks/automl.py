"""FLAML as a baseline that gets at least a given CPU time."""

import time

import numpy as np
import pandas as pd
from flaml import AutoML

from models.common.contracts import SEED, Floats

ATTEMPTS = 4


def flaml_predictions(
    features: pd.DataFrame, target: pd.Series[float], later: pd.Series[bool], cpu_s: float, metric: str
) -> Floats:
    """Learns from the rows that have a target, validating in time order, and predicts the `later` ones."""
    columns = features.set_axis([f"x{place}" for place in range(features.shape[1])], axis=1)
    known = target.notna()
    settings = {"task": "regression", "metric": metric, "split_type": "time", "n_jobs": 1, "seed": SEED, "verbose": 0}
    # FLAML's budget is wall time, of which a busy machine gives it only a share.
    wall_per_cpu = 1.1
    for _ in range(ATTEMPTS):
        automl, started = AutoML(), time.process_time()
        budget_s = wall_per_cpu * cpu_s
        automl.fit(columns[known].reset_index(drop=True), target[known].to_numpy(), time_budget=budget_s, **settings)
        spent_s = time.process_time() - started
        if spent_s >= cpu_s:
            break
        wall_per_cpu = 1.2 * budget_s / spent_s
    return np.asarray(automl.predict(columns[later].reset_index(drop=True)), float)
