"""SHAP values of boosters, and the summaries of SHAP values that both systems store."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy import xgboost

from models.common.contracts import Floats

BASE = "base"
SAMPLE_ROWS = 400


def booster_shap(booster: Any, features: Floats) -> Floats:
    """Returns exact tree SHAP from a native booster: a column a feature, then the base."""
    if type(booster).__module__.startswith("xgboost"):
        return np.asarray(booster.predict(xgboost.DMatrix(features, nthread=1), pred_contribs=True), float)
    return np.asarray(booster.predict(features, pred_contrib=True, num_threads=1), float)


def from_log(start: Floats, log_contributions: Floats) -> Floats:
    """Returns contributions to a logarithm, rescaled in proportion so that they lead from `start` to the value."""
    total = log_contributions.sum(axis=1)
    growth = np.divide(np.expm1(total), total, out=np.ones(len(total)), where=total != 0)
    return np.asarray(log_contributions * (start * growth)[:, None])


def summarise(segment: str, shap: pd.DataFrame, values: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Returns `Training.shap_summary` for one segment. `values` holds the signals of the same rows."""
    contributions = shap.drop(columns=BASE)
    contributions = contributions.loc[:, contributions.abs().sum() > 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        direction = contributions.rank().corrwith(values.reindex(columns=contributions.columns).rank())
    summary = pd.DataFrame(
        {
            "segment": segment,
            "signal": contributions.columns,
            "label": [labels.get(name, name) for name in contributions.columns],
            "mean_abs_shap": contributions.abs().mean().to_numpy(),
            "direction": direction.reindex(contributions.columns).to_numpy(),
            "note": "",
        }
    )
    return summary.sort_values("mean_abs_shap", ascending=False, ignore_index=True)


def sample(segment: str, shap: pd.DataFrame, values: pd.DataFrame, signals: list[str]) -> pd.DataFrame:
    """Returns the table of `ShapSample`, for beeswarms and dependence plots."""
    step = max(1, -(-len(shap) // SAMPLE_ROWS))
    chosen = shap.iloc[::step][signals]
    return pd.DataFrame(
        {
            "segment": segment,
            "row": np.repeat(np.arange(len(chosen)), len(signals)),
            "signal": np.tile(signals, len(chosen)),
            "value": values.reindex(index=chosen.index, columns=signals).to_numpy(float).ravel(),
            "shap": chosen.to_numpy(float).ravel(),
        }
    )
