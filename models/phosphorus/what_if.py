"""What P to expect of planned heats.

`WhatIf.rows`, a row a plan in the order given: plan (from 1), grade, regime, predicted_ppm, lower_ppm, upper_ppm,
limit_ppm, chance_within_limit, unfamiliar, reasons.
`WhatIf.similar`, the nearest first: plan, heat_id, tapped_at, grade, actual_ppm, then the signals that plans set.
`WhatIf.inputs`, on the index of `rows`: grade and every signal that the shop records.
"""

import numpy as np
import pandas as pd

from models.common.contracts import Model, WhatIf
from models.phosphorus.history import History
from models.phosphorus.serving.plans import LEAD_HEATS, Planned, prepare_plans
from models.phosphorus.serving.predictor import Predictor
from models.phosphorus.serving.rows import prediction_rows
from models.phosphorus.serving.state import State
from plant.config import Converter
from plant.errors import InputError
from plant.records import Heats

MAX_PLANS = 2000
SIMILAR_HEATS = 5
ALL_KNOWN_BY = pd.Timestamp("2200-01-01", tz="UTC")


def what_if(model: Model, history: Heats, unit: Converter, plans: pd.DataFrame) -> WhatIf:
    """`plans` has a row a heat, with `grade` and any signals in stored units. Each is judged as an upcoming heat."""
    state = State.of(model)
    past, predictor = state.history(history, unit), Predictor(state.fit, model.estimators)
    plans = _checked(plans, state.practice.signals, unit)
    stated = list(plans.columns.drop("grade"))
    if "age" in past.inputs and past.inputs["age"].notna().any():
        plans["age"] = plans.reindex(columns=["age"])["age"].fillna(past.inputs["age"].dropna().iloc[-1])
    planned = prepare_plans(
        predictor, state.practice, plans, past.clocks_ahead(np.full(len(plans), len(past) - 1), LEAD_HEATS), unit
    )
    estimates = predictor.estimate(planned.heats, past, past.latest(len(plans)), explain=True)
    spread = state.plan_errors.spread(pd.DatetimeIndex([ALL_KNOWN_BY] * len(plans)), estimates, state.fit.log_spread)
    rows = prediction_rows(estimates, spread, plans["grade"], state.fit.partition.names, unit)
    rows = rows.rename(columns={"chance_over_limit": "chance_within_limit"}).drop(columns="baseline_ppm")
    rows["chance_within_limit"] = 1 - rows["chance_within_limit"]
    rows.insert(0, "grade", plans["grade"])
    rows.insert(0, "plan", plans.index + 1)
    inputs = pd.concat([plans["grade"], planned.inputs], axis=1)
    return WhatIf(rows, _similar(predictor, past, planned, stated), inputs)


def _checked(plans: pd.DataFrame, recorded: list[str], unit: Converter) -> pd.DataFrame:
    """Grade and signals alone. An export's ids, times and P are passed over, so that past heats can serve as plans."""
    if not 0 < len(plans) <= MAX_PLANS:
        raise InputError(f"Give between 1 and {MAX_PLANS} planned heats, not {len(plans)}.")
    plans = plans.reset_index(drop=True)
    checked = plans.reindex(columns=["grade"]).astype("string").fillna("").astype(str)
    for name in plans.columns.drop([*unit.key_columns, "p_pct"], errors="ignore"):
        given = plans[name].dropna()
        if given.empty:
            continue
        if name not in recorded or name not in unit.measured:
            raise InputError(f"The model of {unit.name} has no signal {name!r}. Its signals: {', '.join(recorded)}.")
        signal, values = unit.measured[name], pd.to_numeric(given, errors="coerce").astype(float)
        if len(wrong := given[~(values.between(*signal.possible) & np.isfinite(values))]):
            low, high = signal.possible
            expected = f"a number from {low:g} to {high:g} {signal.unit}".rstrip()
            raise InputError(f"Plan {wrong.index[0] + 1}: {name} is {wrong.iloc[0]}, not {expected}.")
        checked[name] = values
    return checked


def _similar(predictor: Predictor, past: History, planned: Planned, signals: list[str]) -> pd.DataFrame:
    """Analysed heats of the plan's regime, nearest in what the plan sets and in what matters most to P."""
    actual_ppm = past.p_ppm()
    rows = np.flatnonzero(np.isfinite(actual_ppm))
    heats, plans = predictor.prepare(past.cases(rows)).places, planned.heats.places
    effect = np.abs(predictor.fit.slopes * predictor.fit.scaler.spread)
    weights = (0.2 + effect / max(effect.max(initial=0), 1e-9)) * np.where(planned.stated, 1, 0.1)
    nearest = []
    for scaled, regime, weight in zip(plans.scaled, plans.regime, weights, strict=True):
        distance = (heats.scaled - scaled) ** 2 @ weight
        nearest.append(rows[np.lexsort((distance, heats.regime != regime))[:SIMILAR_HEATS]])
    chosen = np.concatenate(nearest)
    table = past.inputs.iloc[chosen].reindex(columns=["heat_id", "tapped_at", "grade", *signals])
    table.insert(3, "actual_ppm", actual_ppm[chosen], allow_duplicates=True)
    table.insert(0, "plan", np.repeat(np.arange(len(nearest)) + 1, len(nearest[0])), allow_duplicates=True)
    return table.reset_index(drop=True)
