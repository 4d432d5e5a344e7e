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
from plant.sources.cells import HEAD_ROWS, Floats, Integers, Mask, Notes, as_floats, as_mask, distinct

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
_HOUR = r"(?P<half>[上下]午)? ?(?P<hour>\d\d?)[:时]"
_AFTER_HOUR = (
    r"(?P<minute>[0-5]\d)分?(?::?(?P<second>[0-5]\d(?:[.,]\d+)?)秒?)? ?(?P<meridiem>[ap])?(?:\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+−])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_DAY_AND_HOUR = rf"^(?P<day>[^:]*?)(?:(?:^|[\st_,]+|日){_HOUR})?"
_COMPACT = r"^(19[89]\d|20\d\d)-?(\d\d)-?(\d\d)[ tT_]?(\d\d)?(\d\d)?(\d\d)?$"
_CUT = "\x1f"
_COUNT = r"^(\d{5}|1\d{9}|1\d{12})([.,]\d+)?$"


class UnclearOrder(InputError):
    """Dates that only the order of day and month can settle."""


@dataclass(frozen=True)
class WrittenTimes:
    """A column's times as its clock showed them."""

    clock: Times
    """NaT where a cell holds no time."""
    offset_s: Floats
    """From UTC; NaN where none is written."""


def looks_like_clock(text: str) -> bool:
    """Returns whether the text is a time of day alone."""
    return bool(re.fullmatch(_HOUR + _AFTER_HOUR, text.lower().replace("：", ":")))


def looks_like_day(text: str) -> bool:
    """Returns whether the text is a date with no time of day."""
    return ":" not in text and bool(re.fullmatch(r"\d{4}(-\d\d?){2}|(\d\d?-){2}(\d\d){1,2}", _day_digits(text.lower())))


def looks_like_moment(text: str) -> bool:
    """Returns whether the text is a date with a time of day."""
    parts = re.fullmatch(_DAY_AND_HOUR + _AFTER_HOUR, text.lower().replace("：", ":"))
    return bool(parts and parts["hour"] and looks_like_day(parts["day"]))


def read_times(text: pa.ChunkedArray, rows: Integers, order: str | None, is_table: bool, notes: Notes) -> WrittenTimes:
    """Returns a column's times. One `order` of day and month holds for the whole column.

    Each time is cut after its hour. A long column has few different parts, and each of them is read once.
    """
    if any(re.match(_COMPACT, cell) for cell in text.drop_null()[:HEAD_ROWS].to_pylist()):
        # 2024013114 becomes "2024-01-31 14::", and the parts that it lacks become zeros.
        for pattern, written in ((_COMPACT, r"\1-\2-\3 \4:\5:\6"), (" ::$", ""), ("::$", ":00"), (":$", "")):
            text = pc.replace_substring_regex(text, pattern, written)
    text = pc.replace_substring(pc.replace_substring(text, "：", ":"), "时", ":")
    halves = pc.split_pattern(pc.replace_substring(text, ":", f":{_CUT}", max_replacements=1), _CUT)
    starts, start = _distinct_lowered(pc.list_element(halves, 0))
    ends, end = _distinct_lowered(pc.binary_join(pc.list_slice(halves, 1), ""))
    dated, timed = pc.extract_regex(starts, _DAY_AND_HOUR + "$"), pc.extract_regex(ends, f"^(?:{_AFTER_HOUR})?$")
    days, day = distinct(pc.struct_field(dated, "day"))
    day_s = _Dates(days, day[start], rows).seconds(order, is_table, notes)[day]
    counted_s, is_unix = _counted_s(starts)

    hour = _number(dated, "hour")[start]
    has_half = _has(dated, "half")[start] | _has(timed, "meridiem")[end]
    afternoon = _has(dated, "half", "下")[start] | _has(timed, "meridiem", "p")[end]
    hour = np.where(has_half & (hour <= 12), hour % 12 + 12 * afternoon, hour)
    past_s = np.where(as_mask(pc.is_valid(timed)), _number(timed, "minute") * 60 + _number(timed, "second"), np.nan)
    clock_s = hour * 3600 + past_s[end]
    # Shift logs write midnight as 24:00 of the day that it ends.
    seconds = np.fmax(day_s[start] + np.where(clock_s <= _DAY_S, clock_s, np.nan), counted_s[start])
    offset_s = np.where(_has(timed, "sign", "[-−]"), -60, 60) * (
        _number(timed, "hours") * 60 + _number(timed, "minutes")
    )
    offset_s = np.where(is_unix[start], 0, np.where(_has(timed, "utc") | _has(timed, "sign"), offset_s, np.nan)[end])
    # Loggers and SQL Server stamp the hour some milliseconds late, which would move it into the next hour's average.
    hours = np.round(seconds / 3600) * 3600
    seconds = np.where(np.abs(seconds - hours) < 0.5, hours, seconds)
    believable = (seconds >= _BELIEVABLE_S[0]) & (seconds <= _BELIEVABLE_S[1])
    clock = np.round(np.where(believable, seconds, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    clock[~believable] = np.datetime64("NaT", "us")
    return WrittenTimes(clock, offset_s)


def _distinct_lowered(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Integers]:
    texts, places = distinct(text)
    return pc.utf8_lower(pc.utf8_normalize(pa.chunked_array([texts], pa.string()), "NFKC")), places


def _has(parts: pa.ChunkedArray, name: str, pattern: str = ".") -> Mask:
    return as_mask(pc.match_substring_regex(pc.struct_field(parts, name), pattern))


def _number(parts: pa.ChunkedArray, name: str) -> Floats:
    return np.nan_to_num(as_floats(pc.if_else(_has(parts, name), pc.struct_field(parts, name), None), ","))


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


class _Dates:
    """The different dates of a column, with each row's place among them and its number."""

    def __init__(self, texts: list[str], places: Integers, rows: Integers) -> None:
        self.texts, self.places, self.rows = texts, places, rows
        self.digits = pd.Index(["" if re.match(_COUNT, text) else _day_digits(text) for text in texts], dtype="str")

    def seconds(self, order: str | None, is_table: bool, notes: Notes) -> Floats:
        """Returns the seconds from 1970 to each date."""
        read = {"dmy": self._read("%d-%m-%Y", "%d-%m-%y"), "mdy": self._read("%m-%d-%Y", "%m-%d-%y")}
        only_dmy, only_mdy = (
            np.isnan(read["mdy"]) > np.isnan(read["dmy"]),
            np.isnan(read["dmy"]) > np.isnan(read["mdy"]),
        )
        if is_table and (order or only_dmy.sum() != only_mdy.sum()):
            # A row against the usual order is only set aside, so that the feed goes on.
            return np.fmax(read[order or ("dmy" if only_dmy.sum() > only_mdy.sum() else "mdy")], self._read("%Y-%m-%d"))
        if order and (against := only_mdy if order == "dmy" else only_dmy).any():
            raise InputError(f"{self._cell(against)} does not fit the date order {order}.")
        if only_dmy.any() and only_mdy.any():
            mixed = f"{self._cell(only_dmy)} has the day first, but {self._cell(only_mdy)} the month"
            raise InputError(f"{mixed}. Write all dates one way.")
        either = np.abs(read["dmy"] - read["mdy"]) > 0
        # Nobody writes the month first with dots.
        if not order and either.any() and not ((only_dmy | only_mdy).any() or "." in self.texts[either.argmax()]):
            raise UnclearOrder(f"{self._cell(either)} could have the day or the month first, and no other row tells.")
        chosen, year_first = read[order or ("mdy" if only_mdy.any() else "dmy")], self._read("%y-%m-%d")
        if not order and (short := np.abs(chosen - year_first) > 0).any():
            rivals = year_first[~np.isnan(chosen)]
            if not np.isnan(rivals).any() and np.ptp(rivals) <= np.nanmax(chosen) - np.nanmin(chosen):
                raise UnclearOrder(
                    f"{self._cell(short)} could have the year first or last. If it is first, write it with four "
                    "digits. If it is last, either the day or the month is first."
                )
        return np.fmax(chosen, self._read("%Y-%m-%d")) if either.any() else self._unswapped(chosen, notes)

    def _unswapped(self, left_as_text: Floats, notes: Notes) -> Floats:
        """Excel in another locale makes dates of days 1 to 12, with the day for the month, and leaves the rest."""
        as_written, swapped = (np.fmax(left_as_text, self._read(each)) for each in ("%Y-%m-%d", "%Y-%d-%m"))
        moved, dated = np.abs(as_written - swapped) > 0, ~np.isnan(as_written)
        if np.isnan(left_as_text).all() or not moved.any() or np.isnan(swapped[dated]).any():
            return as_written
        if np.abs(np.diff(swapped[dated])).sum() < np.abs(np.diff(as_written[dated])).sum():
            notes.say(f"Excel had swapped day and month in dates such as {self._cell(moved)}; they are swapped back")
            return swapped
        if moved.sum() > 2 and np.ptp(swapped[dated]) <= np.ptp(as_written[dated]):
            raise InputError(
                f"Excel may have swapped day and month in {self._cell(moved)}, since it left "
                f"{self._cell(~np.isnan(left_as_text))} as text. Import the export as it was before Excel opened it."
            )
        return as_written

    def _read(self, *formats: str) -> Floats:
        days = [pd.to_datetime(self.digits, format=each, errors="coerce").as_unit("s") for each in formats]
        return np.asarray(np.fmax.reduce([(each - pd.Timestamp(0)).total_seconds() for each in days]))

    def _cell(self, chosen: Mask) -> str:
        return f"{self.texts[chosen.argmax()]!r} in row {self.rows[np.argmax(self.places == chosen.argmax())]}"


def looks_swapped(clock: Times) -> bool:
    """Returns whether the times fill the same early day of three or more months in a row, and no other day."""
    days = pd.DatetimeIndex(np.unique(clock.astype("datetime64[D]"))).dropna()
    in_a_row = days.day.nunique() == 1 and days.day[0] <= 12 and bool((np.diff(days.month) == 1).all())
    return in_a_row and len(days) > 2 and len(clock) >= 12 * (len(days) - 1)
