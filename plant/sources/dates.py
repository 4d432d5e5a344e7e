"""Dates and times of day as they are written, before any time zone is applied."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plant.errors import InputError
from plant.sources.cells import Floats, Integers, distinct
from plant.sources.options import DateOrder

type Times = NDArray[np.datetime64]

_DAY_S = 86_400
_EPOCH = date(1970, 1, 1)
_EPOCH_AS_SERIAL = 25_569
_BELIEVABLE_S = (10 * 365 * _DAY_S, 130 * 365 * _DAY_S)
"""1980 to 2100. Historians write 1970 or 1899 where they have no time."""
_MONTHS = (
    "jan ene gen янв|feb fev fév фев|mar mär mrz мар|apr abr avr апр|may mai mag мая май|jun giu июн|jul lug июл"
    "|aug ago aoû авг|sep set сен|oct okt out ott окт|nov ноя|dec dez dic déc дек"
)
_MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS.split("|"), 1) for name in names.split()}
_DAY_AND_CLOCK = r"^(?P<day>.*?)[ T_]*(?P<clock>(?:[上下]午 ?)?\d{1,2}[:：时]\d\d.*)?$"
_CLOCK = re.compile(
    r"(?P<half>[上下]午)? ?(?P<hour>\d{1,2})[:时](?P<minute>\d\d)分?(?::?(?P<second>\d\d(?:[.,]\d+)?)秒?)?"
    r" ?(?P<meridiem>[ap])?(?:\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)


@dataclass(frozen=True)
class WrittenTimes:
    clock: Times
    """NaT where a cell holds no time."""
    offset_s: Floats
    """From UTC; NaN where none is written."""


def looks_like_clock(text: str) -> bool:
    return not np.isnan(_clock_s(text)[0])


def looks_like_day(text: str) -> bool:
    """A date with no time of day."""
    return ":" not in text and any(_day(text, order) for order in ("ymd", "dmy", "mdy"))


def looks_like_moment(text: str) -> bool:
    """A date with a time of day."""
    parts = re.match(_DAY_AND_CLOCK, text)
    return bool(parts and parts["clock"] and looks_like_day(parts["day"]) and looks_like_clock(parts["clock"]))


def read_times(text: pa.ChunkedArray, rows: Integers, order: DateOrder | None, where: str) -> WrittenTimes:
    offset_s = np.full(len(text), np.nan)
    try:
        seconds = pc.cast(pc.cast(text, pa.timestamp("us")), pa.int64()).to_numpy() / 1e6
    except pa.ArrowInvalid:
        parts = pc.extract_regex(text, _DAY_AND_CLOCK)
        days, day_places = distinct(pc.struct_field(parts, "day"))
        clocks, clock_places = distinct(pc.struct_field(parts, "clock"))
        first_rows = rows[np.unique(day_places, return_index=True)[1]]
        clock_s, offset_s = np.array([_clock_s(clock or "0:00") for clock in clocks]).reshape(-1, 2)[clock_places].T
        counted_s, counted_offset_s = _counted_times(days)
        day_s = np.fmax(_calendar_days(days, first_rows, order, where), counted_s)
        seconds, offset_s = day_s[day_places] + clock_s, np.fmax(offset_s, counted_offset_s[day_places])
    # Loggers and SQL Server stamp the hour some milliseconds late, which would move it into the next hour's average.
    hours = np.round(seconds / 3600) * 3600
    seconds = np.where(np.abs(seconds - hours) < 0.5, hours, seconds)
    believable = (seconds >= _BELIEVABLE_S[0]) & (seconds <= _BELIEVABLE_S[1])
    clock = np.round(np.where(believable, seconds, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    clock[~believable] = np.datetime64("NaT", "us")
    return WrittenTimes(clock, offset_s)


def _clock_s(text: str) -> tuple[float, float]:
    """Seconds since midnight, and the offset from UTC."""
    parts = _CLOCK.fullmatch(unicodedata.normalize("NFKC", text).lower().replace("−", "-"))
    if parts is None:
        return np.nan, np.nan
    hour, minute, second = int(parts["hour"]), int(parts["minute"]), float((parts["second"] or "0").replace(",", "."))
    if (half := parts["meridiem"] or parts["half"]) and hour <= 12:
        hour = hour % 12 + (12 if half in ("p", "下午") else 0)
    seconds = hour * 3600 + minute * 60 + second
    offset = 0 if parts["utc"] else np.nan
    if parts["sign"]:
        offset = int(parts["sign"] + "1") * (int(parts["hours"]) * 3600 + int(parts["minutes"] or 0) * 60)
    # Shift logs write midnight as 24:00 of the day that it ends.
    return seconds if minute < 60 and second < 60 and seconds <= _DAY_S else np.nan, offset


def _day(text: str, order: str) -> date | None:
    """`order` matters only where neither a four-digit year in front nor a month's name fixes it."""
    words = re.findall(r"\d+|[^\W\d_]{3,}", unicodedata.normalize("NFKC", text).lower())
    numbers = [word for word in words if word.isdecimal()]
    months = [_MONTH_NUMBERS[word[:3]] for word in words if word[:3] in _MONTH_NUMBERS]
    if months and len(numbers) == 2:
        numbers.insert(1, str(months[-1]))
        order = "dmy"
    if len(numbers) != 3 or max(map(len, numbers)) > 4:
        return None
    parts = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
    with suppress(ValueError):
        if len(parts["y"]) in (2, 4):
            return date(int(parts["y"].rjust(3, "0").rjust(4, "2")), int(parts["m"]), int(parts["d"]))
    return None


def _calendar_days(texts: list[str], rows: Integers, stated: DateOrder | None, where: str) -> Floats:
    """Seconds since 1970. One order of day and month holds for the whole column."""

    def read(order: str) -> Floats:
        days = (None if _COUNT.fullmatch(text) else _day(text, order) for text in texts)
        return np.array([(day - _EPOCH).days * _DAY_S if day else np.nan for day in days], dtype=float)

    day_first, month_first = read("dmy"), read("mdy")
    only_day_first = np.flatnonzero(~np.isnan(day_first) & np.isnan(month_first))
    only_month_first = np.flatnonzero(np.isnan(day_first) & ~np.isnan(month_first))
    either = np.flatnonzero(np.abs(day_first - month_first) > 0)

    def cell(places: Integers) -> str:
        return f"{texts[places[0]]!r} in row {rows[places[0]]}"

    if stated:
        if len(against := only_month_first if stated == "dmy" else only_day_first):
            raise InputError(f"{where}: {cell(against)} does not fit --date-order {stated}.")
        return day_first if stated == "dmy" else month_first
    if len(only_day_first) and len(only_month_first):
        raise InputError(
            f"{where}: {cell(only_day_first)} has the day first, but {cell(only_month_first)} the month. "
            "Write all dates one way."
        )
    # Nobody writes the month first with dots.
    if len(either) and not (len(only_day_first) or len(only_month_first) or "." in texts[either[0]]):
        raise InputError(
            f"{where}: {cell(either)} could have the day or the month first, and no other row tells. "
            "Say which with --date-order dmy or --date-order mdy."
        )
    chosen = month_first if len(only_month_first) else day_first
    year_first = read("ymd")
    if len(short := np.flatnonzero(np.abs(chosen - year_first) > 0)):
        rivals = year_first[~np.isnan(chosen)]
        if not np.isnan(rivals).any() and np.ptp(rivals) <= np.nanmax(chosen) - np.nanmin(chosen):
            raise InputError(
                f"{where}: {cell(short)} could have the year first or last. Write years with four digits, or if "
                "the year is last, say so with --date-order dmy or --date-order mdy."
            )
    return chosen


_COUNT = re.compile(r"\d{5,14}(?:[.,]\d+)?|\d{8}[ T_]\d{4}(?:\d\d)?")


def _counted_times(texts: list[str]) -> tuple[Floats, Floats]:
    """Seconds since 1970 and offsets of times written as one number: 20240131, Excel's serials and Unix time."""
    seconds, offset_s, serials = np.full((3, len(texts)), np.nan)
    for place, text in enumerate(texts):
        if not _COUNT.fullmatch(text):
            continue
        digits = re.sub("[ T_]", "", text).replace(",", ".")
        length = len(digits.partition(".")[0])
        if length == 5:
            serials[place] = (float(digits) - _EPOCH_AS_SERIAL) * _DAY_S
        elif length == 13 or (length == 10 and digits < "1980"):
            seconds[place], offset_s[place] = float(digits) / (1000 if length == 13 else 1), 0
        elif length in (8, 10, 12, 14) and (day := _day(f"{digits[:4]} {digits[4:6]} {digits[6:8]}", "ymd")):
            clock = digits[8:length].ljust(6, "0")
            seconds[place] = (day - _EPOCH).days * _DAY_S + _clock_s(f"{clock[:2]}:{clock[2:4]}:{clock[4:]}")[0]
    # A serial cut to four decimals is up to 4.3 s off, which would move 14:00 into the next hour's average.
    minutes = np.round(serials / 60) * 60
    return np.fmax(seconds, np.round(serials) if (np.abs(serials - minutes) > 4.4).any() else minutes), offset_s
