"""Readings at any cadence to the time-weighted mean of each hour, from no reading later than the hour's end.

Readings on a steady cadence all stand for the same time, so their plain mean is that mean, and an hour without one is
blank. Any other value was logged because it changed, and holds until the next, except in hours when no tag is heard.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from plant.catalogue import HEARTH_SIGNALS
from plant.records import Readings

HOUR_S = 3600
LONGEST_HOLD_H = 21 * 24
"""A value older than this is blank. It bounds the history that an hour needs."""
CADENCE_H = 24
"""A signal's cadence is judged from this many of its latest hours with a reading."""
JITTER = 0.1
"""Readings still count as evenly spaced when their gaps differ by this share."""
EARLY = 0.75
"""A reading within this share of the cadence after the last one was logged because the value changed."""
FULL = 0.8
"""An hour with this share of its readings counts as even, though some are lost."""
COMPLETE = 2 / 3
"""With more than this share of its readings, an hour has only lost some. With fewer, a value has held."""
LONE_H = 3
"""Two lone readings in a row, each after more than so many silent hours, show that a signal is logged on change."""


@dataclass(frozen=True)
class _Cadence:
    """How one signal, or the feed's rows, arrived. Each array has an entry an hour."""

    count: Positions
    steady: Mask
    """The signal mostly arrives evenly, and no reading of this hour came early."""
    complete: Mask
    scanned: Mask
    """It has lately come steadily, at least hourly and never early. So it has failed when it stops coming."""

    @classmethod
    def of(cls, seconds: Floats, ends: Floats) -> _Cadence:
        stops = np.searchsorted(seconds, ends, side="right")
        count = np.diff(stops, prepend=0)
        heard = np.flatnonzero(count)
        gaps, firsts = np.diff(seconds, prepend=np.nan), (stops - count)[heard]
        shortest, longest = (pd.Series(extreme.reduceat(gaps, firsts), heard) for extreme in (np.fmin, np.fmax))
        cadence = shortest.rolling(CADENCE_H, min_periods=1).median()
        longest = longest.clip(lower=ends[heard] - seconds[stops[heard] - 1])
        even = (shortest >= (1 - JITTER) * cadence) & (
            (longest <= (1 + JITTER) * cadence) | ((cadence < HOUR_S / 2) & (count[heard] * cadence >= FULL * HOUR_S))
        )
        mostly_even = even.where(cadence.notna()).astype(float).rolling(CADENCE_H, min_periods=1).mean() >= 0.5
        early, frequent = shortest < EARLY * cadence, cadence <= (1 + JITTER) * HOUR_S
        scanned = mostly_even & frequent & (early.rolling(CADENCE_H, min_periods=1).sum() == 0)
        # A set point can be logged at every scan for a day, and would then seem to have failed for weeks.
        scanned &= ~(shortest.rolling(2).min() > LONE_H * HOUR_S)
        # A sensor that fails or returns leaves an unbroken run of readings at one end of the hour.
        reach = np.minimum(seconds[stops[heard] - 1] - ends[heard] + HOUR_S, ends[heard] - seconds[firsts])
        complete = frequent & (count[heard] * cadence > np.minimum(COMPLETE * HOUR_S, reach - JITTER * cadence))
        latest = np.cumsum(count > 0)
        return cls(count, *(np.r_[False, each][latest] for each in (mostly_even & ~early, complete, scanned)))


def hour_means(readings: Readings, grid: pd.DatetimeIndex, spans_min: tuple[int, ...] = (60,)) -> list[pd.DataFrame]:
    """Returns, for each span, every signal's mean over that many last minutes of the consecutive hours in `grid`."""
    ends, seconds = (pd.DatetimeIndex(each).as_unit("us").to_numpy("int64") / 1e6 for each in (grid, readings.index))
    kept = slice(*np.searchsorted(seconds, [ends[0] - HOUR_S, ends[-1]], side="right")) if len(ends) else slice(0)
    readings, seconds = readings.iloc[kept], seconds[kept]
    given = np.asfortranarray(readings.notna().to_numpy(bool))
    hour = np.repeat(np.arange(len(ends)), np.diff(np.searchsorted(seconds, ends, side="right"), prepend=0))
    tables = []
    for minutes in spans_min:
        late = slice(None) if minutes == 60 else ends[hour] - seconds < 60 * minutes
        tables.append(readings[late].groupby(hour[late]).mean().reindex(range(len(ends))).to_numpy(float, copy=True))

    # A cast is sampled at its own time, and says nothing of the historian.
    rows = given[:, ~readings.columns.isin(HEARTH_SIGNALS)].any(axis=1)
    feed = _Cadence.of(seconds[rows], ends)
    for column in np.flatnonzero(given.any(axis=0)):
        has = given[:, column]
        own = feed if np.array_equal(has, rows) else _Cadence.of(seconds[has], ends)
        plain = (own.steady & own.complete) | (feed.steady & (own.count == feed.count))
        plain |= own.count.cumsum() == 1  # The first reading is all that its hour has.
        weighted = np.where(own.count > 0, ~plain, ~own.scanned)
        if (weighted := weighted & (feed.count > 0)).any():
            # Nothing is known of the time before the first reading that ends a silence.
            after_silence = (np.r_[0, feed.count[:-1]] == 0) & (own.count > 0)
            values = readings.iloc[:, int(column)].to_numpy(float)[has]
            for table, minutes in zip(tables, spans_min, strict=True):
                held = _held_means(seconds[has], values, ends[weighted], 60 * minutes, after_silence[weighted])
                table[weighted, column] = held
    for table in tables:
        table[feed.count == 0] = np.nan
    return [pd.DataFrame(table, grid, readings.columns) for table in tables]


def _held_means(seconds: Floats, values: Floats, ends: Floats, span_s: int, afresh: Mask) -> Floats:
    """The mean of the step function up to each end. Where `afresh`, no value is carried in from an earlier hour."""
    latest = np.searchsorted(seconds, ends, side="right") - 1
    first = np.minimum(np.searchsorted(seconds, ends - HOUR_S, side="right"), len(seconds) - 1)
    carried = ~afresh & (first > 0) & (ends - seconds[first - 1] <= LONGEST_HOLD_H * HOUR_S)
    starts = np.where(carried, ends - span_s, np.maximum(ends - span_s, seconds[first]))
    earliest = np.searchsorted(seconds, starts, side="right") - 1
    area = np.r_[0, np.cumsum(values[:-1] * np.diff(seconds))]
    within = area[latest] - area[earliest] + values[latest] * (ends - seconds[latest])
    within -= values[earliest] * (starts - seconds[earliest])
    # A value that held throughout is given exactly, so that a repeat can be told from a change.
    means: Floats = np.divide(within, ends - starts, out=values[latest], where=earliest < latest)
    means[(latest < 0) | (ends - seconds[latest] > LONGEST_HOLD_H * HOUR_S)] = np.nan
    return means
