"""Models of format 1 in today's format. Only keys and the spelling of grades differ, so predictions stay the same."""

from dataclasses import replace
from typing import Any

import numpy as np

from models.common.contracts import Json, Model
from models.phosphorus.serving.uncertainty import HeatResiduals
from plant.identity import folded

_RENAMED = {
    "fit": "learned",
    "errors": "residuals",
    "plan_errors": "plan_residuals",
    "regime": "segment",
    "drift": "covariance",
    "spread": "std",
    "spread_ppm": "std_ppm",
    "log_spread": "log_std",
    "average_keep": "average_decay",
    "eta": "learning_rate",
}
_BY_GRADE = ("grades", "grade_routes", "typical")


def upgrade(model: Model) -> Model:
    """Returns a model of format 1 in today's format."""
    state = upgrade_recipe(model.state)
    if splines := state["learned"]["splines"]:
        splines["offsets"] = {"grade": splines.pop("grades")}
    for name in ("residuals", "plan_residuals"):
        residuals = HeatResiduals.load(state[name] | {"grade": [0] * len(state[name]["scaled"])})
        state[name] = residuals.take(np.isfinite(residuals.scaled)).dump()
    return replace(model, recipe=upgrade_recipe(model.recipe), state=state)


def upgrade_recipe(record: Json) -> Json:
    """Returns a recipe of format 1, or any part of such a model, with today's keys."""
    return {_RENAMED.get(key, key): _upgraded(key, value) for key, value in record.items()}


def _upgraded(key: str, value: Any) -> Any:
    if key in _BY_GRADE:
        # Of two spellings of one grade, that in capitals comes last and stays.
        grades = sorted(value, reverse=True)
        return {folded(grade): value[grade] for grade in grades} if isinstance(value, dict) else [*map(folded, grades)]
    if isinstance(value, list):
        return [upgrade_recipe(each) if isinstance(each, dict) else each for each in value]
    return upgrade_recipe(value) if isinstance(value, dict) else value
