"""Metrics tables, overall and by regime."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from models.common.contracts import METRIC_COLUMNS, Floats
from models.common.metrics import score
from models.phosphorus.regimes.partition import ALL, hit_tolerance_ppm
from plant.config import Converter

MOVING_AVERAGE = "moving average"


def metrics_table(
    candidate: str, served: bool, rows: pd.DataFrame, actual_ppm: Floats, regimes: list[str], unit: Converter
) -> pd.DataFrame:
    """`rows` has `regime` and `predicted_ppm`, and may have an interval. A hit is judged by the heat's regime."""
    tolerance_ppm = np.array([hit_tolerance_ppm(regime, unit) for regime in rows["regime"]])
    interval = (rows["lower_ppm"], rows["upper_ppm"]) if "lower_ppm" in rows else None
    table = []
    for segment in dict.fromkeys([ALL, *regimes]):
        actual = actual_ppm if segment == ALL else np.where(rows["regime"] == segment, actual_ppm, np.nan)
        scores = score(actual, rows["predicted_ppm"], tolerance=tolerance_ppm, interval=interval)
        table.append({"segment": segment, "candidate": candidate, "served": served, **asdict(scores)})
    return pd.DataFrame(table, columns=METRIC_COLUMNS)
