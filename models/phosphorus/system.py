"""End-point phosphorus: search, train, predict and study. Errors and contributions are in ppm."""

from datetime import datetime

import numpy as np
import pandas as pd

from models.common.contracts import Findings, Json, Model, Predictions, Progress, Training
from models.phosphorus import training
from models.phosphorus.features import heat_features
from models.phosphorus.history import RECENT_PERIOD, Cases, History, category_keys
from models.phosphorus.recipe import Recipe
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.state import RESIDUAL_PERIOD, State
from models.phosphorus.serving.uncertainty import residuals_of
from models.phosphorus.upgrading import upgrade as upgrade
from models.phosphorus.upgrading import upgrade_recipe as upgrade_recipe
from plant.config import Converter
from plant.records import Heats
lazy from models.phosphorus import searching
lazy from models.phosphorus.paper import protocol
lazy from models.phosphorus.searching import RecipeSearch

LOOKBACK = RESIDUAL_PERIOD + RECENT_PERIOD


def search(history: Heats, unit: Converter, incumbent: Json | None, progress: Progress) -> RecipeSearch:
    """Returns the recipe that did best on forward folds. The incumbent stays unless it is beaten."""
    return searching.search(History(history, unit), Recipe.load(incumbent) if incumbent else None, progress)


def train(history: Heats, unit: Converter, recipe: Json, progress: Progress) -> Training:
    """Returns the recipe fitted on all heats, with its validation on the latest."""
    return training.train(History(history, unit), Recipe.load(recipe), progress)


def study(history: Heats, unit: Converter, recipe: Json, progress: Progress) -> Findings:
    """Returns the results of the paper's own protocol, and the map of the regimes."""
    return protocol.study(History(history, unit), Recipe.load(recipe), progress)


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
    return state.model_copy(update={"residuals": residuals}).predictions(predictor, heats, rows, estimates)


def regimes(model: Model, inputs: pd.DataFrame, unit: Converter) -> pd.Series[str]:
    """Returns the name of each heat's regime, on the index of `inputs`."""
    state = State.load(model.state)
    features = heat_features(inputs.reindex(columns=state.practice.signals), unit)
    regime = state.learned.partition.assign(Cases(features, category_keys(inputs, unit), np.empty(0)))
    return pd.Series(np.array(state.learned.partition.names)[regime], inputs.index, dtype=str, name="regime")
