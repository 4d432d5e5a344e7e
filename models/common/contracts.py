"""What both model systems take and give, so that training, scoring and storage are written once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.common.findings import Findings as Findings

SEED = 0
INSTANT = timedelta(microseconds=1)
"""The finest step of a stored time."""

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Positions = NDArray[np.intp]
type Json = dict[str, Any]
"""Strict JSON: no NaN, NumPy scalars or Timestamps, and no reliance on the order of keys."""
type Progress = Callable[[str], None]

PREDICTION_COLUMNS = ["time", "segment", "predicted", "lower", "upper", "baseline"]
"""What every prediction has: when it was made, its segment, its 90% interval, and the naive guess."""
METRIC_COLUMNS = ["segment", "candidate", "served", "rows", "rmse", "mae", "r2", "bias", "hit_rate", "coverage"]
"""A metrics table. `segment` is a horizon ("0 h", "4 h"), a regime's name, or "all"."""


def silent(_: str) -> None:
    """Progress that goes nowhere."""


@dataclass(frozen=True)
class Model:
    """All that is needed to predict."""

    recipe: Json
    """What the search chose, and a nightly refit repeats. Its "summary" says so in a short phrase."""
    state: Json
    """What the fit learned, apart from the estimators: limits, scalers, centres, recent validation errors."""
    estimators: dict[str, Any]
    """Native boosters and stock scikit-learn estimators, as `models.common.estimators` can store."""
    trained_from: datetime
    trained_until: datetime
    """The latest hour or tap whose target the fit saw. Only later rows may be predicted."""
    training_rows: int


@dataclass(frozen=True)
class Predictions:
    """A kind of unit may extend this with what hangs on its predictions."""

    rows: pd.DataFrame
    """PREDICTION_COLUMNS, and then the kind's own."""
    shap: pd.DataFrame
    """On the index of `rows`: "base", then a column a contribution. Each row sums to its prediction."""
    warnings: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Furnaces only, a row an hour and kind: issued_at, kind, chance, message."""


@dataclass(frozen=True)
class Search:
    recipe: Json
    reason: str
    """Why this recipe serves, in a sentence: the incumbent stays unless beaten on the same folds."""
    candidates: pd.DataFrame
    """Every candidate and baseline on the same forward folds, in METRIC_COLUMNS."""
    findings: Findings


@dataclass(frozen=True)
class Training:
    model: Model
    validation: Predictions
    """The latest rows, each predicted by a fit of the recipe on earlier rows only."""
    metrics: pd.DataFrame
    """Scores of `validation` and of the naive baselines on the same rows, in METRIC_COLUMNS."""
    shap_summary: pd.DataFrame
    """segment, signal, label, mean_abs_shap, direction (rank correlation of value and SHAP), note and, where the
    effect contradicts the chemistry, expected_direction."""
    findings: Findings
