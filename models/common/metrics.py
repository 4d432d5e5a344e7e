"""Error measures. An error is predicted minus actual."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import nan

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from models.common.contracts import METRIC_COLUMNS


@dataclass(frozen=True)
class Scores:
    """NaN where a measure does not apply or there are no rows."""

    rows: int = 0
    rmse: float = nan
    mae: float = nan
    r2: float = nan
    bias: float = nan
    hit_rate: float = nan
    coverage: float = nan


def score(
    actual: ArrayLike,
    predicted: ArrayLike,
    *,
    tolerance: ArrayLike | None = None,
    interval: tuple[ArrayLike, ArrayLike] | None = None,
) -> Scores:
    """Returns the scores of the rows that have both values. A hit is an error strictly within `tolerance`."""
    truth = np.asarray(actual, float)
    errors = np.asarray(predicted, float) - truth
    scored = np.isfinite(errors)
    if not scored.any():
        return Scores()
    mean_square = float(np.mean(errors[scored] ** 2))
    variance = float(np.var(truth[scored]))
    hit_rate = coverage = nan
    if tolerance is not None:
        hit_rate = float(np.mean((np.abs(errors) < np.asarray(tolerance, float))[scored]))
    if interval is not None:
        lower, upper = (np.asarray(bound, float) for bound in interval)
        coverage = float(np.mean(((lower <= truth) & (truth <= upper))[scored]))
    return Scores(
        rows=int(scored.sum()),
        rmse=mean_square**0.5,
        mae=float(np.mean(np.abs(errors[scored]))),
        r2=1 - mean_square / variance if variance > 0 else nan,
        bias=float(np.mean(errors[scored])),
        hit_rate=hit_rate,
        coverage=coverage,
    )


def scores_table(scores: Mapping[tuple[str, str], Scores], served: str) -> pd.DataFrame:
    """Returns a metrics table of scores by (segment, candidate), in which the candidate `served` is marked."""
    rows = [
        {"segment": segment, "candidate": candidate, "served": candidate == served, **asdict(each)}
        for (segment, candidate), each in scores.items()
    ]
    return pd.DataFrame(rows, columns=METRIC_COLUMNS)
