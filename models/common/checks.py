"""Finds stretches of new data that arrived in another unit, so that a model trained on them is not promoted.

A stretch is reported only when it lies outside what the signal has done before and a known conversion brings it
back. A false alarm blocks promotion until someone acts, so each test leans toward silence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import log

import numpy as np
import pandas as pd

type Series = pd.Series[float]

SMOOTHING_ROWS = 7
"""A median over this many rows ignores single typos and spikes."""
SHORTEST_STRETCH = 7
FEWEST_EARLIER_ROWS = 40
EARLIER_ROWS = 3000
LATELY_ROWS = 72
MARGIN = 1.15
"""How far beyond its earlier levels a stretch must lie, as a factor."""
BEYOND_DOUBT = 30
"""A rise by this factor over every earlier level needs no conversion to explain it."""


@dataclass(frozen=True)
class MixUp:
    """How a right value turns into a wrong one."""

    factor: float
    offset: float = 0.0
    scale: str | None = None
    """The temperature scale that this is."""

    def undo(self, wrong: float) -> float:
        """Returns the right value."""
        return (wrong - self.offset) / self.factor


@dataclass(frozen=True)
class WrongUnit:
    """A stretch of one signal. `start` and `end` are its first and last rows."""

    signal: str
    start: datetime
    end: datetime
    rows: int
    level: float
    usual: float
    mix_up: MixUp | None
    """None for a rise that is too large to need an explanation."""


def _both_ways(*factors: float) -> list[MixUp]:
    return [MixUp(factor**power) for power in (1, -1) for factor in factors]


# The metric prefixes; hours in a day, minutes and seconds in an hour; ft³ in a m³; Nm³/min in 10⁴ Nm³/h.
LARGE_CONVERSIONS = _both_ways(10, 100, 1e3, 1e4, 1e5, 1e6, 24, 60, 3600, 35.3, 166.7)
# Pounds in a kg, MJ in a kWh, kPa in a psi.
SMALL_CONVERSIONS = _both_ways(2.205, 3.6, 6.895)
TEMPERATURE_SCALES = [MixUp(1.8, 32, "°F"), MixUp(1, 273.15, "kelvin")]


def check_new_data(frame: pd.DataFrame, since: datetime) -> list[WrongUnit]:
    """Returns the stretches after `since` that are in another unit. `frame` holds float signals by UTC time."""
    problems: list[WrongUnit] = []
    for name, column in frame.sort_index(kind="stable").items():
        # Zero is the same in every unit.
        values = column[np.isfinite(column) & (column != 0)]
        is_new = values.index > since
        earlier, new = values[~is_new].iloc[-EARLIER_ROWS:], values[is_new]
        # A ratio says nothing about a signal that swings through zero, or about an age that a reline resets.
        one_sided = max((earlier > 0).mean(), (earlier < 0).mean()) > 0.9
        if len(earlier) >= FEWEST_EARLIER_ROWS and one_sided and name != "age":
            sign = np.sign(earlier.median())
            optional = bool((column[column.index <= since] == 0).mean() > 0.005)
            problems += _check_signal(str(name), (sign * earlier)[sign * earlier > 0], sign * new, optional)
    return problems


def _check_signal(name: str, earlier: Series, new: Series, optional: bool) -> Iterator[WrongUnit]:
    """An `optional` signal is an addition that is sometimes left out, and so may also be cut to a tenth."""
    levels = earlier.rolling(SMOOTHING_ROWS).median()
    lowest, highest = levels.quantile([0.01, 0.99])
    lately = float(earlier.iloc[-LATELY_ROWS:].median())
    smooth = new.rolling(SMOOTHING_ROWS, center=True, min_periods=1).median()
    reported_until = 0
    for first, stop in _stretches((smooth > highest * MARGIN).astype(int) - (smooth < lowest / MARGIN).astype(int)):
        level = float(new.iloc[first:stop].median())
        if first < reported_until or level <= 0:
            continue
        first, stop = _exact_edges(new, first, stop, level, lately)
        stretch = new.iloc[first:stop]
        if len(stretch) < SHORTEST_STRETCH or (optional and lately / BEYOND_DOUBT < level < lately):
            continue
        conversion = _explanation(name, stretch, earlier, lately)
        if conversion or level > BEYOND_DOUBT * levels.max():
            reported_until = stop
            start, end = stretch.index[0].to_pydatetime(), stretch.index[-1].to_pydatetime()
            yield WrongUnit(name, start, end, len(stretch), float(stretch.median()), lately, conversion)


def _stretches(side: pd.Series[int]) -> Iterator[tuple[int, int]]:
    """The first and one-past-last positions of each run of the same non-zero value."""
    edges = np.flatnonzero(np.diff(side.to_numpy(), prepend=0, append=0))
    for first, stop in pairwise(edges):
        if side.iloc[first] and stop - first >= SHORTEST_STRETCH // 2:
            yield int(first), int(stop)


def _exact_edges(new: Series, first: int, stop: int, level: float, lately: float) -> tuple[int, int]:
    """Smoothing blurs a stretch's ends. Moves each to where the most rows are nearer `level` than `lately`."""
    # A row on the usual side weighs a little more, so that a tie leaves it out.
    nearer = np.where((new > (level * lately) ** 0.5) == (level > lately), 1.0, -1.01)
    middle = (first + stop) // 2
    before, after = (np.concatenate([[0], votes.cumsum()]) for votes in (nearer[:middle][::-1], nearer[middle:]))
    return middle - int(before.argmax()), middle + int(after.argmax())


def _explanation(name: str, stretch: Series, earlier: Series, lately: float) -> MixUp | None:
    """The conversion whose undoing makes the stretch look like the signal, in level and in scatter."""
    level = float(stretch.median())
    logs = pd.Series(np.log(earlier))
    if (stretch <= 0).any() or (level < lately and _is_dead_or_shut(pd.Series(np.log(stretch)), logs)):
        return None
    # How far the level of a few rows strays from the days before it, on the log scale.
    strays = logs.rolling(SMOOTHING_ROWS).median() - logs.rolling(LATELY_ROWS, min_periods=10).median()
    usual_stray = max(float(strays.abs().quantile(0.95)), 0.03)
    jump = abs(log(level / lately))
    rare_low, rare_high = earlier.quantile([0.01, 0.99])
    # A signal that has been nearly this low before can be turned down, or fail.
    unheard_of = (level > rare_high or jump > 2.5 * usual_stray) if level > lately else level < rare_low / 1.5

    candidates: list[MixUp] = []
    if jump > log(4) and unheard_of:
        candidates += LARGE_CONVERSIONS
    # Practice can change by a factor of a few, so a small conversion counts only for a steady, live signal.
    if jump > 8 * usual_stray and earlier.nunique() > 2:
        candidates += SMALL_CONVERSIONS + (TEMPERATURE_SCALES if "temp" in name.lower() else [])
    misfits = {each: abs(log(each.undo(level) / lately)) for each in candidates if each.undo(level) > 0}
    best = min(misfits, key=misfits.__getitem__, default=None)
    return best if best and misfits[best] < 2 * usual_stray else None


def _is_dead_or_shut(logs: Series, earlier_logs: Series) -> bool:
    """A dead sensor or a closed valve also reads low, but flat or erratic instead of moving like the signal."""
    movements = earlier_logs.diff().abs().rolling(SMOOTHING_ROWS).mean()
    calmest, liveliest = movements.quantile([0.05, 0.95])
    return not calmest / 3 <= logs.diff().abs().mean() <= 3 * liveliest
