"""The inputs of one horizon's models, and the keys under which stored models name them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from models.common.contracts import Floats, Positions
from models.permeability.hours import WEEK_H, Series

# Stored models name their inputs by these keys. A key may be added, but never renamed or given a new meaning.
LEVEL, CHANGE, DAY_MEAN, FROM_WEEK = "level", "change", "mean_24h", "from_mean_168h"
WIND_CUT, MEDIAN_ON_CUT_WIND = "wind_cut", "median_24h_on_cut_wind"
LAST_RESIDUAL, MEAN_RESIDUAL = "last_residual", "mean_residual"
LAGS = {"lag_1h": 1, "lag_2h": 2, "lag_3h": 3}
MEANS = {"mean_6h": 6, "mean_12h": 12, DAY_MEAN: 24, "mean_168h": WEEK_H}
MEDIANS = {"median_3h": 3, "median_12h": 12, "median_24h": 24, "median_72h": 72}
FROM_MEANS = {"from_mean_6h": 6, "from_mean_24h": 24, FROM_WEEK: WEEK_H}
LAST_MINUTES = {"last_10min": 10, "last_20min": 20, "last_30min": 30, "last_40min": 40}
FEATURE_KEYS = {LEVEL, CHANGE, WIND_CUT, MEDIAN_ON_CUT_WIND, LAST_RESIDUAL, MEAN_RESIDUAL}.union(
    LAGS, MEANS, MEDIANS, FROM_MEANS, LAST_MINUTES
)


def _known(key: str) -> str:
    if key not in FEATURE_KEYS:
        raise ValueError(f"{key!r} is not a feature")
    return key


FeatureKey = Annotated[str, AfterValidator(_known)]
type Features = dict[tuple[str, str], Floats]
"""By signal and feature key."""


@dataclass(frozen=True)
class Design:
    """Inputs on the gapless index of the hours."""

    anchor: pd.DataFrame
    """Named contributions that sum to the prediction before any model. Blank where none can be made."""
    named: Features
    levels: pd.DataFrame
    """The signals themselves, with the faulty readings blank."""
    volatility: Series
    """The size of recent movements, in which residuals are measured for the intervals."""
    persistence: Series

    @cached_property
    def start(self) -> Series:
        """Returns the prediction before any model."""
        return pd.Series(self.anchor.to_numpy().sum(axis=1), self.anchor.index)

    def predictable(self, rows: Positions) -> Positions:
        """Returns those of the row positions that have an anchor."""
        return rows[~np.isnan(self.start.to_numpy()[rows])]

    @cached_property
    def values(self) -> Floats:
        """Returns the features, a column each."""
        return np.array(list(self.named.values())).T.copy()

    @cached_property
    def columns(self) -> dict[tuple[str, str], int]:
        """Returns each feature's column in `values`."""
        return {feature: column for column, feature in enumerate(self.named)}
