"""Whether recent inputs or errors have left the range in which they used to wander.

Plant signals are autocorrelated, so a test that counts rows would alarm every week. Here the recent mean is
compared with the means of equally long earlier stretches. Shifts and limits are in earlier standard deviations.
"""

from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from math import sqrt

import numpy as np
import pandas as pd
from scipy.special import stdtrit

FEWEST_RECENT_ROWS = 24
FEWEST_EARLIER_ROWS = 100
FEWEST_STRETCHES = 8
FALSE_ALARM_RATE = 0.01
"""For a whole table, however many signals it holds."""
SMALLEST_SHIFT = 0.5
"""A smaller shift can be certain and still not matter."""


@dataclass(frozen=True)
class Drift:
    """A row of a drift table. `status` is "stable", "drifted", "too few rows", "constant" or "no data"."""

    signal: str
    status: str
    shift: float = 0.0
    limit: float = SMALLEST_SHIFT
    detail: str = ""


def measure_drift(frame: pd.DataFrame, recent_from: datetime) -> pd.DataFrame:
    """A row a signal of `frame`, which holds floats on a UTC time index."""
    rate = FALSE_ALARM_RATE / max(1, frame.shape[1])
    return _table([_compare(str(name), values, recent_from, rate) for name, values in frame.items()])


def error_drift(errors: "pd.Series[float]", recent_from: datetime) -> pd.DataFrame:
    """One row, "error", that drifts when the errors grow or lean further to one side. Smaller errors never do."""
    size = _compare("error", errors.abs(), recent_from, FALSE_ALARM_RATE, "The mean absolute error")
    bias = _compare("error", errors, recent_from, FALSE_ALARM_RATE / 2, "The mean error")
    is_recent = errors.index >= recent_from
    if bias.status == "drifted" and abs(errors[is_recent].mean()) > abs(errors[~is_recent].mean()):
        return _table([size if size.shift > size.limit else bias])
    return _table([replace(size, status="stable") if size.status == "drifted" and size.shift < 0 else size])


def needs_search(drift: pd.DataFrame) -> bool:
    """Whether a table from `measure_drift`, `error_drift` or both calls for a new search."""
    return bool((drift["status"] == "drifted").any())


def _table(rows: list[Drift]) -> pd.DataFrame:
    return pd.DataFrame([asdict(row) for row in rows], columns=[column.name for column in fields(Drift)])


def _compare(
    name: str, column: "pd.Series[float]", recent_from: datetime, false_alarm_rate: float, subject: str = "The mean"
) -> Drift:
    values = column[np.isfinite(column.astype(float))].sort_index(kind="stable")
    earlier, recent = values[values.index < recent_from], values[values.index >= recent_from]
    if recent.empty:
        return Drift(name, "no data", detail="There are no recent values.")
    if len(recent) < FEWEST_RECENT_ROWS or len(earlier) < FEWEST_EARLIER_ROWS:
        needed = f"{FEWEST_RECENT_ROWS} and {FEWEST_EARLIER_ROWS} are needed"
        return Drift(name, "too few rows", detail=f"{len(recent)} recent and {len(earlier)} earlier values; {needed}.")

    # Clipping keeps a spike or a typo from moving either mean, and leaves room for a true shift to show.
    low, high = earlier.quantile([0.01, 0.99])
    if low == high:
        now = "" if recent.median() == low else f", and are now near {recent.median():.4g}"
        return Drift(name, "constant", detail=f"Earlier values stayed at {low:.4g}{now}.")
    earlier = earlier.clip(low, high)
    recent_low, recent_high = recent.quantile([0.05, 0.95])
    recent = recent.clip(min(low, recent_low), max(high, recent_high))

    length = min(len(recent), len(earlier) // FEWEST_STRETCHES)
    stretches = len(earlier) / length
    wander = earlier.rolling(length).mean().std() * sqrt((stretches + 1) / (stretches - 1))
    limit = max(SMALLEST_SHIFT, stdtrit(stretches - 1, 1 - false_alarm_rate / 2) * wander / earlier.std())
    shift = (recent.mean() - earlier.mean()) / earlier.std()
    detail = f"{subject} is {recent.mean():.4g}, against {earlier.mean():.4g} before."
    return Drift(name, "drifted" if abs(shift) > limit else "stable", float(shift), float(limit), detail)
