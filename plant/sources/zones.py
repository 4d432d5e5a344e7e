"""From the plant's wall clock to UTC, through the hour that spring skips and the one that autumn repeats."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plant.sources.cells import Integers, Mask
from plant.sources.dates import Times, WrittenTimes


@dataclass(frozen=True)
class Instants:
    utc: Times
    skipped: Mask
    """Times that the clocks jumped over; NaT in `utc`."""
    undecided: Mask
    """Times in the repeated hour that the order of the rows does not place; taken as the first."""


def both_readings(written: WrittenTimes, timezone: str) -> tuple[Times, Times]:
    """The earlier and the later instant that each time can mean. They differ only in the repeated hour."""
    clock = pd.DatetimeIndex(written.clock)
    stated = ~np.isnan(written.offset_s)
    exact = written.clock - np.nan_to_num(written.offset_s).astype("timedelta64[s]")
    one, other = (
        np.where(stated, exact, clock.tz_localize(timezone, np.full(len(clock), summer), "NaT").tz_convert(None))
        for summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def to_utc(written: WrittenTimes, timezone: str, series: Integers | None, heats: bool, is_table: bool) -> Instants:
    """`series` numbers each row's tag, since each passes the repeated hour anew. `heats` come at no fixed pace."""
    utc, later = both_readings(written, timezone)
    undecided = np.zeros(len(utc), bool)
    repeated = np.flatnonzero(later > utc)
    if len(repeated):
        series = np.zeros(len(utc), np.int64) if series is None else series
        newest_first = not is_table and _newest_first(utc[series == series[repeated[0]]])
        first, last = np.nanmin(utc), np.nanmax(utc)
        nights = pd.Series(repeated).groupby([series[repeated], utc[repeated].astype("datetime64[Y]")])
        for _, night in nights:
            rows = night.to_numpy()[:: -1 if newest_first else 1]
            second_pass = _second_pass(utc[rows], once_each=heats)
            if not second_pass.any():
                opens, closes = utc[rows].min() == first, utc[rows].max() == last
                # An export that only begins in the repeated hour begins in its second pass.
                second_pass[:] = opens and not closes and not heats
                undecided[rows] = opens == closes or heats
            utc[rows[second_pass]] = later[rows[second_pass]]
    return Instants(utc, np.isnat(utc) & ~np.isnat(written.clock), undecided)


def _newest_first(times: Times) -> bool:
    return bool(np.sign(np.diff(times[~np.isnat(times)].view(np.int64))).sum() < 0)


def _second_pass(times: Times, once_each: bool) -> Mask:
    """Rows after the clock steps back; or, if they are sorted or shuffled, each time's second appearance."""
    steps_back = np.flatnonzero(times[1:] < times[:-1])
    if len(steps_back) == 1:
        return np.arange(len(times)) > steps_back[0]
    return np.zeros(len(times), bool) if once_each else pd.Index(times).duplicated()
