"""End-point phosphorus: search, train, predict and study. Errors and contributions are in ppm."""

from datetime import datetime

import numpy as np
import pandas as pd

from models.common.contracts import Model, Predictions
from models.phosphorus.history import RECENT_PERIOD
from models.phosphorus.recipe import Recipe
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.state import RESIDUAL_PERIOD, State
from models.phosphorus.serving.uncertainty import residuals_of
from models.phosphorus.upgrading import upgrade as upgrade
from models.phosphorus.upgrading import upgrade_recipe as upgrade_recipe
from plant.config import Converter
from plant.records import Heats
lazy from models.phosphorus.paper.protocol import study as study
lazy from models.phosphorus.searching import search as search
lazy from models.phosphorus.training import train as train

LOOKBACK = RESIDUAL_PERIOD + RECENT_PERIOD


def check(model: Model) -> None:
    """Raises `UnloadableModel` if the model holds a key that this version does not know, or lacks a part."""
    Recipe.load(model.recipe)
    Predictor(State.load(model.state).learned, model.estimators)


def predict(model: Model, history: Heats, unit: Converter, since: datetime) -> Predictions:
    """Returns a prediction for every heat tapped from `since` on, each from the lab results known by its tap."""
    state = State.load(model.state)
    heats, predictor = state.history(history, unit), Predictor(state.learned, model.estimators)
    taps, since, residuals = heats.tapped_at, pd.Timestamp(since), state.residuals
    unseen = taps > pd.Timestamp(model.trained_until)
    rows = np.flatnonzero(taps >= since)
    estimates = predictor.estimate_rows(heats, rows, explain=True)
    if len(before := np.flatnonzero(unseen & (taps < since) & (taps >= since - RESIDUAL_PERIOD))):
        residuals += residuals_of(heats, before, predictor.estimate_rows(heats, before))
    residuals += residuals_of(heats, rows, estimates, unseen[rows])
    return state.but(residuals=residuals).predictions(predictor, heats, rows, estimates)


def regimes(model: Model, inputs: pd.DataFrame, unit: Converter) -> pd.Series[str]:
    """Returns the name of each heat's regime, on the index of `inputs`."""
    state = State.load(model.state)
    names = np.array(state.learned.partition.names)[state.placed(inputs, unit)[1]]
    return pd.Series(names, inputs.index, dtype=str, name="regime")
