"""What a search chooses and a nightly refit repeats."""

from typing import Literal

import pandas as pd

from models.common.contracts import Json
from models.common.stored import Stored
from models.phosphorus.features import feature_name, feature_signals, features_of
from models.phosphorus.regimes.partition import Partition
from plant.config import Converter
from plant.errors import PlantFileError

type Core = Literal["moving average", "pooled splines", "paper, global", "paper, by regime"]

MOVING_AVERAGE: Core = "moving average"
GLOBAL = "global"
"""The paper's model of all heats. It also serves the regimes that are too thin for their own."""
MIN_READINGS = 10


class Choice(Stored):
    """The outcome of the paper's steps for one segment."""

    family: str
    parameters: Json
    features: list[str]


class Recipe(Stored):
    core: Core
    corrected: bool = False
    boosted: bool = False
    partition: Partition
    choices: dict[str, Choice]
    """By regime name and GLOBAL. Kept even when another core serves, for the paper's own protocol."""
    summary: str = ""
    """The phrase that the task stores with the recipe, for the views."""

    @property
    def name(self) -> str:
        """Returns the candidate's name in metrics tables."""
        return self.core + " + lab correction" * self.corrected + " + booster" * self.boosted


def forced(unit: Converter, key: Literal["force_in", "force_out"]) -> set[str]:
    """Returns the features that the plant file names under a key. An amount also means that amount per tonne."""
    known = feature_signals(unit)
    features = set()
    for name in getattr(unit, key):
        if feature_name(name) not in known:
            raise PlantFileError(
                f"converters.{unit.name}.{key}: {name!r} is not a feature. The features: {', '.join(sorted(known))}."
            )
        features |= features_of(name)
    return features


def usable_features(features: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns the features that vary, are recorded often enough to learn from, and are not forced out."""
    forced_out = forced(unit, "force_out")
    if both := forced(unit, "force_in") & forced_out:
        raise PlantFileError(f"converters.{unit.name}: force_in and force_out both name {', '.join(sorted(both))}.")
    informative = (features.count() >= MIN_READINGS) & (features.max() > features.min())
    return features.loc[:, informative & ~features.columns.isin(forced_out)]
