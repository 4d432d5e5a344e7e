"""Metrics tables, overall and by regime."""

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from models.common.metrics import score, scores_table
from models.phosphorus.regimes.partition import ALL
from plant.config import Converter

HIT_TOLERANCE_PPM = {"LP": 15.0, "VLP": 10.0, "ULP": 6.0}
WIDEST_HIT_TOLERANCE_PPM = 20.0
"""The paper's tolerances for MP, LP and ULP."""


def hit_tolerance_ppm(regime: str, unit: Converter) -> float:
    """Returns the largest error that counts as a hit in the regime."""
    return (HIT_TOLERANCE_PPM | unit.hit_tolerance_ppm).get(regime, WIDEST_HIT_TOLERANCE_PPM)


def metrics_table(
    candidates: dict[str, pd.DataFrame], served: str, actual_ppm: Floats, regimes: list[str], unit: Converter
) -> pd.DataFrame:
    """Returns the scores of each candidate's rows, which have `segment` and `predicted` and may have an interval."""
    scores = {}
    for candidate, rows in candidates.items():
        tolerance_ppm = rows["segment"].map({regime: hit_tolerance_ppm(regime, unit) for regime in regimes})
        interval = (rows["lower"], rows["upper"]) if "lower" in rows else None
        for segment in dict.fromkeys([ALL, *regimes]):
            actual = actual_ppm if segment == ALL else np.where(rows["segment"] == segment, actual_ppm, np.nan)
            scores[segment, candidate] = score(actual, rows["predicted"], tolerance=tolerance_ppm, interval=interval)
    return scores_table(scores, served)
