"""The paper's predictor: a model of P for each regime, of the family and features that its steps chose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from models.common.contracts import SEED, Floats, Mask
from models.common.stored import Stored
from models.phosphorus.paper.families import Estimator, fit_family
from models.phosphorus.recipe import Choice
from models.phosphorus.regimes.partition import Scaler

MIN_SEGMENT_HEATS = 60
CONTAMINATION = 0.05
TARGET_TAIL = 0.005


@dataclass(frozen=True)
class Sample:
    """Heats with a lab result, their features cleaned."""

    values: pd.DataFrame
    p_ppm: Floats

    def __len__(self) -> int:
        return len(self.p_ppm)

    def take(self, rows: Any) -> "Sample":
        return Sample(self.values.iloc[rows], self.p_ppm[rows])

    def inliers(self) -> Mask:
        """By Isolation Forest. Run within a regime, it cannot mistake the rare regime for outliers."""
        from sklearn.ensemble import IsolationForest

        values = self.values.to_numpy()
        normality = IsolationForest(n_estimators=40, random_state=SEED).fit(values).score_samples(values)
        return np.asarray(normality >= np.quantile(normality, CONTAMINATION))

    def winsorized(self) -> "Sample":
        return Sample(self.values, np.clip(self.p_ppm, *np.quantile(self.p_ppm, [TARGET_TAIL, 1 - TARGET_TAIL])))

    def without_outliers(self) -> "Sample":
        return self.take(self.inliers()).winsorized()


class Segment(Stored):
    """What surrounds one estimator: its features' scaling and its target's."""

    family: str
    scaler: Scaler
    mean_ppm: float
    spread_ppm: float

    def predict_ppm(self, fitted: Any, values: pd.DataFrame) -> Floats:
        return self.mean_ppm + self.spread_ppm * Estimator(self.family, fitted).predict(self.scaler.scale(values))

    def shap_ppm(self, fitted: Any, values: pd.DataFrame) -> Floats:
        """A column for each of `values`, zero for the features that were not selected."""
        shap = self.spread_ppm * Estimator(self.family, fitted).shap(self.scaler.scale(values))
        return pd.DataFrame(shap, columns=self.scaler.features).reindex(columns=values.columns, fill_value=0).to_numpy()


def fit_segment(choice: Choice, sample: Sample, forced_in: set[str]) -> tuple[Segment, Any]:
    """The plant file may have changed since the choice was made, and has the last word on features."""
    features = [name for name in sample.values.columns if name in choice.features or name in forced_in]
    scaler = Scaler.fit(sample.values[features or list(sample.values.columns)], tail=0)
    mean_ppm, spread_ppm = float(sample.p_ppm.mean()), float(sample.p_ppm.std()) or 1.0
    target = (sample.p_ppm - mean_ppm) / spread_ppm
    estimator = fit_family(choice.family, choice.parameters, scaler.scale(sample.values), target)
    return Segment(family=choice.family, scaler=scaler, mean_ppm=mean_ppm, spread_ppm=spread_ppm), estimator.fitted
