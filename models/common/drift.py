"""Whether recent inputs or errors have left the range in which they used to wander.

Plant signals are autocorrelated, so a test that counts rows would alarm every week. Here the recent mean is
compared with the means of equally long earlier stretches. Shifts and limits are in earlier standard deviations.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from math import nan, sqrt
from typing import Literal

import numpy as np
import pandas as pd
lazy from scipy.special import stdtrit

FEWEST_RECENT_ROWS = 24
FEWEST_EARLIER_ROWS = 100
FEWEST_STRETCHES = 8
FALSE_ALARM_RATE = 0.01
"""For a whole table, however many signals it holds."""
SMALLEST_SHIFT = 0.5
"""A smaller shift can be certain and still not matter."""


type Measure = Literal["level", "error_size", "error_bias"]


@dataclass(frozen=True)
class DriftTest:
    """One signal's recent values against its earlier ones."""

    signal: str
    measure: Measure
    recent_rows: int
    earlier_rows: int
    status: Literal["stable", "drifted", "too few rows", "constant", "no data"] = "stable"
    recent: float = nan
    earlier: float = nan
    """The two levels, in the signal's unit."""
    shift: float = 0.0
    limit: float = SMALLEST_SHIFT


def measure_drift(frame: pd.DataFrame, recent_from: datetime) -> list[DriftTest]:
    """Returns a test for each signal of `frame`, which holds floats on a UTC time index."""
    rate = FALSE_ALARM_RATE / max(1, frame.shape[1])
    return [_compare(str(name), values, recent_from, rate) for name, values in frame.items()]


def error_drift(errors: pd.Series[float], recent_from: datetime) -> DriftTest:
    """Returns the test of "error", which drifts when errors grow or lean further to one side, never when they fall."""
    size = _compare("error", errors.abs(), recent_from, FALSE_ALARM_RATE, "error_size")
    bias = _compare("error", errors, recent_from, FALSE_ALARM_RATE / 2, "error_bias")
    is_recent = errors.index >= recent_from
    if bias.status == "drifted" and abs(errors[is_recent].mean()) > abs(errors[~is_recent].mean()):
        return size if size.shift > size.limit else bias
    return replace(size, status="stable") if size.status == "drifted" and size.shift < 0 else size


def _compare(
    name: str, column: pd.Series[float], recent_from: datetime, false_alarm_rate: float, measure: Measure = "level"
) -> DriftTest:
    values = column[np.isfinite(column.astype(float))].sort_index(kind="stable")
    earlier, recent = values[values.index < recent_from], values[values.index >= recent_from]
    test = DriftTest(name, measure, len(recent), len(earlier))
    if len(recent) < FEWEST_RECENT_ROWS or len(earlier) < FEWEST_EARLIER_ROWS:
        return replace(test, status="no data" if recent.empty else "too few rows")

    # Clipping keeps a spike or a typo from moving either mean, and leaves room for a true shift to show.
    low, high = earlier.quantile([0.01, 0.99])
    if low == high:
        return replace(test, status="constant", recent=recent.median(), earlier=low)
    earlier = earlier.clip(low, high)
    recent_low, recent_high = recent.quantile([0.05, 0.95])
    recent = recent.clip(min(low, recent_low), max(high, recent_high))

    length = min(len(recent), len(earlier) // FEWEST_STRETCHES)
    stretches = len(earlier) / length
    wander = earlier.rolling(length).mean().std() * sqrt((stretches + 1) / (stretches - 1))
    limit = max(SMALLEST_SHIFT, stdtrit(stretches - 1, 1 - false_alarm_rate / 2) * wander / earlier.std())
    shift = (recent.mean() - earlier.mean()) / earlier.std()
    test = replace(test, recent=recent.mean(), earlier=earlier.mean(), shift=float(shift), limit=float(limit))
    return replace(test, status="drifted") if abs(shift) > limit else test
