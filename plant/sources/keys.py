"""Reads what identifies each row, its time or its heat, and sets aside the rows that have none."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plant.config import Unit
from plant.errors import InputError
from plant.identity import DATED
from plant.sources.cells import Body, Grid, Integers, Mask, Notes, Texts, as_mask, quoted
from plant.sources.dates import Times, UnclearOrder, WrittenTimes, looks_swapped, read_times
from plant.sources.layout import ZONE, Layout
from plant.sources.options import ReadOptions, by_key, by_option
from plant.sources.vocabulary import meaning, plain
from plant.sources.zones import both_readings, foreign_abbreviation, stated_zone, titled_zone, to_utc

_OFFSET = re.compile(r"(UTC)?[-+]\d")
_FILE_AHEAD = timedelta(hours=1)
"""A historian stamps the running hour with its end."""
_TABLE_AHEAD = timedelta(days=2)
"""A table may list planned heats, which wait without remark."""


def _only_dates(written: WrittenTimes) -> bool:
    given = written.clock[~np.isnat(written.clock)]
    return bool((given == given.astype("datetime64[D]")).all())


@dataclass
class KeyReader:
    """Narrows `kept` as it reads."""

    grid: Grid
    layout: Layout
    body: Body
    unit: Unit
    options: ReadOptions
    notes: Notes
    kept: Mask

    def set_aside(self, rows: Mask, reason: str) -> None:
        """Leaves these rows out, and remarks on those that are not blank."""
        positions = np.flatnonzero(rows & self.kept)
        if len(positions):
            filled = np.any([cells.take(positions).filled() for cells in self.body.columns.values()], axis=0)
            self.notes.count(self.body.rows[positions[filled]], reason, set_aside=True)
            self.kept[positions] = False

    def heat_ids(self) -> Texts:
        """Returns each row's heat number as written."""
        position = self.layout.keys["heat_id"]
        heat_ids = self.body.columns[position].names()
        self.set_aside(pd.isna(heat_ids), "no heat number")
        header = plain(self.layout.header.names[position])
        words = {text for text in heat_ids[self.kept] if not re.search(r"\d", text)}
        labels = [word for word in words if plain(word) == header or meaning(word) == "total"]
        self.set_aside(pd.Index(heat_ids).isin(labels), "a total or a repeated header, not a heat")
        return heat_ids

    def times(self, position: int, now: datetime, series: Integers | None = None) -> Times:
        """Returns the rows' own times in UTC. `series` numbers each row's tag."""
        text, written = self._written(position)
        is_tap = position == self.layout.keys.get("tapped_at")
        label = "tap time" if is_tap else "time"
        blank = as_mask(pc.is_null(text))
        unreadable = np.isnat(written.clock) & ~blank & self.kept
        examples = pc.unique(text.filter(unreadable)).to_pylist()
        dated = unreadable & as_mask(pc.match_substring_regex(text, r"\d")) if examples else unreadable
        if dated.sum() > (~np.isnat(written.clock)).sum() or (examples and np.isnat(written.clock).all()):
            raise InputError(
                f"{self._where(position)}: {quoted(examples[:1])} in row {self.body.rows[unreadable][0]} is not a "
                "time, and most rows are like it. Write times as 2024-03-31 14:00."
            )
        if self.body.columns[position].numbers is not None and looks_swapped(written.clock):
            raise InputError(
                f"{self._where(position)} has the same day of one month after another, as when Excel takes the days "
                "for months. Import the export as it was before Excel opened it."
            )
        self.set_aside(blank, f"no {label}")
        self.set_aside(unreadable, f"not a {label}: {quoted(examples, 3)}")
        zone = self._zone(position)
        utc, undecided = to_utc(written, zone, series, is_tap, self.grid.is_table)
        self.set_aside(np.isnat(utc), f"a time that the clocks in {zone} skipped; check the timezone")
        self.notes.count(
            self.body.rows[undecided & self.kept],
            "in the hour that the clocks repeat, and taken as its first pass; an offset such as +01:00 would tell",
        )
        present = pd.Timestamp(now).tz_convert(None)
        future = self.kept & (utc > (present + (_TABLE_AHEAD if self.grid.is_table else _FILE_AHEAD)).asm8)
        if future.any():
            self.set_aside(future, f"a {label} in the future: {quoted(pc.unique(text.filter(future)).to_pylist(), 3)}")
        if self.grid.is_table:
            self.kept &= ~(utc > present.asm8)
        if is_tap and self.kept.sum() > 1 and _only_dates(written):
            self.notes.say("the tap times have no time of day, so every heat counts as tapped at midnight")
        return utc

    def lab_times(self) -> dict[str, Times]:
        """Returns `lab_at`, and as `DATED` any other time that tells which year's heat a result belongs to."""
        times = {}
        if DATED in self.layout.keys:
            with suppress(InputError):  # it is only a hint, in a column that nobody asked for
                times[DATED] = self._later(self.layout.keys[DATED])[2]
        if "lab_at" in self.layout.keys:
            text, written, later = self._later(self.layout.keys["lab_at"])
            unreadable = np.isnat(later) & as_mask(pc.is_valid(text)) & self.kept
            # A bare date would have the result known from midnight, before the heat was blown.
            if _only_dates(written):
                unreadable |= ~np.isnat(later) & self.kept
                times[DATED] = later.copy()
            reason = "not a date with a time of day; the lab delay applies"
            self.notes.count(self.body.rows[unreadable], reason, "lab_at")
            times["lab_at"] = np.where(unreadable, np.datetime64("NaT", "us"), later)
        return times

    def _later(self, position: int) -> tuple[pa.ChunkedArray, WrittenTimes, Times]:
        """Takes the second pass of the repeated hour, since a result must never seem known before it was."""
        text, written = self._written(position)
        return text, written, both_readings(written, self._zone(position))[1]

    def _where(self, position: int) -> str:
        return f"{self.grid.source}, column {self.layout.header.names[self.layout.days.get(position, position)]!r}"

    def _zone(self, position: int) -> tzinfo:
        """Returns the zone of a column's times: by its header, the titles above, or else the plant file."""
        header, plant_zone = self.layout.header, ZoneInfo(self.unit.timezone)
        columns = (position, self.layout.days.get(position, position))
        said = " ".join(f"{header.names[at]} ({header.units[at]})" for at in columns)
        if ZONE in self.layout.keys:
            said += f" ({''.join(header.samples[self.layout.keys[ZONE]][:1])})"
        if zone := stated_zone(said, plant_zone):
            return zone
        if self.unit.source_timezone:
            return ZoneInfo(self.unit.source_timezone)
        if abbreviation := foreign_abbreviation(said, plant_zone):
            raise InputError(
                f"{self._where(position)} is in {abbreviation}, which the clocks of {plant_zone} do not show. Name "
                f'that zone under [{self.unit.heading}], as in source_timezone = "America/New_York".'
            )
        return titled_zone(header.titles, plant_zone) or plant_zone

    def _written(self, position: int) -> tuple[pa.ChunkedArray, WrittenTimes]:
        cells = self.body.columns[position]
        text = cells.as_text()
        if position in self.layout.days:
            days = self.body.columns[self.layout.days[position]].as_text()
            days = pc.replace_substring_regex(days, r"[ T]0?0:00(:00)?$", "")
            text = pc.replace_substring_regex(text, r"^(\d\d?)$", r"\1:00")  # a column of bare hours
            text = pc.binary_join_element_wise(days, text, " ")
        zones = self.layout.keys.get(ZONE)
        if zones is not None and not cells.is_utc and self.layout.header.holds(zones, _OFFSET.match):
            text = pc.binary_join_element_wise(text, pc.fill_null(self.body.columns[zones].as_text(), ""), "")
        try:
            written = read_times(text, self.body.rows, self.options.date_order, self.grid.is_table, self.notes)
        except UnclearOrder as error:
            shell = "" if self.grid.is_table else by_option("date_order")
            raise InputError(f"{self._where(position)}: {error} {by_key('date_order', self.unit)}", shell) from None
        except InputError as error:
            raise InputError(f"{self._where(position)}: {error}") from None
        if cells.is_utc:
            written.offset_s[:] = 0
        return text, written
