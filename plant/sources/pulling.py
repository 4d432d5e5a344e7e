"""Pulls a unit's rows from the plant's own Postgres, through the same checks as a file."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
from psycopg import sql

from plant.config import Converter, Furnace, Unit
from plant.errors import InputError, PlantFileError
from plant.hours import hour_ends
from plant.identity import DATED, folded, plain_number
from plant.loading import suggestion
from plant.records import Batch, Remark
from plant.sources.cells import Notes, quoted
from plant.sources.checking import GridReader
from plant.sources.diagnosis import lacks_permeability
from plant.sources.heats import heats_batch, merge_heats, read_heats
from plant.sources.layout import Layout, find_layout, match_names, source_names
from plant.sources.options import ReadOptions
from plant.sources.readings import merge_readings, read_readings
from plant.sources.tables import Source, SourceTable, find_table, open_source
from plant.sources.zones import in_stored_pass
from plant.zones import set_session_zone

OVERLAP = timedelta(days=2)
DEEP_OVERLAP = timedelta(days=62)
_HOUR = timedelta(hours=1)

type StoredTimes = Callable[[datetime, datetime], pd.DatetimeIndex]


def pull(
    source_url: str,
    unit: Furnace | Converter,
    latest_stored: datetime | None,
    now: datetime,
    *,
    deep: bool,
    stored_times: StoredTimes | None = None,
) -> Batch:
    """Returns every finished row from an overlap before `latest_stored` on, or the whole table if that is None.

    `stored_times` gives a furnace's stored times between two others, and keeps the repeated autumn hour as it was read.
    """
    if unit.table is None:
        raise PlantFileError(f'{unit.kind}s.{unit.name}.table: is needed to pull. Add table = "schema.name".')
    start = latest_stored and min(latest_stored, now) - (DEEP_OVERLAP if deep else OVERLAP)
    with open_source(source_url) as connection:
        # Views that cast between times with and without a zone then do so in plant time.
        set_session_zone(connection, unit.timezone, for_transaction=True)
        since = start.astimezone(ZoneInfo(unit.timezone)).date() if start else None
        feed = _Feed(connection, unit, since, now, Notes(unit.table))
        main = feed.open(unit.table, unit.key_columns[:2])
        batch = _readings(feed, main, unit, stored_times) if isinstance(unit, Furnace) else _heats(feed, main, unit)
    # A table's rows have no numbers that its owner could look up.
    return replace(batch, remarks=[replace(remark, rows=()) for remark in (*batch.remarks, *feed.notes.remarks)])


@dataclass(frozen=True)
class _Opened:
    table: SourceTable
    layout: Layout

    def since(self, key: str, day: date | None) -> sql.Composable:
        """Returns the condition for rows of that day or later. A time kept as other text than ISO's has no order."""
        position = self.layout.days.get(self.layout.keys[key], self.layout.keys[key])
        is_iso = list(self.table.types.values())[position].startswith(
            ("timestamp", "date")
        ) or self.layout.header.holds(position, re.compile(r"\d{4}-\d\d-\d\d").match)
        if day is None or not is_iso:
            return sql.SQL("{} is not null").format(self.table.column(position))
        return sql.SQL("{} >= {}").format(self.table.column(position), day.isoformat())

    def number(self) -> sql.Composable:
        """Returns the heat number in the form in which 000123, 123 and 123.0 are equal."""
        column = self.table.column(self.layout.keys["heat_id"])
        return sql.SQL(r"regexp_replace(lower(trim({}::text)), '^0+|\.0+$', '', 'g')").format(column)

    def lacks(self, columns: list[str]) -> str:
        return (
            f"{self.table.name} has no column {quoted(columns, 20)}; was it renamed or dropped?"
            f"{suggestion(columns[0], self.layout.unread)} Mend the plant file or the table."
        )


@dataclass(frozen=True)
class _Feed:
    """One pull of one unit."""

    connection: Source
    unit: Unit
    since: date | None
    now: datetime
    notes: Notes

    def open(self, name: str, keys: tuple[str, ...]) -> _Opened:
        table = find_table(self.connection, name)
        opened = _Opened(table, find_layout(table.grid(), self.unit))
        if missing := [source_names(self.unit)[key] for key in keys if key not in opened.layout.keys]:
            raise InputError(opened.lacks(missing))
        return opened

    def open_further(self, name: str) -> _Opened | None:
        """Returns a further table, or None if it is gone or has lost its key. The main table is still read."""
        try:
            return self.open(name, self.unit.key_columns[:1])
        except InputError as error:
            self.notes.remarks.append(Remark(name, str(error), column_set_aside=True))
            return None

    def reader(self, opened: _Opened, where: sql.Composable) -> GridReader:
        options = ReadOptions(plant_file_heading=f"{self.unit.kind}s.{self.unit.name}")
        return GridReader(opened.table.grid(where), opened.layout, self.unit, options, self.now, self.since is not None)

    def known_tags(self, opened: _Opened, where: sql.Composable) -> tuple[sql.Composable, set[str]]:
        """Returns the condition for the unit's rows among a historian's many tags, and the signals in them."""
        table, layout = opened.table, opened.layout
        if layout.tall is None:
            return where, {*layout.keys, *layout.signals}
        tag = table.column(layout.tall.tag)
        query = sql.SQL("select distinct {0}::text from {1} where {2} and {0} is not null order by 1")
        tags = [name for (name,) in self.connection.execute(query.format(tag, table.identifier, where))]
        found = match_names(tags, self.unit)
        if tags and not found and table.name == self.unit.table:
            raise InputError(
                f"{table.name} has none of the tags of {self.unit.name}; were they renamed? It has {quoted(tags)}."
            )
        forms = {folded(tags[position]) for positions in found.values() for position in positions}
        known = [each for each in tags if folded(each) in forms]
        condition = sql.SQL("{} and {}::text = any({}::text[])").format(where, tag, known)
        return condition, {*layout.keys, *(found if tags else self.unit.measured)}

    def name_missing(self, main: _Opened, missing: list[str]) -> None:
        for name in missing:
            column = source_names(self.unit)[name]
            if main.layout.tall:  # a set point that is logged on change may well be silent for days
                self.notes.say(f"tag {column!r} has no recent rows; was it renamed?", name)
            else:
                self.notes.set_column_aside(main.lacks([column]), name)


def _readings(feed: _Feed, main: _Opened, unit: Furnace, stored_times: StoredTimes | None) -> Batch:
    if unit.tag_column and not main.layout.tall and not main.layout.signals:
        raise InputError(
            main.lacks(
                [name for name in (unit.tag_column, unit.value_column) if not main.layout.header.named(name)]
                or [unit.tag_column]
            )
        )
    parts, found = [], set[str]()
    for opened in filter(None, [main, *map(feed.open_further, unit.further_tables)]):
        recent = sql.SQL("true") if opened.layout.own_times else opened.since("time", feed.since)
        where, signals = feed.known_tags(opened, recent)
        parts.append(read_readings(feed.reader(opened, where)))
        found |= signals
    if not main.layout.tall and lacks_permeability(found):
        raise InputError(main.lacks([source_names(unit)["permeability"]]))
    feed.name_missing(main, [name for name in unit.signals if name not in found])
    zone = ZoneInfo(unit.timezone)
    if stored_times:
        source_zone = ZoneInfo(unit.source_timezone or unit.timezone)
        parts = [replace(part, rows=in_stored_pass(part.rows, source_zone, stored_times)) for part in parts]
    until = _last_whole_hour(pd.DatetimeIndex(parts[0].rows.index), feed.now, zone)
    parts = [replace(part, rows=part.rows[part.rows.index <= until]) for part in parts]
    # Only the main table shows how far the feed has come.
    times = pd.DatetimeIndex(parts[0].rows.dropna(how="all").index)
    merged = merge_readings(parts[::-1], unit, later_wins=True)
    whole_until = hour_ends(times[-1:], unit)[0].to_pydatetime() if len(times) else None
    return Batch(merged.rows.filter(list(unit.measured)), merged.remarks, whole_until)


def _last_whole_hour(times: pd.DatetimeIndex, now: datetime, zone: ZoneInfo) -> datetime:
    """An hour is whole once it is over and the feed has reached its end, or has had another hour to do so."""
    reached = now
    if len(times) > 1:
        next_due = times[-1] + times[-20:].to_series().diff().median()
        reached = max(min(now, (next_due - timedelta(microseconds=1)).to_pydatetime()), now - _HOUR)
    return reached.astimezone(zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)


def _heats(feed: _Feed, main: _Opened, unit: Converter) -> Batch:
    """Reads the heats that are recent or have a recent result, and all results under their numbers."""
    lab = feed.open_further(unit.lab_table) if unit.lab_table else None
    recent = main.since("tapped_at", feed.since)
    if feed.since and "lab_at" in main.layout.keys:
        recent = sql.SQL("{} or {}").format(recent, main.since("lab_at", feed.since))
    if lab and feed.since:
        numbers: sql.Composable = sql.SQL("select {} from {} where {}").format(
            main.number(), main.table.identifier, recent
        )
        if "lab_at" in lab.layout.keys:
            reported = lab.since("lab_at", feed.since)
            numbers = sql.SQL("{} union select {} from {} where {}").format(
                numbers, lab.number(), lab.table.identifier, reported
            )
        # Last year's heat of the same number comes too, so that each result finds its own.
        recent = sql.SQL("{} in ({})").format(main.number(), numbers)
    where: sql.Composable = sql.SQL("{} and ({})").format(main.since("tapped_at", None), recent)
    found, parts = {*main.layout.keys, *main.layout.signals}, [read_heats(feed.reader(main, where), unit)]
    if lab:
        if "tapped_at" in lab.layout.keys:  # the heats' own table says when they were tapped
            lab.layout.keys[DATED] = lab.layout.keys.pop("tapped_at")
        of_heats: sql.Composable = sql.SQL("{} in (select {} from {} where {})").format(
            lab.number(), main.number(), main.table.identifier, where
        )
        of_heats, signals = feed.known_tags(lab, of_heats)
        parts.append(read_heats(feed.reader(lab, of_heats), unit))
        found |= signals
    missing = [name for name in dict.fromkeys(("p_pct", *unit.signals)) if name not in found]
    if "vessel" in missing or (unit.vessels and "vessel" not in found):  # without it, heats would be mixed
        raise InputError(main.lacks([source_names(unit)["vessel"]]))
    for name in missing:
        feed.name_missing(lab if lab and not lab.layout.tall and name in ("p_pct", "lab_at") else main, [name])
    batch = heats_batch([merge_heats(parts, unit, is_table=True)], unit)
    # The result of a heat that is not finished, or was set aside, waits with it.
    numbers_read = batch.rows["heat_id"].map(plain_number)
    return replace(batch, rows=batch.rows[numbers_read.isin(numbers_read[batch.rows["tapped_at"].notna()])])
