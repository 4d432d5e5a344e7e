"""The nightly refit: forward validation of the recipe, the final fit, and what its SHAP values show."""

from datetime import timedelta

import numpy as np
import pandas as pd

from models.common import explanations
from models.common.contracts import Findings, Model, Positions, Predictions, Progress, Training
from models.phosphorus import chemistry
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.recipe import Recipe
from models.phosphorus.regimes.partition import ALL, hit_tolerance_ppm
from models.phosphorus.scores import MOVING_AVERAGE, metrics_table
from models.phosphorus.serving.fitting import Fitter
from models.phosphorus.serving.plans import Practice, estimate_as_planned
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.state import State, predictions
from models.phosphorus.serving.uncertainty import Errors

FOLDS = 3
VALIDATION_SHARE = 0.3
ENOUGH_PERIOD = timedelta(days=63)
ENOUGH_HEATS = 1600
EXPLAINED_HEATS = 400
"""The latest of each regime."""
SAMPLED_SIGNALS = 10
COUPLED_SIGNALS = ["lime_kg_t", "limestone_kg_t"]


def train(history: History, recipe: Recipe, progress: Progress) -> Training:
    unit, names = history.unit, recipe.partition.names
    progress("Fitting on all heats")
    fitter = Fitter(history, history.targets(), recipe.partition)
    predictor = fitter.fit(recipe)
    progress("Validating on later heats")
    rows, validation, errors, plan_errors = _validate(history, recipe, predictor)
    state = State(
        fit=predictor.fit,
        errors=errors.latest(),
        practice=Practice.fit(history.inputs[history.trainable], unit),
        plan_errors=plan_errors.latest(),
    )
    model = Model(
        recipe=recipe.to_json(),
        state=state.model_dump(mode="json"),
        estimators=predictor.estimators,
        trained_from=history.tapped_at[fitter.rows[0]].to_pydatetime(),
        trained_until=history.tapped_at[fitter.rows[-1]].to_pydatetime(),
        training_rows=len(fitter.rows),
    )
    actual_ppm = history.p_ppm()[rows]
    metrics = [metrics_table(recipe.name, True, validation.rows, actual_ppm, names, unit)]
    if recipe.name != MOVING_AVERAGE:
        baseline = validation.rows[["regime"]].assign(predicted_ppm=validation.rows["baseline_ppm"])
        metrics.append(metrics_table(MOVING_AVERAGE, False, baseline, actual_ppm, names, unit))
    progress("Explaining the model")
    summary, findings = _explain(history, fitter.rows, predictor)
    return Training(model, validation, pd.concat(metrics, ignore_index=True), summary, findings)


def _validate(history: History, recipe: Recipe, final: Predictor) -> tuple[Positions, Predictions, Errors, Errors]:
    """One more fold comes before those reported, so that their first intervals rest on real errors."""
    recent = int(np.sum(history.tapped_at >= history.tapped_at[-1] - ENOUGH_PERIOD))
    count = min(int(np.ceil(VALIDATION_SHARE * len(history))), max(recent, ENOUGH_HEATS))
    every = np.arange(len(history))
    blocks = history.forward_blocks(every, FOLDS, count / len(history))
    warm_up = history.forward_blocks(every[:-count], 1, count / FOLDS / max(len(history) - count, count))
    errors, plan_errors, parts = Errors(), Errors(), []
    for number, block in enumerate([*warm_up, *blocks]):
        predictor = Fitter(history, history.targets(block[0]), recipe.partition).fit(recipe)
        reported = number >= len(warm_up)
        estimates = predictor.estimate_rows(history, block, explain=reported)
        errors += Errors.of(history, block, estimates)
        practice = Practice.fit(history.inputs[history.trainable & (every < block[0])], history.unit)
        plan_errors += Errors.of(history, block, estimate_as_planned(predictor, practice, history, block))
        if reported:
            parts.append(predictions(history, block, estimates, predictor.fit, errors))
    none = every[:0]
    parts = parts or [predictions(history, none, final.estimate_rows(history, none, explain=True), final.fit, errors)]
    validation = Predictions(
        pd.concat([part.rows for part in parts], ignore_index=True),
        pd.concat([part.shap for part in parts], ignore_index=True).fillna(0),
    )
    return np.concatenate([none, *blocks]), validation, errors, plan_errors


def _explain(history: History, rows: Positions, predictor: Predictor) -> tuple[pd.DataFrame, Findings]:
    names, features = predictor.fit.partition.names, predictor.fit.cleaner.features
    heats = predictor.prepare(history.cases(rows))
    regime = pd.Series(np.array(names)[heats.places.regime])
    # Values that the cleaning blanked would stretch every chart's axis.
    values = history.features.iloc[rows][features].reset_index(drop=True).mask(heats.cleaned.blank)
    latest = regime.groupby(regime).tail(EXPLAINED_HEATS).index
    shap = predictor.estimate_rows(history, rows[latest], explain=True).shap.set_axis(latest)
    segments = {ALL: latest[-EXPLAINED_HEATS:]} | {name: latest[regime[latest] == name] for name in names}
    summaries, samples = [], []
    for segment, chosen in segments.items():
        summary = explanations.summarise(segment, shap.loc[chosen], values.loc[chosen], labels(history.unit))
        summaries.append(summary.assign(note=chemistry.notes(summary)))
        if segment in names:
            top = [name for name in summary["signal"] if name in features][:SAMPLED_SIGNALS]
            top += [name for name in COUPLED_SIGNALS if name in features and name not in top]
            samples.append(explanations.sample(segment, shap.loc[chosen], values, top))
    p_ppm = history.p_ppm()[rows]
    return pd.concat(summaries, ignore_index=True), {
        "regimes": _regimes(history, rows, regime, names),
        "shap_sample": pd.concat(samples, ignore_index=True),
        "correlation": _correlation(values.assign(p_pct=p_ppm)),
    }


def _correlation(values: pd.DataFrame) -> pd.DataFrame:
    names = values.columns.to_numpy()
    pairs = {"first": np.repeat(names, len(names)), "second": np.tile(names, len(names))}
    return pd.DataFrame(pairs | {"correlation": values.corr().to_numpy().ravel()})


def _regimes(history: History, rows: Positions, regime: "pd.Series[str]", names: list[str]) -> pd.DataFrame:
    heats = history.inputs.iloc[rows][["grade"]].assign(p_ppm=history.p_ppm()[rows])
    table = []
    for name in names:
        own = heats[regime.to_numpy() == name]
        shares = own["grade"].value_counts(normalize=True).drop("", errors="ignore")
        grades = ", ".join(shares.index[shares >= 0.05])
        table.append((name, len(own), own["p_ppm"].mean(), grades, hit_tolerance_ppm(name, history.unit)))
    return pd.DataFrame(table, columns=["regime", "heats", "mean_p_ppm", "grades", "hit_tolerance_ppm"])
