"""What a stored phosphorus model holds, and its predictions for finished heats."""

from typing import Self

import pandas as pd

from models.common.contracts import Model, Positions, Predictions
from models.common.stored import Stored
from models.phosphorus.history import History
from models.phosphorus.serving.plans import Practice
from models.phosphorus.serving.predictor import Estimates, Fit
from models.phosphorus.serving.rows import prediction_rows
from models.phosphorus.serving.uncertainty import Errors
from plant.catalogue import CONVERTER_KEYS
from plant.config import Converter
from plant.records import Heats


class State(Stored):
    fit: Fit
    errors: Errors
    practice: Practice
    plan_errors: Errors
    """Of the same heats as `errors`, estimated from pre-blow inputs only."""

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls.model_validate(model.state)

    def history(self, heats: Heats, unit: Converter) -> History:
        """Without the signals that arrived after the fit, which would change how features are worked out."""
        columns = heats.inputs.columns.isin([*CONVERTER_KEYS, *self.practice.signals])
        return History(Heats(heats.inputs.loc[:, columns], heats.labs), unit)


def predictions(history: History, rows: Positions, estimates: Estimates, fit: Fit, errors: Errors) -> Predictions:
    heats = history.inputs.iloc[rows].reset_index(drop=True)
    spread = errors.spread(history.tapped_at[rows], estimates, fit.log_spread)
    table = prediction_rows(estimates, spread, heats["grade"], fit.partition.names, history.unit)
    return Predictions(pd.concat([heats[["heat_id", "tapped_at"]], table], axis=1), estimates.shap)
