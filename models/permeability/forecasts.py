"""From fitted members to served rows: the blend, its contributions, its interval and its chances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Positions
from models.common.explanations import BASE
from models.common.intervals import NORMAL, Spread
from models.common.residuals import Residuals
from models.permeability.design import Design
from models.permeability.features import Inputs
from models.permeability.hours import HOUR, Series
from models.permeability.members import Estimators, WeightedMembers
from models.permeability.recipe import segment

MIN_RESIDUALS = 30
SIGMA_PER_VOLATILITY = 1.3
"""A normal variable's standard deviation is 1.25 times its mean size. This adds a little for caution."""
HORIZON_EXPONENT = 0.25
"""Errors grow more slowly with the horizon than a random walk's, since the index returns to its mean."""


@dataclass(frozen=True)
class Forecasts:
    """One horizon's predictions."""

    horizon_h: int
    shap: pd.DataFrame
    """By row position. The prediction is their sum, so the two cannot part."""
    residuals: Residuals


def explain(members: WeightedMembers, estimators: Estimators, design: Design, rows: Positions) -> pd.DataFrame:
    """Returns the blend's contributions by signal, for those of the row positions that can be predicted."""
    rows = design.predictable(rows)
    totals = {BASE: np.zeros(len(rows))}
    for weight, member in members if len(rows) else []:
        names, terms = member.explain(design, rows, estimators)
        for name, term in zip(names, weight * terms.T, strict=True):
            totals[name] = totals.get(name, 0) + term
    return pd.DataFrame(np.column_stack(list(totals.values())), rows, list(totals))


def blended(members: WeightedMembers, estimators: Estimators, design: Design, rows: Positions) -> Series:
    """Returns the sums of what `explain` gives, by row position, in a small part of its time."""
    rows = design.predictable(rows)
    each = [weight * member.predict(design, rows, estimators) for weight, member in members if len(rows)]
    return pd.Series(sum(each), rows, float)


def residuals_of(predicted: Series, inputs: Inputs, horizon_h: int) -> Residuals:
    """Returns the residuals of predictions by row position, in units of the volatility when each was issued."""
    rows = predicted.index.to_numpy()
    residuals = inputs.target(horizon_h).to_numpy()[rows] - predicted.to_numpy()
    volatility = inputs.design(horizon_h).volatility.to_numpy()[rows]
    return Residuals.of(inputs.times[rows] + horizon_h * HOUR, residuals / volatility)


def served_rows(inputs: Inputs, horizons: list[Forecasts]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the prediction rows and their contributions, by time and horizon."""
    rows = pd.concat([_rows(inputs, each) for each in horizons], ignore_index=True)
    shap = pd.concat([each.shap for each in horizons], ignore_index=True).fillna(0.0)
    order = rows["time"].argsort(kind="stable")
    shap = shap.loc[order, [BASE, *sorted(shap.columns.drop(BASE))]]
    return rows.loc[order].reset_index(drop=True), shap.reset_index(drop=True)


def _rows(inputs: Inputs, forecasts: Forecasts) -> pd.DataFrame:
    horizon_h, shap, rows = forecasts.horizon_h, forecasts.shap, forecasts.shap.index.to_numpy()
    design, issued_at, predicted = inputs.design(horizon_h), inputs.times[rows], shap.to_numpy().sum(axis=1)
    quantiles = scaled_quantiles(forecasts.residuals, issued_at, horizon_h) * design.volatility.to_numpy()[rows, None]
    band_low, band_high = (inputs.hours[edge].to_numpy()[rows] for edge in ("band_low", "band_high"))
    lower, upper, chance_low, chance_high = interval_and_chances(predicted, quantiles, band_low, band_high)
    return pd.DataFrame(
        {
            "time": issued_at,
            "segment": segment(horizon_h),
            "predicted": predicted,
            "lower": lower,
            "upper": upper,
            "baseline": design.persistence.to_numpy()[rows],
            "horizon_h": horizon_h,
            "target_time": issued_at + horizon_h * HOUR,
            "band_low": band_low,
            "band_high": band_high,
            "chance_low": chance_low,
            "chance_high": chance_high,
        }
    )


def interval_and_chances(
    predicted: Floats, quantiles: Floats, band_low: Floats, band_high: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns the ends of the 90% interval, and the chances of an index below and above its band."""
    spread, rounding = Spread(quantiles), 1e-9 * np.abs(predicted)
    below, above = spread.interval()
    return (
        predicted + np.minimum(below, -rounding),
        predicted + np.maximum(above, rounding),
        1 - spread.chance_above(band_low - predicted),
        spread.chance_above(band_high - predicted),
    )


def scaled_quantiles(residuals: Residuals, issued_at: pd.DatetimeIndex, horizon_h: int) -> Floats:
    """Returns the quantiles of each forecast's error, in units of the volatility."""
    # The same-hour estimate may not learn from its own hour's residual.
    asked_at = issued_at if horizon_h else issued_at - HOUR
    normal = SIGMA_PER_VOLATILITY * max(horizon_h, 1) ** HORIZON_EXPONENT * NORMAL
    return np.where((residuals.count(asked_at) < MIN_RESIDUALS)[:, None], normal, residuals.quantiles(asked_at))
