"""What a stored phosphorus model holds, and the rows that it gives."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Positions, Predictions
from models.common.stored import Stored
from models.phosphorus.features import columns_of, feature_columns, heat_features
from models.phosphorus.history import Cases, History, category_keys
from models.phosphorus.limits import limits_ppm
from models.phosphorus.serving.plans import Practice
from models.phosphorus.serving.predictor import Estimates, Learned, Predictor
from models.phosphorus.serving.reasons import Reason, reasons
from models.phosphorus.serving.uncertainty import HeatResiduals, distribution
from plant.catalogue import CONVERTER_KEYS
from plant.config import Converter
from plant.records import Heats

RESIDUAL_PERIOD = timedelta(days=90)
"""How far back the residuals of a model that is not being retrained still join those of its validation."""


class State(Stored):
    learned: Learned
    practice: Practice
    residuals: HeatResiduals
    plan_residuals: HeatResiduals
    """Of the same heats as `residuals`, estimated from what was known before the blow."""

    def history(self, heats: Heats, unit: Converter) -> History:
        """Returns the heats without the signals that arrived after the fit, which would change their features."""
        columns = heats.inputs.columns.isin([*CONVERTER_KEYS, *self.practice.signals])
        return History(replace(heats, inputs=heats.inputs.loc[:, columns]), unit)

    def placed(self, inputs: pd.DataFrame, unit: Converter) -> tuple[pd.DataFrame, Positions]:
        """Returns the features of any heats, and their regimes."""
        features = heat_features(inputs.reindex(columns=self.practice.signals), unit)
        return features, self.learned.partition.assign(Cases(features, category_keys(inputs, unit), np.empty(0)))

    def reasons(self, estimates: Estimates, unit: Converter) -> list[list[Reason]]:
        """Returns the reasons of explained estimates, of finished or of planned heats."""
        usual = feature_columns(self.practice.usual(estimates.heats.cases.grade), unit)
        return reasons(estimates, self.learned.cleaner.matrix(usual, len(estimates.p_ppm)), self.learned)

    def predictions(self, predictor: Predictor, history: History, rows: Positions, estimates: Estimates) -> Predictions:
        """Returns the predictions of finished heats, each with the distribution that the residuals gave at its tap."""
        heats, taps, unit = history.inputs.iloc[rows], history.tapped_at[rows], history.unit
        limit_ppm = limits_ppm(heats["grade"], unit)
        at_tap, at_turndown = (
            distribution(self.residuals, taps, each, self.learned)
            for each in (estimates, self._at_turndown(predictor, heats, estimates, unit))
        )
        lower, upper = at_tap.interval()
        table = {
            "time": taps,
            "segment": np.array(self.learned.partition.names)[estimates.regime],
            "predicted": estimates.p_ppm,
            "lower": lower,
            "upper": upper,
            "baseline": estimates.baseline_ppm,
            "heat_id": heats["heat_id"].to_numpy(),
            "expected_ppm": at_tap.quantiles_ppm.mean(axis=1),
            "limit_ppm": limit_ppm,
            "chance_over_limit": at_tap.chance_above(limit_ppm),
            "unfamiliar": estimates.unfamiliar,
            "reasons": pd.Series(self.reasons(estimates, unit), dtype=object),
            "quantiles_ppm": pd.Series(list(at_tap.quantiles_ppm), dtype=object),
            "turndown_quantiles_ppm": pd.Series(list(at_turndown.quantiles_ppm), dtype=object),
        }
        return Predictions(pd.DataFrame(table), estimates.shap)

    def _at_turndown(self, predictor: Predictor, heats: pd.DataFrame, at_tap: Estimates, unit: Converter) -> Estimates:
        """Without the steel's and the slag's weights, which are known only after the tap."""
        if not {"steel_t", "slag_kg"} & set(self.practice.signals):
            return at_tap
        given = columns_of(heats, [name for name in self.practice.signals if name not in ("steel_t", "slag_kg")])
        if "steel_t" in self.practice.signals:
            given["steel_t"] = self.practice.complete(given, self.practice.usual(heats["grade"]), unit)["steel_t"]
        features = pd.DataFrame(feature_columns(given, unit), heats.index)
        return predictor.estimate(predictor.prepare(replace(at_tap.heats.cases, features=features)), at_tap.results)
