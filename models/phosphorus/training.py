"""The nightly refit: forward validation of the recipe, the final fit, and what its SHAP values show."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from models.common import explanations
from models.common.contracts import Findings, Json, Model, Positions, Predictions, Progress, Training
from models.common.findings import Correlation, ShapSample
from models.common.folds import forward_blocks
from models.phosphorus import chemistry
from models.phosphorus.findings import Coupling, Regimes
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.recipe import MOVING_AVERAGE, Recipe
from models.phosphorus.regimes.partition import ALL
from models.phosphorus.scores import hit_tolerance_ppm, metrics_table
from models.phosphorus.serving.fitting import RecipeFitter, analysed_rows
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import Practice
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.reasons import CAUSES
from models.phosphorus.serving.state import State
from models.phosphorus.serving.uncertainty import HeatResiduals, residuals_of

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


def train(history: History, recipe: Recipe, progress: Progress) -> Training:
    """Returns the recipe fitted on all heats, with its validation on the latest."""
    progress("Fitting on all heats")
    learned_from = analysed_rows(history, history.targets())
    final = _fit_before(history, recipe, None)
    progress("Validating on later heats")
    rows, validation, known = _validate(history, recipe, final)
    residuals = {name: each.latest() for name, each in known.items()}
    model = Model(
        recipe=recipe.dump(),
        state=final.state.model_copy(update=residuals).dump(),
        estimators=final.predictor.estimators,
        trained_from=history.tapped_at[learned_from[0]].to_pydatetime(),
        trained_until=history.tapped_at[learned_from[-1]].to_pydatetime(),
        training_rows=len(learned_from),
    )
    baseline = validation.rows[["segment"]].assign(predicted=validation.rows["baseline"])
    candidates = {recipe.name: validation.rows} | ({} if recipe.name == MOVING_AVERAGE else {MOVING_AVERAGE: baseline})
    metrics = metrics_table(candidates, recipe.name, history.p_ppm()[rows], recipe.partition.names, history.unit)
    progress("Explaining the model")
    return Training(model, validation, metrics, *_explain(history, learned_from, final.predictor))


def planner_before(history: History, recipe: Json, first_unseen: int) -> Planner:
    """Returns a planner that has learned only what was known before the tap of the heat at `first_unseen`."""
    parsed, residuals = Recipe.load(recipe), HeatResiduals()
    for block in history.testable(forward_blocks(np.arange(first_unseen), 1, min(WARM_UP_HEATS, first_unseen // 3))):
        residuals = _fit_before(history, parsed, block[0]).residuals_as_planned(block)
    planner = _fit_before(history, parsed, first_unseen)
    return replace(planner, state=planner.state.model_copy(update={"plan_residuals": residuals}))


def _fit_before(history: History, recipe: Recipe, first_unseen: int | None) -> Planner:
    """A fit that knows no residuals yet."""
    fitter = RecipeFitter(history, history.targets(first_unseen), recipe.partition)
    predictor = fitter.fit(recipe)
    practice = Practice.fit(history.inputs[:first_unseen][history.trainable[:first_unseen]], history.unit)
    state = State(
        learned=predictor.learned, practice=practice, residuals=HeatResiduals(), plan_residuals=HeatResiduals()
    )
    return Planner(state, predictor, history, history.tapped_at[fitter.rows[-1]])


def _validate(
    history: History, recipe: Recipe, final: Planner
) -> tuple[Positions, Predictions, dict[str, HeatResiduals]]:
    """The validated heats, their predictions, and the residuals under their names in `State`."""
    recent = int(np.sum(history.tapped_at >= history.tapped_at[-1] - ENOUGH_PERIOD))
    count = min(int(np.ceil(VALIDATION_SHARE * len(history))), max(recent, ENOUGH_HEATS))
    every, none = np.arange(len(history)), np.arange(0)
    known, rows, parts = {"residuals": HeatResiduals(), "plan_residuals": HeatResiduals()}, none, []
    for block in history.testable(forward_blocks(every, FOLDS, count, count // FOLDS)):
        fold, reported = _fit_before(history, recipe, block[0]), block[0] >= len(history) - count
        estimates = fold.predictor.estimate_rows(history, block, explain=reported)
        known["residuals"] += residuals_of(history, block, estimates)
        known["plan_residuals"] += fold.residuals_as_planned(block)
        if reported:
            parts.append(fold.state.model_copy(update=known).predictions(fold.predictor, history, block, estimates))
            rows = np.r_[rows, block]
    if not parts:
        estimates = final.predictor.estimate_rows(history, none, explain=True)
        parts = [final.state.predictions(final.predictor, history, none, estimates)]
    table = pd.concat([part.rows for part in parts], ignore_index=True)
    return rows, Predictions(table, pd.concat([part.shap for part in parts], ignore_index=True).fillna(0)), known


def _explain(history: History, rows: Positions, predictor: Predictor) -> tuple[pd.DataFrame, Findings]:
    names, features = predictor.learned.partition.names, predictor.learned.cleaner.features
    heats = predictor.prepare(history.cases(rows))
    regime = pd.Series(np.array(names)[heats.kernel_inputs.regime])
    # Values that the cleaning blanked would stretch every chart's axis.
    values = history.features.iloc[rows][features].reset_index(drop=True).mask(heats.cleaned.blank)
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
    p_ppm = history.p_ppm()[rows]
    return pd.concat(summaries, ignore_index=True), {
        Regimes: _regimes(history, rows, regime, names),
        ShapSample: pd.concat(samples, ignore_index=True),
        Coupling: pd.concat(couplings, ignore_index=True),
        Correlation: _correlation(values.assign(p_pct=p_ppm)),
    }


def _correlation(values: pd.DataFrame) -> pd.DataFrame:
    names = values.columns.to_numpy()
    pairs = {"first": np.repeat(names, len(names)), "second": np.tile(names, len(names))}
    return pd.DataFrame(pairs | {"correlation": values.corr().to_numpy().ravel()})


def _regimes(history: History, rows: Positions, regime: pd.Series[str], names: list[str]) -> pd.DataFrame:
    heats = history.inputs.iloc[rows][["grade"]].assign(p_ppm=history.p_ppm()[rows])
    table = []
    for name in names:
        own = heats[regime.to_numpy() == name]
        shares = own["grade"].value_counts(normalize=True).drop("", errors="ignore")
        grades = ", ".join(shares.index[shares >= 0.05])
        table.append(Regimes(name, len(own), own["p_ppm"].mean(), grades, hit_tolerance_ppm(name, history.unit)))
    return Regimes.table(table)
