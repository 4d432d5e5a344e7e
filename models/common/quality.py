"""Sensors that froze, went blank or appeared, and single values that cannot be right."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd

SHORTEST_FAULT = 6
HABIT_ROWS = 336
MIN_HABIT_ROWS = 24
SET_POINT_REPEATS = 0.35
"""A signal that repeats its last value more often than this is a set-point, or normally zero."""
BY_CHANCE = 1e-6
STEPPED_REPEATS = 0.15
"""A control that repeats its last value more often than this is moved in steps, and rests between them."""
OPTIONAL_ZEROS = 0.02
FEWEST_USUAL_VALUES = 40
FAR_FACTOR = 4
"""A value this many times above, or below, all but 2% of a signal's values is a typo or a spike."""

type Oddity = Literal["negative", "far too high", "zero or far too low"]


@dataclass(frozen=True)
class SensorFault:
    """One kind of trouble with one signal."""

    signal: str
    kind: Literal["frozen", "frozen then blank", "blank", "new"]
    count: int
    """The rows affected."""
    since: datetime
    stuck_at: float | None = None
    stuck_rows: int = 0
    """Both are of the longest run."""


def frozen_rows(values: pd.Series[float]) -> pd.Series[float]:
    """Returns for how many rows each reading has been stuck, or 0. Only earlier rows count, and blanks are skipped."""
    given = values.dropna()
    repeats = given.diff() == 0
    position = np.arange(len(given))
    run_start = np.maximum.accumulate(np.where(repeats, 0, position))
    length = position - run_start + 1
    habit = repeats.rolling(HABIT_ROWS, min_periods=MIN_HABIT_ROWS).mean().to_numpy()[run_start]
    stuck = (length >= SHORTEST_FAULT) & (habit < SET_POINT_REPEATS) & (habit ** (length - 1) < BY_CHANCE)
    return pd.Series(np.where(stuck, length, 0.0), given.index).reindex(values.index, fill_value=0.0)


def sensor_faults(signals: pd.DataFrame, since: datetime, controls: Container[str] = ()) -> list[SensorFault]:
    """Returns the faults seen from `since` on. One of the `controls` that rests at a set point has none.

    `signals` is indexed by time, and its rows before `since` show each signal's habits.
    """
    first_recent = int((signals.index < pd.Timestamp(since)).sum())
    return [
        fault
        for name, values in signals.select_dtypes("number").items()
        if first_recent < len(signals)
        for fault in _faults(str(name), values, first_recent, name in controls)
    ]


def _faults(name: str, values: pd.Series[float], first_recent: int, is_control: bool) -> Iterator[SensorFault]:
    times, values = values.index.to_series().iloc, values.reset_index(drop=True)
    given = np.flatnonzero(values.notna())
    if not len(given):
        yield SensorFault(name, "blank", len(values), times[0])
        return
    if given[0] >= max(first_recent, MIN_HABIT_ROWS) and first_recent > 0:
        yield SensorFault(name, "new", len(given), times[given[0]])

    # A signal that is given only now and then, such as a lab analysis, is not dead between its readings.
    blanks = len(values) - 1 - int(given[-1])
    usual_spacing = np.quantile(np.diff(given), 0.99) if len(given) > 1 else 1
    dead = blanks >= max(SHORTEST_FAULT, 3 * usual_spacing)

    readings, stuck = values.to_numpy(float)[given], frozen_rows(values).to_numpy()[given].astype(int)
    # An addition that is sometimes left out may also be left out for a while.
    if np.mean((readings == 0) & (stuck == 0)) > OPTIONAL_ZEROS:
        stuck[readings == 0] = 0
    if is_control:
        stepped = np.sum((np.diff(readings) == 0) & (stuck[1:] == 0)) > STEPPED_REPEATS * len(readings)
        stuck[stuck > 0] *= np.array([not stepped and not _is_round(value) for value in readings[stuck > 0]], bool)
    run_ends = np.flatnonzero(stuck > np.append(stuck[1:], 0))
    if dead and (rows := int(stuck[-1])):
        yield SensorFault(name, "frozen then blank", rows + blanks, times[given[-rows]], float(readings[-1]), rows)
        run_ends = run_ends[:-1]
    elif dead:
        yield SensorFault(name, "blank", blanks, times[given[-1] + 1])

    run_ends = run_ends[(given[run_ends] >= first_recent) | (run_ends == len(given) - 1)]
    if len(run_ends):
        longest, start = run_ends[stuck[run_ends].argmax()], given[run_ends[0] - stuck[run_ends[0]] + 1]
        yield SensorFault(
            name, "frozen", int(stuck[run_ends].sum()), times[start], float(readings[longest]), stuck[longest]
        )


def _is_round(value: float) -> bool:
    """As a person would set it: 0, 4.2, 45.5 or 1,180, but not 1.62 or 5,598."""
    return value == float(f"{value:.2g}") or (value == float(f"{value:.3g}") and (2 * value).is_integer())


def odd_values(values: pd.Series[float], *, signed: bool) -> dict[Oddity, pd.Series[bool]]:
    """Returns, for each way in which a heat's value can be at odds with the other heats', which values are.

    A `signed` signal may be negative.
    """
    nonzero = values[values != 0].dropna()
    if len(nonzero) < FEWEST_USUAL_VALUES:
        return {}
    low, lower_quartile, median, upper_quartile, high = nonzero.quantile([0.02, 0.25, 0.5, 0.75, 0.98])
    is_steady = median > 3 * (upper_quartile - lower_quartile)
    found: dict[Oddity, pd.Series[bool]] = {}
    if not signed and (is_steady or (nonzero > 0).mean() > 0.9):
        found["negative"] = values < 0
    if high < FAR_FACTOR * median:
        found["far too high"] = values > FAR_FACTOR * high
    if low > median / FAR_FACTOR > 0 and (values == 0).sum() <= max(2, OPTIONAL_ZEROS * len(nonzero)):
        found["zero or far too low"] = values.between(0, low / FAR_FACTOR)
    return found
