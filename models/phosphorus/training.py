"""The nightly refit: forward validation of the recipe, the final fit, and what its SHAP values show."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from models.common import explanations
from models.common.contracts import Findings, Json, Mask, Model, Positions, Predictions, Progress, Training
from models.common.findings import Correlation, ShapSample
from models.common.folds import forward_blocks
from models.phosphorus import chemistry
from models.phosphorus.findings import Coupling, Regimes
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.recipe import MOVING_AVERAGE, Recipe
from models.phosphorus.regimes.partition import ALL
from models.phosphorus.scores import hit_tolerance_ppm, metrics_table
from models.phosphorus.serving.fitting import RecipeFitter
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import Practice
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.reasons import CAUSES
from models.phosphorus.serving.state import State
from models.phosphorus.serving.uncertainty import HeatResiduals, residuals_of
from plant.config import Converter
from plant.records import Heats

FOLDS = 3
VALIDATION_SHARE = 0.3
ENOUGH_PERIOD = timedelta(days=63)
ENOUGH_HEATS = 1600
WARM_UP_HEATS = 400
EXPLAINED_HEATS = 400
"""The latest of each regime."""
SAMPLED_SIGNALS = 10
COUPLED_SIGNALS = ["lime_kg_t", "limestone_kg_t", "slag_kg_t", "o2_main_nm3_t", "blow_time_s"]
"""Those of the paper's coupling plots."""


def train(heats: Heats, unit: Converter, record: Json, progress: Progress) -> Training:
    """Returns the recipe fitted on all heats, with its validation on the latest."""
    history, recipe = History(heats, unit), Recipe.load(record)
    progress("Fitting on all heats")
    final, fitter = _fit_before(history, recipe, None)
    progress("Validating on later heats")
    rows, validation, known = _validate(history, recipe, final)
    model = Model(
        recipe=recipe.dump(),
        state=final.state.but(**{name: each.latest() for name, each in known.items()}).dump(),
        estimators=final.predictor.estimators,
        trained_from=history.tapped_at[fitter.rows[0]].to_pydatetime(),
        trained_until=history.tapped_at[fitter.rows[-1]].to_pydatetime(),
        training_rows=len(fitter.rows),
    )
    baseline = validation.rows[["segment"]].assign(predicted=validation.rows["baseline"])
    candidates = {recipe.name: validation.rows} | ({} if recipe.name == MOVING_AVERAGE else {MOVING_AVERAGE: baseline})
    metrics = metrics_table(candidates, recipe.name, history.p_ppm()[rows], recipe.partition.names, unit)
    progress("Explaining the model")
    return Training(model, validation, metrics, *_explain(fitter, final.predictor))


def planner_before(history: History, recipe: Json, first_unseen: int) -> Planner:
    """Returns a planner that has learned only what was known before the tap of the heat at `first_unseen`."""
    parsed, residuals = Recipe.load(recipe), HeatResiduals()
    for block in history.testable(forward_blocks(np.arange(first_unseen), 1, min(WARM_UP_HEATS, first_unseen // 3))):
        residuals = _fit_before(history, parsed, block[0])[0].residuals_as_planned(block)
    planner, _ = _fit_before(history, parsed, first_unseen)
    return replace(planner, state=planner.state.but(plan_residuals=residuals))


def _fit_before(history: History, recipe: Recipe, first_unseen: int | None) -> tuple[Planner, RecipeFitter]:
    """A fit that knows no residuals yet."""
    fitter = RecipeFitter(history, history.targets(first_unseen), recipe.partition)
    predictor = fitter.fit(recipe)
    practice = Practice.fit(history.inputs[:first_unseen][history.trainable[:first_unseen]], history.unit)
    none = HeatResiduals()
    state = State(learned=predictor.learned, practice=practice, residuals=none, plan_residuals=none)
    return Planner(state, predictor, history, history.tapped_at[fitter.rows[-1]]), fitter


def _validate(
    history: History, recipe: Recipe, final: Planner
) -> tuple[Positions, Predictions, dict[str, HeatResiduals]]:
    """The validated heats, their predictions, and the residuals under their names in `State`."""
    recent = int(np.sum(history.tapped_at >= history.tapped_at[-1] - ENOUGH_PERIOD))
    count = min(int(np.ceil(VALIDATION_SHARE * len(history))), max(recent, ENOUGH_HEATS))
    every, none = np.arange(len(history)), np.arange(0)
    known, rows, parts = {"residuals": HeatResiduals(), "plan_residuals": HeatResiduals()}, none, []
    for block in history.testable(forward_blocks(every, FOLDS, count, count // FOLDS)):
        (fold, _), reported = _fit_before(history, recipe, block[0]), block[0] >= len(history) - count
        estimates = fold.predictor.estimate_rows(history, block, explain=reported)
        known["residuals"] += residuals_of(history, block, estimates)
        known["plan_residuals"] += fold.residuals_as_planned(block)
        if reported:
            parts.append(fold.state.but(**known).predictions(fold.predictor, history, block, estimates))
            rows = np.r_[rows, block]
    if not parts:
        estimates = final.predictor.estimate_rows(history, none, explain=True)
        parts = [final.state.predictions(final.predictor, history, none, estimates)]
    table = pd.concat([part.rows for part in parts], ignore_index=True)
    return rows, Predictions(table, pd.concat([part.shap for part in parts], ignore_index=True).fillna(0)), known


def _explain(fitter: RecipeFitter, predictor: Predictor) -> tuple[pd.DataFrame, Findings]:
    history, rows, heats = fitter.history, fitter.rows, fitter.heats
    names, features = predictor.learned.partition.names, predictor.learned.cleaner.features
    regime = pd.Series(np.array(names)[heats.kernel_inputs.regime])
    # Values that the cleaning blanked would stretch every chart's axis.
    values = heats.cases.features.reset_index(drop=True).mask(heats.cleaned.blank)
    latest = regime.groupby(regime).tail(EXPLAINED_HEATS).index
    shap = predictor.estimate_rows(history, rows[latest], explain=True).shap.set_axis(latest)
    segments = {ALL: latest[-EXPLAINED_HEATS:]} | {name: latest[regime[latest] == name] for name in names}
    summaries, samples, couplings = [], [], []
    by_cause = shap.T.groupby(lambda name: CAUSES.get(name, name)).transform("sum").T
    for segment, chosen in segments.items():
        summary = explanations.summarise(segment, shap.loc[chosen], values.loc[chosen], labels(history.unit))
        summaries.append(summary.assign(expected_direction=chemistry.contradicted(summary)))
        if segment in names:
            top = [name for name in summary["signal"] if name in features][:SAMPLED_SIGNALS]
            coupled = [name for name in COUPLED_SIGNALS if name in features]
            couplings.append(explanations.sample(segment, by_cause.loc[chosen], values, coupled))
            samples.append(explanations.sample(segment, shap.loc[chosen], values, top))
    correlation = values.assign(p_pct=fitter.p_ppm).corr().stack()
    return pd.concat(summaries, ignore_index=True), {
        Regimes: Regimes.table([_regime(fitter, name, regime.to_numpy() == name) for name in names]),
        ShapSample: pd.concat(samples, ignore_index=True),
        Coupling: pd.concat(couplings, ignore_index=True),
        Correlation: correlation.reset_index().set_axis(Correlation.columns(), axis=1),
    }


def _regime(fitter: RecipeFitter, name: str, own: Mask) -> Regimes:
    history, p_ppm = fitter.history, pd.Series(fitter.p_ppm[own])
    shares = history.inputs["grade"].iloc[fitter.rows[own]].value_counts(normalize=True).drop("", errors="ignore")
    grades = ", ".join(shares.index[shares >= 0.05])
    return Regimes(name, len(p_ppm), p_ppm.mean(), grades, hit_tolerance_ppm(name, history.unit))
