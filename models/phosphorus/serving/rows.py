"""Estimates as the rows that people read: regime, interval, chance of missing the limit, and reasons."""

import numpy as np
import pandas as pd

from models.common.explanations import BASE
from models.common.intervals import Spread
from models.phosphorus.labels import REGIME, labels
from models.phosphorus.serving.predictor import Estimates
from plant.config import Converter

MAX_REASONS = 3
MIN_REASON_PPM = 0.5


def prediction_rows(
    estimates: Estimates, spread: Spread, grade: "pd.Series[str]", regimes: list[str], unit: Converter
) -> pd.DataFrame:
    limit_ppm = np.array([unit.turndown_limit_ppm(name) for name in grade], float)
    below, above = spread.interval()
    return pd.DataFrame(
        {
            "regime": np.array(regimes)[estimates.regime],
            "predicted_ppm": estimates.p_ppm,
            # Errors that all fell on one side must not leave a prediction outside its own interval.
            "lower_ppm": estimates.p_ppm + np.minimum(below, 0),
            "upper_ppm": estimates.p_ppm + np.maximum(above, 0),
            "baseline_ppm": estimates.baseline_ppm,
            "limit_ppm": limit_ppm,
            "chance_over_limit": spread.chance_above(limit_ppm - estimates.p_ppm),
            "unfamiliar": estimates.unfamiliar,
            "reasons": pd.Series(reasons(estimates.shap, unit), dtype=str),
        }
    )


def reasons(shap: pd.DataFrame, unit: Converter) -> list[str]:
    """What most sets each heat apart from its regime, such as "End temperature +6 ppm; Basicity -4 ppm"."""
    contributions = shap.drop(columns=[BASE, REGIME])
    names = contributions.columns.map(labels(unit)).tolist()
    return [
        "; ".join(
            f"{names[at]} {row[at]:+.0f} ppm"
            for at in np.argsort(-np.abs(row), kind="stable")[:MAX_REASONS]
            if abs(row[at]) > MIN_REASON_PPM
        )
        or "Nothing stands out"
        for row in contributions.to_numpy()
    ]
