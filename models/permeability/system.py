"""The permeability system, as `models.common.contracts.System` describes it.

In metrics tables the served blend is the candidate "tuyere", and its baseline "persistence".

Findings:
- `search`, "feature_selection": signal, label, kept (whether the served models use it), reason.
- `train`, "shap_sample": segment, row, signal, value (the signal's own), shap; each horizon's leading signals.
- `train`, "correlation": first, second (signal names, every ordered pair), correlation (Spearman).
- `study`, "paper_protocol": protocol, candidate, rows, rmse, mae, r2; same-hour scores of the paper's own pipeline,
  whose cleaning reads the future and alters the index.
"""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from models.common import explanations
from models.common.contracts import (
    METRIC_COLUMNS,
    Findings,
    Json,
    Model,
    Positions,
    Predictions,
    Progress,
    Search,
    Training,
)
from models.permeability import paper
from models.permeability.features import HORIZONS_H, Inputs, prepare
from models.permeability.forecasts import Blended, Errors, errors_of, explain, serve, stored_blend
from models.permeability.hours import HOUR, INDEX, NOT_SIGNALS, hourly
from models.permeability.labels import LAST_VALUE, labels
from models.permeability.members import PERSISTENCE, Fitter
from models.permeability.selection import SERVED, choose, metrics_row, segment
from plant.config import Furnace
from plant.errors import NotEnoughData
from plant.records import Readings

LOOKBACK = timedelta(days=56)
"""The hours' own memory, and before it the errors that size an interval."""
VALIDATION = timedelta(days=63)
VALIDATION_SHARE = 0.3
VALIDATION_FOLDS = 3
SAMPLED_SIGNALS = 8


def search(history: Readings, unit: Furnace, incumbent: Json | None, progress: Progress) -> Search:
    return choose(_training_inputs(history, unit), unit, incumbent, progress)


def train(history: Readings, unit: Furnace, recipe: Json, progress: Progress) -> Training:
    inputs = _training_inputs(history, unit)
    first, blocks = _validation_blocks(inputs)
    fitters = [Fitter(inputs, block[0]) for block in blocks]
    final = Fitter(inputs, len(inputs.hours))
    explained, horizons = {}, {}
    estimators: dict[str, Any] = {}
    for horizon_h in HORIZONS_H:
        progress(f"Fitting and validating {segment(horizon_h)}")
        parts = [
            explain(_fit(fitter, recipe, horizon_h), inputs, horizon_h, block)
            for fitter, block in zip(fitters, blocks, strict=True)
        ]
        shap = pd.concat(parts).fillna(0.0)
        errors = errors_of(shap, inputs, horizon_h)
        explained[horizon_h] = shap, errors
        records = []
        for number, (weight, member) in enumerate(_fit(final, recipe, horizon_h)):
            named = {f"h{horizon_h}_m{number}_e{place}": one for place, one in enumerate(member.estimators)}
            estimators |= named
            records.append(member.record() | {"weight": weight, "estimators": list(named)})
        horizons[str(horizon_h)] = {"members": records, "errors": errors.record()}

    calibration = inputs.calibration.dropna()
    seen = inputs.actual(0).dropna().index
    model = Model(
        recipe=recipe,
        state={"horizons": horizons, "calibration": float(calibration.iloc[-1]) if len(calibration) else None},
        estimators=estimators,
        trained_from=seen[0].to_pydatetime(),
        trained_until=seen[-1].to_pydatetime(),
        training_rows=int((inputs.trusted & inputs.actual(0).notna()).sum()),
    )
    return _assess(model, serve(inputs, unit, first, explained), inputs, unit)


def predict(model: Model, history: Readings, unit: Furnace, since: datetime) -> Predictions:
    inputs = prepare(history[history.index > since - LOOKBACK], unit, model.state["calibration"])
    first = int((inputs.times < pd.Timestamp(since)).sum())
    explained = {}
    for horizon_h in HORIZONS_H:
        unseen = int((inputs.times + horizon_h * HOUR <= pd.Timestamp(model.trained_until)).sum())
        rows = np.arange(min(first, unseen), len(inputs.hours))
        shap = explain(stored_blend(model, horizon_h), inputs, horizon_h, rows)
        validated = Errors.from_record(model.state["horizons"][str(horizon_h)]["errors"])
        explained[horizon_h] = shap, validated + errors_of(shap[shap.index >= unseen], inputs, horizon_h)
    return serve(inputs, unit, first, explained)


def study(history: Readings, unit: Furnace, recipe: Json, progress: Progress) -> Findings:
    progress("Running the paper's own protocol")
    hours = hourly(history, unit)
    return {"paper_protocol": paper.protocol(hours[hours["state"] == "running"].drop(columns=NOT_SIGNALS))}


def _training_inputs(history: Readings, unit: Furnace) -> Inputs:
    inputs = prepare(history, unit)
    if not inputs.actual(0).count():
        raise NotEnoughData(
            f"{unit.name} has no complete running hour with a permeability index, "
            "or with the blast flow and pressures from which to derive one."
        )
    return inputs


def _validation_blocks(inputs: Inputs) -> tuple[int, list[Positions]]:
    """The first validated position, and the blocks to predict. One block before it supplies the first errors."""
    usable = np.flatnonzero(inputs.ahead.start.notna())
    # By the calendar and by running hours, whichever reaches further, so that an outage empties neither.
    by_calendar = len(inputs.hours) - min(VALIDATION // HOUR, int(VALIDATION_SHARE * len(inputs.hours)) + 1)
    by_running = usable[-min(VALIDATION // HOUR, int(VALIDATION_SHARE * len(usable)) + 1)]
    first = min(by_calendar, int(by_running))
    earlier = usable[usable < first]
    warm_up = earlier[len(earlier) - min(len(earlier) // 3, 400) :]
    blocks = [warm_up, *np.array_split(np.arange(first, len(inputs.hours)), VALIDATION_FOLDS)]
    return first, [block for block in blocks if len(block)]


def _fit(fitter: Fitter, recipe: Json, horizon_h: int) -> Blended:
    blend = recipe["blends"][str(horizon_h)]
    return [(blend[name], member) for name, member in fitter.fit(sorted(blend), horizon_h).items()]


def _assess(model: Model, validation: Predictions, inputs: Inputs, unit: Furnace) -> Training:
    metrics, summaries, samples = [], [], []
    for horizon_h in HORIZONS_H:
        rows = validation.rows[validation.rows["horizon_h"] == horizon_h]
        predicted, baseline, lower, upper = rows[["predicted", "baseline", "lower", "upper"]].to_numpy().T
        actual = np.where(np.isnan(baseline), np.nan, inputs.actual(horizon_h).reindex(rows["issued_at"]))
        metrics.append(metrics_row(horizon_h, SERVED, actual, predicted, (lower, upper)))
        metrics.append(metrics_row(horizon_h, PERSISTENCE, actual, baseline))

        shap = validation.shap.loc[rows.index]
        values = inputs.ahead.levels.reindex(rows["issued_at"]).set_axis(rows.index).assign(**{LAST_VALUE: baseline})
        summary = explanations.summarise(segment(horizon_h), shap, values, labels(unit))
        summary.loc[summary["signal"] == INDEX, "note"] = "The pull back towards the level of recent hours."
        summaries.append(summary)
        leading = summary["signal"].head(SAMPLED_SIGNALS).tolist()
        samples.append(explanations.sample(segment(horizon_h), shap, values, leading))

    pairs = paper.spearman(inputs.ahead.levels[inputs.trusted]).rename_axis(index="first", columns="second").stack()
    correlation = pd.DataFrame({"correlation": pairs}).dropna().reset_index()
    findings = {"shap_sample": pd.concat(samples, ignore_index=True), "correlation": correlation}
    return Training(
        model, validation, pd.DataFrame(metrics)[METRIC_COLUMNS], pd.concat(summaries, ignore_index=True), findings
    )
