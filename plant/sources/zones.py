"""From a source's wall clock to UTC, through the hour that spring skips and the one that autumn repeats."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from plant.sources.cells import Integers, Mask
from plant.sources.dates import Times, WrittenTimes

_UTC = r"(?:(?<![A-Za-z])(?i:utc|gmt|zulu)|UTC|(?<=[a-z])Utc)(?![a-z])"
_OFFSET = r"(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>[0-5]\d))?(?!\d)"
_GERMAN_ABBREVIATIONS = {"MEZ": "CET", "MESZ": "CEST"}


def names_utc(header: str) -> bool:
    """Returns whether a header says that its times are in UTC, or at an offset from it."""
    return bool(re.search(_UTC, header))


def stated_zone(text: str, plant_zone: ZoneInfo) -> tzinfo | None:
    """Returns the zone that a header such as "Time (UTC+8)" or "Time [Asia/Tokyo]" states, if it states one."""
    for name in re.findall(r"[A-Z][a-z]+/[A-Z][\w/+-]+", text):
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    if offset := re.search(rf"(?:{_UTC} ?|[(\[]){_OFFSET}", text):
        size = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(size if offset["sign"] == "+" else -size)
    if names_utc(text) or "(Z)" in text:
        return ZoneInfo("UTC")
    return plant_zone if re.search(r"local|lokal|ortszeit", text, re.IGNORECASE) else None


def titled_zone(titles: list[str], plant_zone: ZoneInfo) -> tzinfo | None:
    """Returns the zone that a title such as "Time zone: UTC" states, if one does."""
    said = " ".join(title for title in titles if re.search(r"zone|times|时区", title, re.IGNORECASE))
    zone = stated_zone(said, plant_zone)
    # Windows calls a zone with summer time "(UTC+01:00) Amsterdam, Berlin" all year.
    offsets = [each.utcoffset() for each in _seasons(plant_zone)]
    return plant_zone if isinstance(zone, timezone) and zone.utcoffset(None) in offsets else zone


def foreign_abbreviation(text: str, plant_zone: ZoneInfo) -> str | None:
    """Returns a zone's abbreviation in the header that the plant's clocks never show. Many name several zones."""
    shown = {each.tzname() for each in _seasons(plant_zone)}
    found = re.findall(r"[(\[]([A-Z]{1,2}[SDE]T|MES?Z|MSK)[)\]]", text)
    return next((name for name in found if _GERMAN_ABBREVIATIONS.get(name, name) not in shown), None)


def _seasons(zone: ZoneInfo) -> list[datetime]:
    return [datetime(2024, month, 1, tzinfo=zone) for month in (1, 7)]


def in_stored_pass(
    rows: pd.DataFrame, zone: ZoneInfo, stored_times: Callable[[datetime, datetime], pd.DatetimeIndex]
) -> pd.DataFrame:
    """Returns the readings with each time of the repeated hour in the pass in which it is already stored.

    A table without a key may give its rows in another order at each pull, and only their order tells the passes apart.
    """
    times = pd.DatetimeIndex(rows.index)
    clock = times.tz_convert(zone).tz_localize(None).to_numpy()
    passes = both_readings(WrittenTimes(clock, np.full(len(clock), np.nan)), zone)
    first, second = (pd.DatetimeIndex(each, tz="UTC") for each in passes)
    if not (repeated := first < second).any():
        return rows
    stored, other = stored_times(first[repeated].min(), second[repeated].max()), first.where(first != times, second)
    moved = repeated & other.isin(stored) & ~other.isin(times) & ~times.isin(stored)
    return rows.set_axis(times.where(~moved, other).rename("time")).sort_index()


def both_readings(written: WrittenTimes, zone: tzinfo) -> tuple[Times, Times]:
    """Returns the earlier and the later instant that each time can mean. They differ only in the repeated hour."""
    clock = pd.DatetimeIndex(written.clock)
    stated = ~np.isnan(written.offset_s)
    exact = written.clock - np.nan_to_num(written.offset_s).astype("timedelta64[s]")
    one, other = (
        np.where(stated, exact, clock.tz_localize(zone, np.full(len(clock), summer), "NaT").tz_convert(None))
        for summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def to_utc(
    written: WrittenTimes, zone: tzinfo, series: Integers | None, heats: bool, is_table: bool
) -> tuple[Times, Mask]:
    """Returns the times in UTC, NaT where the clocks skipped them, and which the rows' order left in the first pass.

    Each tag in `series` passes the repeated hour anew; `heats` come at no fixed pace.
    """
    utc, later = both_readings(written, zone)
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
    return utc, undecided


def _newest_first(times: Times) -> bool:
    return bool(np.sign(np.diff(times[~np.isnat(times)].view(np.int64))).sum() < 0)


def _second_pass(times: Times, once_each: bool) -> Mask:
    """Rows after the clock steps back; or, if they are sorted or shuffled, each time's second appearance."""
    steps_back = np.flatnonzero(times[1:] < times[:-1])
    if len(steps_back) == 1:
        return np.arange(len(times)) > steps_back[0]
    return np.zeros(len(times), bool) if once_each else pd.Index(times).duplicated()
