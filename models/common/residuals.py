"""The history of out-of-sample residuals, from which intervals and chances are taken."""

from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.intervals import LEVELS
from models.common.stored import Array, Stored

MEMORY = 500
"""How many of the latest residuals count. A 90% interval from 500 holds 90% within about 1.3 points."""
_ROWS_AT_ONCE = 2000


class Residuals(Stored):
    """Actual minus predicted, each divided by the error expected of its own prediction, in order of becoming known."""

    known_at_s: Array = np.empty(0)
    scaled: Array = np.empty(0)
    segment: Array = np.empty(0)
    """A number for the part of the plant's work that each belongs to, such as a regime."""

    @classmethod
    def of(cls, known_at: pd.DatetimeIndex, scaled: Floats, segment: Positions | int = 0, **others: Floats) -> Self:
        """Returns the history of those residuals that are finite and have a time."""
        whole = cls(known_at_s=_seconds(known_at), scaled=scaled, segment=np.zeros(len(scaled)) + segment, **others)
        return whole.take(np.isfinite(whole.known_at_s + whole.scaled))

    def __add__(self, other: Residuals) -> Self:
        both = type(self)(**{name: np.r_[values, getattr(other, name)] for name, values in self})
        return both.take(np.ones(len(both.scaled), bool))

    def take(self, chosen: Mask) -> Self:
        """Returns the chosen residuals."""
        order = np.argsort(self.known_at_s[chosen], kind="stable")
        return self.but(**{name: values[chosen][order] for name, values in self})

    def latest(self) -> Self:
        """Returns those that later intervals can still use: the last MEMORY of each segment."""
        return self.take(pd.Series(self.segment).groupby(self.segment).cumcount(ascending=False).to_numpy() < MEMORY)

    def count(self, asked_at: pd.DatetimeIndex) -> Positions:
        """Returns how many residuals were known by each time."""
        return np.searchsorted(self.known_at_s, _seconds(asked_at), side="right")

    def quantiles(self, asked_at: pd.DatetimeIndex) -> Floats:
        """Returns a row for each time: the quantiles at LEVELS of the last MEMORY residuals known by then, or NaN.

        The quantile at level q of n residuals is the one of rank q (n + 1), as in split conformal prediction.
        """
        known, inverse = np.unique(self.count(asked_at), return_inverse=True)
        windows = np.lib.stride_tricks.sliding_window_view(np.r_[np.full(MEMORY, np.nan), self.scaled], MEMORY)
        quantiles = np.empty((len(known), len(LEVELS)))
        for start in range(0, len(known), _ROWS_AT_ONCE):
            part = known[start : start + _ROWS_AT_ONCE]
            ordered = np.sort(windows[part], axis=1)  # NaN padding sorts last
            count = np.minimum(part, MEMORY)[:, None]
            rank = np.clip(LEVELS * (count + 1) - 1, 0, np.maximum(count - 1, 0))
            below = np.take_along_axis(ordered, np.floor(rank).astype(int), axis=1)
            above = np.take_along_axis(ordered, np.ceil(rank).astype(int), axis=1)
            quantiles[start : start + len(part)] = below + (above - below) * (rank % 1)
        return quantiles[inverse]


def _seconds(times: pd.DatetimeIndex) -> Floats:
    return np.asarray((times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"), float)
