"""What a fit learned, as it is stored, and how a model of format 1 becomes one of format 2."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd

from models.common.contracts import Json, Model
from models.common.residuals import Residuals
from models.common.stored import Stored
from models.permeability.alarms import TradeOff
from models.permeability.members import PaperEnsemble, WeightedMembers
from models.permeability.recipe import EVERY_HORIZON, Recipe
from plant.errors import UnloadableModel

FORMAT_1_KEYS = (
    {f"{word} {hours}": f"{word}_{hours}h" for word in ("lag", "mean", "median") for hours in (1, 2, 3, 6, 12, 24, 72)}
    | {f"last {minutes} min": f"last_{minutes}min" for minutes in (10, 20, 30, 40)}
    | {"from mean 6": "from_mean_6h", "from mean 24": "from_mean_24h", "from mean of week": "from_mean_168h"}
    | {"mean 168": "mean_168h", "cut": "wind_cut", "median 24 on cut wind": "median_24h_on_cut_wind"}
    | {"last miss": "last_residual", "mean miss": "mean_residual", "level": "level", "change": "change"}
)


class Horizon(Stored):
    members: WeightedMembers
    residuals: Residuals
    """Of the validation, in units of the volatility when each prediction was issued."""


class State(Stored):
    horizons: Annotated[dict[int, Horizon], EVERY_HORIZON]
    calibration: float | None
    """The latest ratio of the plant's index to flow per pressure drop."""
    trade_off: TradeOff = TradeOff()

    @classmethod
    def of(cls, model: Model) -> Self:
        """Returns a model's state. An unknown key or candidate, or a lost estimator, raises `UnloadableModel`."""
        Recipe.load(model.recipe)
        state = cls.load(model.state)
        for _, member in (each for horizon in state.horizons.values() for each in horizon.members):
            needed = {*member.boosters, *([member.forest] if isinstance(member, PaperEnsemble) else [])}
            if lost := needed - set(model.estimators):
                raise UnloadableModel(f"the estimator {min(lost)} is not stored")
        return state


def upgrade(model: Model) -> Model:
    """Returns a model of format 1 in format 2, with the same predictions."""
    try:
        horizons = {horizon_h: _horizon(record) for horizon_h, record in model.state["horizons"].items()}
        return replace(model, state=State.load(model.state | {"horizons": horizons}).dump())
    except KeyError as error:
        raise UnloadableModel(f"the key {error} is unknown or missing") from error


def _horizon(record: Json) -> Json:
    members = []
    for old in record["members"]:
        new = {"level": old["level"], "boosters": old["estimators"][:2], "booster_scale": old["spread"]}
        if old["scaling"]:
            new |= {"kind": "paper", "scaling": old["scaling"], "forest": old["estimators"][2]}
        else:
            features = [(signal, FORMAT_1_KEYS[key]) for signal, key in old["columns"]]
            new |= {"kind": "anchored", "features": features, "centres": old["centres"], "linear": old["line"]}
        members.append((old["weight"], new))
    known_at = pd.to_datetime(np.array(record["errors"]["known_at_s"], "int64"), unit="s", utc=True)
    return {"members": members, "residuals": Residuals.of(known_at, np.array(record["errors"]["sizes"], float))}
