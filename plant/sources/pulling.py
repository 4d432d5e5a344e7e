"""Pulls a unit's rows from the plant's own Postgres, through the same checks as a file."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from string.templatelib import Template
from zoneinfo import ZoneInfo

import pandas as pd

from plant.config import Unit
from plant.errors import InputError, PlantFileError
from plant.identity import folded
from plant.loading import suggestion
from plant.records import Batch, Remark
from plant.sources.cells import Notes, quoted
from plant.sources.checking import GridReader
from plant.sources.kinds import source_kind
from plant.sources.layout import Layout, find_layout, match_names, source_names
from plant.sources.options import ReadOptions
from plant.sources.tables import Source, SourceTable, find_table, open_source
from plant.zones import set_session_zone

OVERLAP = timedelta(days=2)
DEEP_OVERLAP = timedelta(days=62)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")

type StoredTimes = Callable[[datetime, datetime], pd.DatetimeIndex] | None


def pull(
    url: str, unit: Unit, latest_stored: datetime | None, now: datetime, *, deep: bool, stored_times: StoredTimes = None
) -> Batch:
    """Returns every finished row from an overlap before `latest_stored` on, or the whole table if that is None.

    `stored_times` gives a furnace's stored times between two others, and keeps the repeated autumn hour as it was read.
    """
    if unit.table is None:
        raise PlantFileError(f'{unit.heading}.table: is needed to pull. Add table = "schema.name".')
    start = latest_stored and min(latest_stored, now) - (DEEP_OVERLAP if deep else OVERLAP)
    with open_source(url) as connection:
        # Views that cast between times with and without a zone then do so in plant time.
        set_session_zone(connection, unit.timezone, for_transaction=True)
        since = start.astimezone(ZoneInfo(unit.timezone)).date() if start else None
        main = _open(connection, unit.table, unit, unit.key_columns[:2])
        feed = Feed(main, unit, since, now, stored_times, Notes(unit.table))
        batch = source_kind(unit).pull(feed, unit)
    # A table's rows have no numbers that its owner could look up.
    return replace(batch, remarks=[replace(remark, rows=()) for remark in (*batch.remarks, *feed.notes.remarks)])


@dataclass(frozen=True)
class OpenedTable:
    """A source table, with what each of its columns is to the unit."""

    table: SourceTable
    layout: Layout

    def since(self, key: str, day: date | None) -> Template:
        """Returns the condition for rows of that day or later. A time kept as other text than ISO's has no order."""
        position = self.layout.days.get(self.layout.keys[key], self.layout.keys[key])
        column, kind = list(self.table.types.items())[position]
        is_iso = kind.startswith(("timestamp", "date")) or self.layout.header.holds(position, _ISO_DAY.match)
        return t"{column:i} >= {day.isoformat():l}" if day and is_iso else t"{column:i} is not null"

    @property
    def number(self) -> Template:
        """The heat number in the form in which 000123, 123 and 123.0 are equal."""
        column = self.table.column(self.layout.keys["heat_id"])
        return rt"regexp_replace(lower(trim({column:i}::text)), '^0+|\.0+$', '', 'g')"

    def lacks(self, columns: list[str]) -> str:
        """Returns the sentences on listed columns that are not there."""
        return (
            f"{self.table.name} has no column {quoted(columns, 20)}; was it renamed or dropped?"
            f"{suggestion(columns[0], self.layout.unread)} Mend the plant file or the table."
        )


def _open(connection: Source, name: str, unit: Unit, keys: tuple[str, ...]) -> OpenedTable:
    table = find_table(connection, name)
    opened = OpenedTable(table, find_layout(table.grid(), unit))
    if missing := [source_names(unit)[key] for key in keys if key not in opened.layout.keys]:
        raise InputError(opened.lacks(missing))
    return opened


@dataclass(frozen=True)
class Feed:
    """One pull of one unit."""

    main: OpenedTable
    unit: Unit
    since: date | None
    now: datetime
    stored_times: StoredTimes
    notes: Notes

    def open_further(self, name: str) -> OpenedTable | None:
        """Returns a further table, or None if it is gone or has lost its key. The main table is still read."""
        try:
            return _open(self.main.table.connection, name, self.unit, self.unit.key_columns[:1])
        except InputError as error:
            self.notes.remarks.append(Remark(name, str(error), column_set_aside=True))
            return None

    def reader(self, opened: OpenedTable, where: Template) -> GridReader:
        """Returns the reader of the rows that meet the condition."""
        is_excerpt = self.since is not None
        return GridReader(opened.table.grid(where), opened.layout, self.unit, ReadOptions(), self.now, is_excerpt)

    def known_tags(self, opened: OpenedTable, where: Template) -> tuple[Template, set[str]]:
        """Returns the condition for the unit's rows among a historian's many tags, and the signals in them."""
        table, layout = opened.table, opened.layout
        if layout.tall is None:
            return where, {*layout.keys, *layout.signals}
        tag = table.column(layout.tall.tag)
        query = t"select distinct {tag:i}::text from {table.identifier:i} where {where:q} and {tag:i} is not null"
        tags = sorted(name for (name,) in table.connection.execute(query))
        found = match_names(tags, self.unit)
        if tags and not found and opened is self.main:
            lack = f"{table.name} has none of the tags of {self.unit.name}"
            raise InputError(f"{lack}; were they renamed? It has {quoted(tags)}.")
        forms = {folded(tags[position]) for positions in found.values() for position in positions}
        known = [each for each in tags if folded(each) in forms]
        return t"{where:q} and {tag:i}::text = any({known:l}::text[])", {
            *layout.keys,
            *(found if tags else self.unit.measured),
        }

    def name_missing(self, opened: OpenedTable, signal: str) -> None:
        """Remarks on a listed signal that the table did not give."""
        column = source_names(self.unit)[signal]
        if opened.layout.tall:  # a set point that is logged on change may well be silent for days
            self.notes.say(f"tag {column!r} has no recent rows; was it renamed?", signal)
        else:
            self.notes.set_column_aside(opened.lacks([column]), signal)
