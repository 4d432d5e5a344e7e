"""SHAP values of boosters, and the summaries of SHAP values that both systems store."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from models.contracts import Floats

BASE = "base"
SAMPLE_ROWS = 400


def booster_shap(booster: Any, features: Floats) -> Floats:
    """Exact tree SHAP from a native booster: a column a feature, then the base."""
    if type(booster).__module__.startswith("xgboost"):
        import xgboost

        return np.asarray(booster.predict(xgboost.DMatrix(features, nthread=1), pred_contribs=True), float)
    return np.asarray(booster.predict(features, pred_contrib=True, num_threads=1), float)


def summarise(segment: str, shap: pd.DataFrame, values: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """`Training.shap_summary` for one segment. `values` holds the signals of the same rows."""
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
    """The finding "shap_sample", for beeswarms and dependence plots: segment, row, signal, value, shap."""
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
