"""The paper's predictor: a model of P for each regime, of the family and features that its steps chose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.ensemble import IsolationForest

from models.common.contracts import SEED, Floats
from models.common.stored import Stored
from models.phosphorus.paper.families import explain_family, fit_family, predict_family
from models.phosphorus.recipe import Choice
from models.phosphorus.scaling import Scaler

MIN_SEGMENT_HEATS = 60
CONTAMINATION = 0.05
"""The paper's. It is taken within each regime, so that the rare regime is not mistaken for outliers."""
TARGET_TAIL = 0.005


@dataclass(frozen=True)
class Sample:
    """Heats with a lab result, their features cleaned."""

    values: pd.DataFrame
    p_ppm: Floats

    def __len__(self) -> int:
        return len(self.p_ppm)

    def take(self, rows: Any) -> Sample:
        """Returns the chosen heats."""
        return Sample(self.values.iloc[rows], self.p_ppm[rows])

    def without_outliers(self) -> Sample:
        """Returns the heats that Isolation Forest keeps, with P winsorized."""
        values = self.values.to_numpy()
        normality = IsolationForest(n_estimators=20, random_state=SEED).fit(values).score_samples(values)
        kept = self.take(normality >= np.quantile(normality, CONTAMINATION))
        return Sample(kept.values, np.clip(kept.p_ppm, *np.quantile(kept.p_ppm, [TARGET_TAIL, 1 - TARGET_TAIL])))


class SegmentModel(Stored):
    """What surrounds one estimator: its features' scaling and its target's."""

    family: str
    scaler: Scaler
    mean_ppm: float
    std_ppm: float

    def predict_ppm(self, fitted: Any, values: pd.DataFrame) -> Floats:
        """Returns the estimator's P."""
        return self.mean_ppm + self.std_ppm * predict_family(self.family, fitted, self.scaler.scale(values))

    def shap_ppm(self, fitted: Any, values: pd.DataFrame) -> Floats:
        """Returns a column for each of `values`, zero for the features that were not selected."""
        shap = self.std_ppm * explain_family(self.family, fitted, self.scaler.scale(values))
        return pd.DataFrame(shap, columns=self.scaler.features).reindex(columns=values.columns, fill_value=0).to_numpy()


def fit_segment(choice: Choice, sample: Sample, forced_in: set[str]) -> tuple[SegmentModel, Any]:
    """Returns the fitted choice and its estimator. The plant file has the last word on features."""
    features = [name for name in sample.values.columns if name in choice.features or name in forced_in]
    scaler = Scaler.fit(sample.values[features or list(sample.values.columns)])
    mean_ppm, std_ppm = float(sample.p_ppm.mean()), float(sample.p_ppm.std()) or 1.0
    target = (sample.p_ppm - mean_ppm) / std_ppm
    estimator = fit_family(choice.family, choice.parameters, scaler.scale(sample.values), target)
    return SegmentModel(family=choice.family, scaler=scaler, mean_ppm=mean_ppm, std_ppm=std_ppm), estimator
