"""From fitted members to served rows: the blend, its contributions, its interval and its chances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Json, Model, Positions, Predictions
from models.common.explanations import BASE
from models.common.intervals import NORMAL, Spread, recent_spread
from models.permeability.features import Inputs
from models.permeability.hours import HOUR
from models.permeability.members import Member
from models.permeability.warnings import raise_warnings
from plant.config import Furnace

ERROR_MEMORY = 500
MIN_ERRORS = 30

type Blended = list[tuple[float, Member]]


@dataclass(frozen=True)
class Errors:
    """Out-of-sample actual minus predicted, in units of the unrest when the prediction was issued."""

    known_at: pd.DatetimeIndex
    sizes: Floats

    def __add__(self, later: "Errors") -> "Errors":
        return Errors(pd.DatetimeIndex(self.known_at.append(later.known_at)), np.r_[self.sizes, later.sizes])

    def record(self) -> Json:
        seconds = self.known_at[-ERROR_MEMORY:].as_unit("s").astype("int64")
        return {"known_at_s": seconds.tolist(), "sizes": self.sizes[-ERROR_MEMORY:].tolist()}

    @classmethod
    def from_record(cls, record: Json) -> Self:
        known_at = pd.to_datetime(np.array(record["known_at_s"], "int64"), unit="s", utc=True).as_unit("us")
        return cls(known_at, np.array(record["sizes"], float))


def stored_blend(model: Model, horizon_h: int) -> Blended:
    return [
        (record["weight"], Member.from_record(record, [model.estimators[key] for key in record["estimators"]]))
        for record in model.state["horizons"][str(horizon_h)]["members"]
    ]


def issuable(inputs: Inputs, horizon_h: int, rows: Positions) -> Positions:
    return rows[inputs.design(horizon_h).start.notna().to_numpy()[rows]]


def explain(blend: Blended, inputs: Inputs, horizon_h: int, rows: Positions) -> pd.DataFrame:
    """Contributions, indexed by row position. Their sum is the prediction, so the two cannot part."""
    rows = issuable(inputs, horizon_h, rows)
    total = pd.DataFrame({BASE: 0.0}, rows)
    for weight, member in blend if len(rows) else []:
        total = total.add(weight * member.explain(inputs.design(horizon_h), rows), fill_value=0)
    return total


def errors_of(shap: pd.DataFrame, inputs: Inputs, horizon_h: int) -> Errors:
    rows = shap.index.to_numpy()
    misses = inputs.target(horizon_h).to_numpy()[rows] - shap.to_numpy().sum(axis=1)
    sizes = misses / inputs.design(horizon_h).unrest.to_numpy()[rows]
    known = np.isfinite(sizes)
    return Errors(inputs.times[rows[known]] + horizon_h * HOUR, sizes[known])


def serve(inputs: Inputs, unit: Furnace, first: int, explained: dict[int, tuple[pd.DataFrame, Errors]]) -> Predictions:
    """The hours from position `first` on, given each horizon's contributions and errors."""
    parts = {horizon_h: (shap[shap.index >= first], errors) for horizon_h, (shap, errors) in explained.items()}
    rows = pd.concat([_rows(inputs, horizon_h, *part) for horizon_h, part in parts.items()], ignore_index=True)
    shap = pd.concat([shap for shap, _ in parts.values()], ignore_index=True).fillna(0.0)
    order = rows.sort_values(["issued_at", "horizon_h"]).index
    rows = rows.loc[order].reset_index(drop=True)
    shap = shap.loc[order, [BASE, *sorted(shap.columns.drop(BASE))]].reset_index(drop=True)
    return Predictions(rows, shap, raise_warnings(inputs.hours, first, rows, shap, unit))


def _rows(inputs: Inputs, horizon_h: int, shap: pd.DataFrame, errors: Errors) -> pd.DataFrame:
    design, rows = inputs.design(horizon_h), shap.index.to_numpy()
    issued_at, predicted = inputs.times[rows], shap.to_numpy().sum(axis=1)
    spread = Spread(_quantiles(errors, issued_at, horizon_h) * design.unrest.to_numpy()[rows, None])
    below, above = spread.interval()
    band_low, band_high = (inputs.hours[edge].to_numpy()[rows] for edge in ("band_low", "band_high"))
    rounding = 1e-9 * np.abs(predicted)
    return pd.DataFrame(
        {
            "issued_at": issued_at,
            "horizon_h": horizon_h,
            "target_time": issued_at + horizon_h * HOUR,
            "predicted": predicted,
            "lower": predicted + np.minimum(below, -rounding),
            "upper": predicted + np.maximum(above, rounding),
            "baseline": design.persistence.to_numpy()[rows],
            "band_low": band_low,
            "band_high": band_high,
            "chance_low": 1 - spread.chance_above(band_low - predicted),
            "chance_high": spread.chance_above(band_high - predicted),
        }
    )


def _quantiles(errors: Errors, issued_at: pd.DatetimeIndex, horizon_h: int) -> Floats:
    # The same-hour estimate may not learn from its own hour's error.
    asked_at = issued_at if horizon_h else issued_at - HOUR
    learned = recent_spread(errors.known_at, errors.sizes, asked_at, ERROR_MEMORY).quantiles
    few = errors.known_at.searchsorted(asked_at, side="right") < MIN_ERRORS
    # Until errors are known: a normal spread, of the size of the recent movements, widening with the horizon.
    return np.where(np.asarray(few)[:, None], 1.3 * max(horizon_h, 1) ** 0.25 * NORMAL, learned)
