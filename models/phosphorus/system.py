"""End-point phosphorus as a `models.common.contracts.System`. Errors and contributions are in ppm.

Findings of `search`. A segment is a regime's name, or "global" for the paper's model of all heats:
    choice_of_k: k, wcss, silhouette, calinski_harabasz, stability (agreement of random halves, 1 at best), valley
        (how crowded the gap between the closest regimes is, 0 at best), p_gap (the least difference in P, in
        standard deviations), chosen. No row is chosen when the shop has one regime.
    feature_selection: segment, signal, label, kept, reason.
    rfecv: segment, features (how many), rmse.
    screening: segment, family, rmse, mae, tuned. Nine rows with default settings, then three tuned.
Findings of `train`:
    regimes: regime, heats, mean_p_ppm, grades (the main ones, as text), hit_tolerance_ppm.
    shap_sample: segment (a regime), row, signal, value, shap.
    correlation: first, second, correlation (Pearson). Features by name, and `p_pct` for P.
Findings of `study`. A segment is a regime's name:
    regime_map: x, y (principal components), regime.
    paper_protocol: protocol, segment, candidate, rows, rmse, mae, r2, hit_rate.
    stability: segment, metric, mean, std, minimum, maximum, ci_low, ci_high (95%, of the mean of 30 splits).
A table is empty when there are too few heats or features for its step.
"""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Findings, Json, Model, Predictions, Progress, Search, Training
from models.phosphorus import training
from models.phosphorus.features import heat_features
from models.phosphorus.history import RECENT_PERIOD, History
from models.phosphorus.recipe import Recipe
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.state import State, predictions
from models.phosphorus.serving.uncertainty import Errors
from plant.config import Converter
from plant.records import Heats

ERROR_PERIOD = timedelta(days=90)
"""How far back the errors of a model that is not being retrained still join those of its validation."""
LOOKBACK = ERROR_PERIOD + RECENT_PERIOD


def search(history: Heats, unit: Converter, incumbent: Json | None, progress: Progress) -> Search:
    from models.phosphorus import searching  # scikit-learn takes a second to import, and scoring does without it

    return searching.search(History(history, unit), Recipe.model_validate(incumbent) if incumbent else None, progress)


def train(history: Heats, unit: Converter, recipe: Json, progress: Progress) -> Training:
    return training.train(History(history, unit), Recipe.model_validate(recipe), progress)


def study(history: Heats, unit: Converter, recipe: Json, progress: Progress) -> Findings:
    from models.phosphorus.paper import protocol

    return protocol.study(History(history, unit), Recipe.model_validate(recipe), progress)


def predict(model: Model, history: Heats, unit: Converter, since: datetime) -> Predictions:
    """Every heat tapped from `since` on, each from the lab versions known by its own tap."""
    state = State.of(model)
    heats, predictor = state.history(history, unit), Predictor(state.fit, model.estimators)
    since, unseen = pd.Timestamp(since), heats.tapped_at > pd.Timestamp(model.trained_until)
    rows = np.flatnonzero(heats.tapped_at >= since)
    estimates = predictor.estimate_rows(heats, rows, explain=True)
    before = np.flatnonzero(unseen & (heats.tapped_at < since) & (heats.tapped_at >= since - ERROR_PERIOD))
    errors = state.errors + Errors.of(heats, before, predictor.estimate_rows(heats, before), unseen)
    errors += Errors.of(heats, rows, estimates, unseen)
    return predictions(heats, rows, estimates, state.fit, errors)


def regimes(model: Model, inputs: pd.DataFrame, unit: Converter) -> "pd.Series[str]":
    """The name of each heat's regime, on the index of `inputs`."""
    state = State.of(model)
    features = heat_features(inputs.reindex(columns=state.practice.signals), unit)
    regime = state.fit.partition.assign(features, inputs["grade"])
    return pd.Series(np.array(state.fit.partition.names)[regime], inputs.index, dtype=str, name="regime")
