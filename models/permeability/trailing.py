"""Every way in which a furnace's features look back in time.

A what-if changes only the last hour. So `AllHours` keeps the window that ends at that hour for each look back, and
`LastHour` runs the same feature code on that hour alone, some fifty times faster.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from plant.config import Furnace

type Statistic = Literal["mean", "median", "ninth_decile", "count", "oldest", "latest"]


class Trailing(ABC):
    """Values have a row an hour. A window ends with its own hour, and its statistic passes over blanks."""

    @abstractmethod
    def over(self, values: Floats, span_h: int, statistic: Statistic, *, afresh: bool = False) -> Floats:
        """Returns the statistic of each hour's window. With `afresh`, no window reaches back past a plant event."""

    def mean(self, values: Floats, span_h: int) -> Floats:
        """Returns the mean since the latest event, over so many hours at most."""
        return self.over(values, span_h, "mean", afresh=True)

    def median(self, values: Floats, span_h: int) -> Floats:
        """Returns the median since the latest event, over so many hours at most."""
        return self.over(values, span_h, "median", afresh=True)

    def before(self, values: Floats, lag_h: int = 1) -> Floats:
        """Returns the values of so many hours earlier."""
        return self.over(values, lag_h + 1, "oldest")


class AllHours(Trailing):
    """Looks back from every hour."""

    def __init__(self, times: pd.DatetimeIndex, unit: Furnace) -> None:
        starts = times.searchsorted(pd.to_datetime([event.at for event in unit.events], utc=True))
        edges = sorted({0, *starts.tolist(), len(times)})
        self._eras = [slice(start, stop) for start, stop in pairwise(edges)] or [slice(0, 0)]
        self.last_windows: list[Floats] = []

    def over(self, values: Floats, span_h: int, statistic: Statistic, *, afresh: bool = False) -> Floats:
        eras = [values[era] for era in self._eras] if afresh else [values]
        self.last_windows.append(eras[-1][-span_h:].copy())
        return np.concatenate([_rolling(era, span_h, statistic) for era in eras])


class LastHour(Trailing):
    """Looks back from the last hour alone. It must be asked what `AllHours` was asked, in the same order."""

    def __init__(self, last_windows: Iterable[Floats]) -> None:
        self._windows = iter(last_windows)

    def over(self, values: Floats, span_h: int, statistic: Statistic, *, afresh: bool = False) -> Floats:
        window = np.concatenate([next(self._windows)[:-1], values])
        if statistic == "oldest":
            return window[:1] if len(window) == span_h else np.full_like(values, np.nan)
        known = np.isfinite(window)
        if statistic == "mean":
            # Measured from one of its values, a steady signal has exactly that mean, as it has in pandas.
            origin = np.fmax.reduce(window, where=known, initial=np.nan, keepdims=True)
            return np.asarray(origin + (window - origin).sum(axis=0, where=known) / known.sum(axis=0))
        found = window[known]
        if statistic == "count" or not len(found):
            return np.array([len(found) if statistic == "count" else np.nan], float)
        if statistic == "latest":
            return found[-1:]
        share = 0.5 if statistic == "median" else 0.9
        return np.interp([share * (len(found) - 1)], np.arange(len(found)), np.sort(found))


def _rolling(values: Floats, span_h: int, statistic: Statistic) -> Floats:
    hours = pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)
    match statistic:
        case "oldest":
            result = hours.shift(span_h - 1)
        case "latest":
            result = hours.ffill(limit=span_h - 1)
        case "ninth_decile":
            result = hours.rolling(span_h, min_periods=1).quantile(0.9)
        case "count":
            result = hours.rolling(span_h, min_periods=0).count()
        case _:
            result = getattr(hours.rolling(span_h, min_periods=1), statistic)()
    return result.to_numpy(float)
