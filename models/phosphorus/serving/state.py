"""What a stored phosphorus model holds, and the rows that it gives."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Positions, Predictions
from models.common.intervals import Spread
from models.common.residuals import Residuals
from models.common.stored import Stored
from models.phosphorus.features import heat_features
from models.phosphorus.history import History
from models.phosphorus.serving.plans import Practice
from models.phosphorus.serving.predictor import Estimates, Learned
from models.phosphorus.serving.reasons import reasons
from models.phosphorus.serving.uncertainty import spread
from plant.catalogue import CONVERTER_KEYS
from plant.config import Converter
from plant.records import Heats

RESIDUAL_PERIOD = timedelta(days=90)
"""How far back the residuals of a model that is not being retrained still join those of its validation."""


class State(Stored):
    learned: Learned
    practice: Practice
    residuals: Residuals
    plan_residuals: Residuals
    """Of the same heats as `residuals`, estimated from what was known before the blow."""

    def history(self, heats: Heats, unit: Converter) -> History:
        """Returns the heats without the signals that arrived after the fit, which would change their features."""
        columns = heats.inputs.columns.isin([*CONVERTER_KEYS, *self.practice.signals])
        return History(replace(heats, inputs=heats.inputs.loc[:, columns]), unit)

    def rows(self, estimates: Estimates, spread: Spread, grade: "pd.Series[str]", unit: Converter) -> pd.DataFrame:
        """Returns a row for each explained estimate, of a finished or a planned heat."""
        limit_ppm = grade.map({name: unit.turndown_limit_ppm(name) for name in grade.unique()}).to_numpy(float)
        usual = heat_features(self.practice.usual(grade), unit)
        below, above = spread.interval()
        return pd.DataFrame(
            {
                "segment": np.array(self.learned.partition.names)[estimates.regime],
                "predicted": estimates.p_ppm,
                # Residuals that all fell on one side must not leave a prediction outside its own interval.
                "lower": estimates.p_ppm + np.minimum(below, 0),
                "upper": estimates.p_ppm + np.maximum(above, 0),
                "baseline": estimates.baseline_ppm,
                "limit_ppm": limit_ppm,
                "chance_over_limit": spread.chance_above(limit_ppm - estimates.p_ppm),
                "unfamiliar": estimates.unfamiliar,
                "reasons": pd.Series(reasons(estimates, usual, self.learned), dtype=object),
            }
        )

    def predictions(self, history: History, rows: Positions, estimates: Estimates) -> Predictions:
        """Returns the predictions of finished heats, each with the interval that the residuals gave at its tap."""
        heats, taps = history.inputs.iloc[rows].reset_index(drop=True), history.tapped_at[rows]
        table = self.rows(
            estimates, spread(self.residuals, taps, estimates, self.learned), heats["grade"], history.unit
        )
        return Predictions(table.assign(time=taps, heat_id=heats["heat_id"]), estimates.shap)
