"""Dates and times of day as they are written, before any time zone is applied."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plant.errors import InputError
from plant.sources.cells import Floats, Integers, Mask, Notes, as_floats, as_mask, distinct
from plant.sources.options import ReadOptions

type Times = NDArray[np.datetime64]

_DAY_S = 86_400
_EPOCH_AS_SERIAL = 25_569
_BELIEVABLE_S = (10 * 365 * _DAY_S, 130 * 365 * _DAY_S)
"""1980 to 2100. Historians write 1970 or 1899 where they have no time."""
_MONTHS = (
    "jan ene gen янв|feb fev fév фев|mar mär mrz мар|apr abr avr апр|may mai mag мая май|jun giu июн|jul lug июл"
    "|aug ago aoû авг|sep set сен|oct okt out ott окт|nov ноя|dec dez dic déc дек"
)
_MONTH_NUMBERS = {name: str(number) for number, names in enumerate(_MONTHS.split("|"), 1) for name in names.split()}
_CLOCK = (
    r"(?P<half>[上下]午)? ?(?P<hour>\d\d?)[:时](?P<minute>[0-5]\d)分?(?::?(?P<second>[0-5]\d(?:[.,]\d+)?)秒?)?"
    r" ?(?P<meridiem>[ap])?(?:\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+−])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_MOMENT = rf"^(?P<day>[^:]*?)(?:(?:^|[ t_,]+|(?P<end>日))(?:{_CLOCK}))?$"
_COMPACT = r"^(19[89]\d|20\d\d)(\d\d)(\d\d)[ t_]?(\d\d)?(\d\d)?(\d\d)?$"
_COUNT = r"^(\d{5}|1\d{9}|1\d{12})([.,]\d+)?$"


@dataclass(frozen=True)
class WrittenTimes:
    clock: Times
    """NaT where a cell holds no time."""
    offset_s: Floats
    """From UTC; NaN where none is written."""


def looks_like_clock(text: str) -> bool:
    """Returns whether the text is a time of day alone."""
    return bool(re.fullmatch(_CLOCK, text.lower().replace("：", ":")))


def looks_like_day(text: str) -> bool:
    """Returns whether the text is a date with no time of day."""
    return ":" not in text and bool(re.fullmatch(r"\d{4}(-\d\d?){2}|(\d\d?-){2}(\d\d){1,2}", _day_digits(text.lower())))


def looks_like_moment(text: str) -> bool:
    """Returns whether the text is a date with a time of day."""
    parts = re.match(_MOMENT, text.lower().replace("：", ":"))
    return bool(parts and parts["hour"] and looks_like_day(parts["day"]))


def read_times(text: pa.ChunkedArray, rows: Integers, options: ReadOptions, where: str, notes: Notes) -> WrittenTimes:
    """Returns a column's times. One order of day and month holds for the whole column."""
    try:
        seconds = pc.cast(pc.cast(text, pa.timestamp("us")), pa.int64()).to_numpy() / 1e6
        offset_s = np.full(len(text), np.nan)
    except pa.ArrowInvalid:
        text = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
        # 2024013114 becomes "2024-01-31 14::", and the parts that it lacks become zeros.
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6")
        for lacking, zeros in ((" ::$", ""), ("::$", ":00"), (":$", "")):
            text = pc.replace_substring_regex(text, lacking, zeros)
        parts = pc.extract_regex(text, _MOMENT)
        days, places = distinct(pc.struct_field(parts, "day"))
        day_s = _calendar_days(days, rows[np.unique(places, return_index=True)[1]], options, where, notes)
        clock_s, offset_s = _clock_s(parts)
        counted_s, is_unix = _counted_s(text)
        seconds, offset_s = np.fmax(day_s[places] + clock_s, counted_s), np.where(is_unix, 0, offset_s)
    # Loggers and SQL Server stamp the hour some milliseconds late, which would move it into the next hour's average.
    hours = np.round(seconds / 3600) * 3600
    seconds = np.where(np.abs(seconds - hours) < 0.5, hours, seconds)
    believable = (seconds >= _BELIEVABLE_S[0]) & (seconds <= _BELIEVABLE_S[1])
    clock = np.round(np.where(believable, seconds, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    clock[~believable] = np.datetime64("NaT", "us")
    return WrittenTimes(clock, offset_s)


def _clock_s(parts: pa.ChunkedArray) -> tuple[Floats, Floats]:
    """Returns the seconds since midnight, and the offsets from UTC."""

    def has(name: str, pattern: str = ".") -> Mask:
        return as_mask(pc.match_substring_regex(pc.struct_field(parts, name), pattern))

    def number(name: str) -> Floats:
        return np.nan_to_num(as_floats(pc.if_else(has(name), pc.struct_field(parts, name), None), ","))

    hour = number("hour")
    afternoon = has("meridiem", "p") | has("half", "下")
    hour = np.where((has("meridiem") | has("half")) & (hour <= 12), hour % 12 + 12 * afternoon, hour)
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    offset_s = np.where(has("sign", "[-−]"), -1, 1) * (number("hours") * 3600 + number("minutes") * 60)
    # Shift logs write midnight as 24:00 of the day that it ends.
    return np.where(seconds <= _DAY_S, seconds, np.nan), np.where(has("utc") | has("sign"), offset_s, np.nan)


def _counted_s(text: pa.ChunkedArray) -> tuple[Floats, Mask]:
    """Returns the seconds since 1970 of Excel's serials and of Unix times, and which cells are the latter."""
    count = as_floats(pc.if_else(pc.match_substring_regex(text, _COUNT), text, None), ",")
    serial_s = np.where(count < 1e5, (count - _EPOCH_AS_SERIAL) * _DAY_S, np.nan)
    # A serial cut to four decimals is up to 4.3 s off, which would move 14:00 into the next hour's average.
    minutes = np.round(serial_s / 60) * 60
    serial_s = np.round(serial_s) if (np.abs(serial_s - minutes) > 4.4).any() else minutes
    return np.select([count > 1e11, count > 1e5], [count / 1000, count], serial_s), count > 1e5


@cache
def _day_digits(text: str) -> str:
    """Returns a date's numbers joined by hyphens. One that names its month comes year first, in no need of an order."""
    numbers = re.findall(r"\d+", text)
    months = [_MONTH_NUMBERS[word[:3]] for word in re.findall(r"[^\W\d_]{3,}", text) if word[:3] in _MONTH_NUMBERS]
    if months and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        numbers = [f"20{year}" if len(year) == 2 else year, months[-1], day]
    return "-".join(numbers)


def _calendar_days(texts: list[str], rows: Integers, options: ReadOptions, where: str, notes: Notes) -> Floats:
    """Returns the seconds from 1970 to each date."""
    digits = pd.Index(["" if re.match(_COUNT, text) else _day_digits(text) for text in texts], dtype="str")

    def read(*formats: str) -> Floats:
        days = [pd.to_datetime(digits, format=each, errors="coerce").as_unit("s") for each in formats]
        return np.asarray(np.fmax.reduce([(each - pd.Timestamp(0)).total_seconds() for each in days]))

    def cell(chosen: Mask) -> str:
        return f"{texts[chosen.argmax()]!r} in row {rows[chosen.argmax()]}"

    day_first, month_first = read("%d-%m-%Y", "%d-%m-%y"), read("%m-%d-%Y", "%m-%d-%y")
    only_day_first, only_month_first = (
        np.isnan(month_first) > np.isnan(day_first),
        np.isnan(day_first) > np.isnan(month_first),
    )
    either, order = np.abs(day_first - month_first) > 0, options.date_order
    remedy = options.how_to_set("date_order", "dmy", "mdy")
    # In a table, a row against the usual order is only set aside, so that the feed goes on.
    if options.plant_file_heading and not order and only_day_first.sum() != only_month_first.sum():
        order = "dmy" if only_day_first.sum() > only_month_first.sum() else "mdy"
    if options.plant_file_heading and order:
        return np.fmax(day_first if order == "dmy" else month_first, read("%Y-%m-%d"))
    if order and (against := only_month_first if order == "dmy" else only_day_first).any():
        raise InputError(f"{where}: {cell(against)} does not fit {options.how_to_set('date_order', order)}.")
    if only_day_first.any() and only_month_first.any():
        raise InputError(
            f"{where}: {cell(only_day_first)} has the day first, but {cell(only_month_first)} the month. "
            "Write all dates one way."
        )
    # Nobody writes the month first with dots.
    if not order and either.any() and not ((only_day_first | only_month_first).any() or "." in texts[either.argmax()]):
        raise InputError(
            f"{where}: {cell(either)} could have the day or the month first, and no other row tells. "
            f"Say which with {remedy}."
        )
    chosen = month_first if order == "mdy" or only_month_first.any() else day_first
    year_first = read("%y-%m-%d")
    if not order and (short := np.abs(chosen - year_first) > 0).any():
        rivals = year_first[~np.isnan(chosen)]
        if not np.isnan(rivals).any() and np.ptp(rivals) <= np.nanmax(chosen) - np.nanmin(chosen):
            raise InputError(
                f"{where}: {cell(short)} could have the year first or last. Write years with four digits, or if "
                f"the year is last, say so with {remedy}."
            )
    as_written, swapped = np.fmax(chosen, read("%Y-%m-%d")), np.fmax(chosen, read("%Y-%d-%m"))
    # Excel in another locale makes dates of days 1 to 12, with the day for the month, and leaves the rest as text.
    moved, dated = np.abs(as_written - swapped) > 0, ~np.isnan(as_written)
    if either.any() or np.isnan(chosen).all() or not moved.any() or np.isnan(swapped[dated]).any():
        return as_written
    if np.abs(np.diff(swapped[dated])).sum() < np.abs(np.diff(as_written[dated])).sum():
        notes.say(f"Excel had swapped day and month in dates such as {cell(moved)}; they are swapped back")
        return swapped
    if moved.sum() > 2 and np.ptp(swapped[dated]) <= np.ptp(as_written[dated]):
        raise InputError(
            f"{where}: Excel may have swapped day and month in {cell(moved)}, since it left {cell(~np.isnan(chosen))} "
            "as text. Import the export as it was before Excel opened it."
        )
    return as_written


def looks_swapped(clock: Times) -> bool:
    """Returns whether the times fill the same early day of three or more months in a row, and no other day."""
    days = pd.DatetimeIndex(np.unique(clock.astype("datetime64[D]"))).dropna()
    in_a_row = days.day.nunique() == 1 and days.day[0] <= 12 and bool((np.diff(days.month) == 1).all())
    return in_a_row and len(days) > 2 and len(clock) >= 12 * (len(days) - 1)
