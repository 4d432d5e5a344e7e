"""The permeability system: search, train, predict and study. `history` holds only what a call may know."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from models.common import explanations
from models.common.contracts import Json, Model, Positions, Predictions, Progress, Training
from models.common.findings import Correlation, Findings, PaperProtocol, ShapSample
from models.common.folds import forward_blocks
from models.common.metrics import score, scores_table
from models.permeability import paper
from models.permeability.alarms import RuleRecord, TradeOff, rule_scores
from models.permeability.features import Inputs, prepare
from models.permeability.forecasts import Forecasts, blended, explain, residuals_of, served_rows
from models.permeability.hours import HOUR, hourly, while_running
from models.permeability.labels import LAST_VALUE, labels
from models.permeability.recipe import HORIZONS_H, SERVED, Candidate, Recipe, segment
from models.permeability.state import Horizon, State
from models.permeability.state import upgrade as upgrade
from models.permeability.warnings import raise_warnings
from plant.config import Furnace
from plant.errors import NotEnoughData
from plant.records import Readings
lazy from models.permeability.fitting import MOST_TRAINING_ROWS, Fitter
lazy from models.permeability.selection import Selection, choose

LOOKBACK = timedelta(days=56)
"""The hours' own memory, and before it the residuals that size an interval."""
VALIDATION_H = 63 * 24
VALIDATION_SHARE = 0.3
VALIDATION_FOLDS = 3
LONGEST_WARM_UP_H = 400
SAMPLED_SIGNALS = 8


def search(history: Readings, unit: Furnace, incumbent: Json | None, progress: Progress) -> Selection:
    """Returns the blends that did best on forward folds."""
    return choose(_training_inputs(history, unit), Recipe.load(incumbent) if incumbent else None, progress)


def train(history: Readings, unit: Furnace, recipe: Json, progress: Progress) -> Training:
    """Returns the recipe fitted on all hours, with the latest hours predicted by fits on earlier ones."""
    inputs, blends = _training_inputs(history, unit), Recipe.load(recipe).blends
    first, blocks = _validation_blocks(inputs)
    folds, final = [(Fitter(inputs, block[0]), block) for block in blocks], Fitter(inputs, len(inputs.hours))
    validated, horizons = [], {}
    for horizon_h in HORIZONS_H:
        progress(f"Fitting and validating {segment(horizon_h)}")
        blend, design = blends[horizon_h], inputs.design(horizon_h)
        shap = pd.concat(
            explain(fitter.fit_blend(blend, horizon_h), fitter.estimators, design, block) for fitter, block in folds
        ).fillna(0.0)
        residuals = residuals_of(shap.sum(axis=1), inputs, horizon_h)
        validated.append(Forecasts(horizon_h, shap, residuals))
        horizons[horizon_h] = Horizon(members=final.fit_blend(blend, horizon_h), residuals=residuals.latest())

    validation, trade_off = _validate(inputs, unit, first, blocks, validated)
    calibration, seen = inputs.calibration.dropna(), inputs.actual(0).dropna().index[-MOST_TRAINING_ROWS:]
    model = Model(
        recipe=recipe,
        state=State(
            horizons=horizons, calibration=calibration.iloc[-1] if len(calibration) else None, trade_off=trade_off
        ).dump(),
        estimators=final.estimators,
        trained_from=seen[0].to_pydatetime(),
        trained_until=seen[-1].to_pydatetime(),
        training_rows=int(inputs.trusted[seen].sum()),
    )
    training = _assess(model, validation, inputs, unit)
    training.findings[RuleRecord] = RuleRecord.table(trade_off.records(unit.false_alarms_per_week))
    return training


def predict(model: Model, history: Readings, unit: Furnace, since: datetime) -> Predictions:
    """Returns the forecasts and warnings of every hour from `since` on, each from what was known at its own time."""
    state = State.of(model)
    inputs = prepare(history[history.index > since - LOOKBACK], unit, state.calibration)
    first = int((inputs.times < pd.Timestamp(since)).sum())
    rows, shap = served_rows(inputs, forecast(model, state, inputs, first))
    warned = state.trade_off.best(unit.false_alarms_per_week).warned(rule_scores(rows, inputs.times[first:]))
    return Predictions(rows, shap, raise_warnings(inputs.hours, first, rows, shap, warned, unit))


def forecast(model: Model, state: State, inputs: Inputs, first: int) -> list[Forecasts]:
    """Returns each horizon's forecasts from position `first` on, with the residuals of all that the fit did not see."""
    forecasts, every = [], np.arange(len(inputs.hours))
    for horizon_h in HORIZONS_H:
        horizon, design = state.horizons[horizon_h], inputs.design(horizon_h)
        unseen = int((inputs.times + horizon_h * HOUR <= pd.Timestamp(model.trained_until)).sum())
        shap = explain(horizon.members, model.estimators, design, every[first:])
        later = blended(horizon.members, model.estimators, design, every[unseen:])
        forecasts.append(Forecasts(horizon_h, shap, horizon.residuals + residuals_of(later, inputs, horizon_h)))
    return forecasts


def study(history: Readings, unit: Furnace, recipe: Json, progress: Progress) -> Findings:
    """Returns the scores of the paper's own protocol."""
    progress("Running the paper's own protocol")
    return {PaperProtocol: paper.protocol(while_running(hourly(history, unit)).dropna(how="all"))}


def _validate(
    inputs: Inputs, unit: Furnace, first: int, blocks: list[Positions], horizons: list[Forecasts]
) -> tuple[Predictions, TradeOff]:
    """The predictions from `first` on, each block under the alarm that did best before it; and the whole record."""
    rows, shap = served_rows(inputs, horizons)
    scores, start = rule_scores(rows, inputs.times), blocks[0][0]

    def record(stop: int) -> TradeOff:
        return TradeOff.of(inputs.hours.iloc[start:stop], {rule: each[start:stop] for rule, each in scores.items()})

    validated = (block for block in blocks if block[0] >= first)
    warned = np.concatenate(
        [record(block[0]).best(unit.false_alarms_per_week).warned(scores)[block] for block in validated]
    )
    later = rows["time"] >= inputs.times[first]
    rows, shap = rows[later].reset_index(drop=True), shap[later].reset_index(drop=True)
    raised = raise_warnings(inputs.hours, first, rows, shap, warned, unit)
    return Predictions(rows, shap, raised), record(len(inputs.hours))


def _training_inputs(history: Readings, unit: Furnace) -> Inputs:
    inputs = prepare(history, unit)
    if not inputs.actual(0).count():
        raise NotEnoughData(
            f"{unit.name} has no complete running hour with a permeability index, "
            "or with the blast flow and pressures from which to derive one."
        )
    return inputs


def _validation_blocks(inputs: Inputs) -> tuple[int, list[Positions]]:
    """The first validated position, and the blocks to predict. One block before it supplies the first residuals."""
    every, usable = np.arange(len(inputs.hours)), np.flatnonzero(inputs.ahead.start.notna())
    # By the calendar and by running hours, whichever reaches further, so that an outage empties neither.
    first = int(min(rows[-min(VALIDATION_H, int(VALIDATION_SHARE * len(rows)) + 1)] for rows in (every, usable)))
    earlier = usable[usable < first]
    warm_up_rows = min(len(earlier) // 3, LONGEST_WARM_UP_H)
    return first, forward_blocks(np.r_[earlier, every[first:]], VALIDATION_FOLDS, len(every) - first, warm_up_rows)


def _assess(model: Model, validation: Predictions, inputs: Inputs, unit: Furnace) -> Training:
    scores, summaries, samples = {}, [], []
    for horizon_h in HORIZONS_H:
        name, rows = segment(horizon_h), validation.rows[validation.rows["horizon_h"] == horizon_h]
        predicted, baseline, lower, upper = rows[["predicted", "baseline", "lower", "upper"]].to_numpy().T
        actual = np.where(np.isnan(baseline), np.nan, inputs.actual(horizon_h).reindex(rows["time"]))
        scores[name, SERVED] = score(actual, predicted, interval=(lower, upper))
        scores[name, Candidate.PERSISTENCE.value] = score(actual, baseline)

        shap = validation.shap.loc[rows.index]
        values = inputs.ahead.levels.reindex(rows["time"]).set_axis(rows.index).assign(**{LAST_VALUE: baseline})
        summaries.append(explanations.summarise(name, shap, values, labels(unit)))
        samples.append(explanations.sample(name, shap, values, summaries[-1]["signal"].head(SAMPLED_SIGNALS).tolist()))

    pairs = paper.spearman(inputs.ahead.levels[inputs.trusted]).rename_axis(index="first", columns="second").stack()
    correlation = pd.DataFrame({"correlation": pairs}).dropna().reset_index()
    findings: Findings = {ShapSample: pd.concat(samples, ignore_index=True), Correlation: correlation}
    return Training(model, validation, scores_table(scores, SERVED), pd.concat(summaries, ignore_index=True), findings)
