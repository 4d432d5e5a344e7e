"""Winsorizing and standardising, fitted by scikit-learn and stored as arrays so that scoring does without it."""

from typing import Self

import numpy as np
import pandas as pd
lazy from sklearn.preprocessing import StandardScaler

from models.common.contracts import Floats
from models.common.stored import Array, Stored


def column_quantiles(values: Floats, levels: list[float]) -> Floats:
    """Returns a row a level, as `np.nanquantile` does. That takes the columns one by one, and five times as long."""
    ordered, known = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    rank = np.outer(levels, np.maximum(known - 1, 0))
    below, above = (np.take_along_axis(ordered, at.astype(int), 0) for at in (np.floor(rank), np.ceil(rank)))
    return np.asarray(below + (above - below) * (rank % 1))


class Scaler(Stored):
    features: list[str]
    low: Array
    high: Array
    mean: Array
    std: Array

    @classmethod
    def fit(cls, features: pd.DataFrame, tail: float = 0) -> Self:
        """Returns the scaler of these features, which winsorizes the share `tail` at each end."""
        values = features.to_numpy(float)
        low, high = column_quantiles(values, [tail, 1 - tail])
        if not values.size:
            return cls(features=[], low=low, high=high, mean=low, std=low)
        fitted = StandardScaler().fit(np.clip(values, low, high))
        return cls(features=list(features.columns), low=low, high=high, mean=fitted.mean_, std=fitted.scale_)

    def scale(self, features: pd.DataFrame | Floats) -> Floats:
        """Returns the winsorized z-scores. A blank stays blank."""
        values = (
            features.reindex(columns=self.features).to_numpy(float) if isinstance(features, pd.DataFrame) else features
        )
        return np.asarray((np.clip(values, self.low, self.high) - self.mean) / self.std)

    def unscale(self, scaled: Floats) -> pd.DataFrame:
        """Returns z-scores in the features' own units."""
        return pd.DataFrame(scaled * self.std + self.mean, columns=self.features)
