"""Pulls a unit's rows from the plant's own Postgres, through the same checks as a file."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
from psycopg import sql

from plant.config import Converter, Furnace, Unit
from plant.errors import InputError, PlantFileError
from plant.hours import hour_ends
from plant.loading import suggestion
from plant.records import Batch, Remark
from plant.sources.cells import quoted
from plant.sources.checking import GridReader
from plant.sources.diagnosis import lacks_permeability
from plant.sources.layout import Layout, find_layout, match_names, source_names
from plant.sources.merging import Part, merge_parts, to_batch
from plant.sources.options import ReadOptions
from plant.sources.tables import Source, SourceTable, find_table, open_source

OVERLAP = timedelta(days=2)
DEEP_OVERLAP = timedelta(days=62)
_HOUR = timedelta(hours=1)


def pull(
    source_url: str, unit: Furnace | Converter, latest_stored: datetime | None, now: datetime, *, deep: bool
) -> Batch:
    """Every finished row from an overlap before `latest_stored` on, so that late and corrected rows come too."""
    if unit.table is None:
        raise PlantFileError(f'{unit.kind}s.{unit.name}.table: is needed to pull. Add table = "schema.name".')
    since = None
    if latest_stored is not None:
        since = (
            (min(latest_stored, now) - (DEEP_OVERLAP if deep else OVERLAP)).astimezone(ZoneInfo(unit.timezone)).date()
        )
    with open_source(source_url) as connection:
        # Views that cast between times with and without a zone then do so in plant time.
        connection.execute("select set_config('timezone', %s, true)", [unit.timezone])
        table = find_table(connection, unit.table)
        if isinstance(unit, Furnace):
            part = _readings(table, unit, since, now)
        else:
            part = _heats(connection, table, unit, since, now)
    # A table's rows have no numbers that its owner could look up.
    batch = to_batch(replace(part, remarks=[replace(remark, rows=()) for remark in part.remarks]), unit)
    if isinstance(unit, Furnace) and len(times := batch.rows.index[batch.rows.notna().any(axis=1)]):
        return replace(batch, whole_until=hour_ends(pd.DatetimeIndex(times[-1:]), unit)[0].to_pydatetime())
    return batch


def _read(table: SourceTable, layout: Layout, unit: Unit, where: sql.Composable, since: date | None) -> Part:
    return GridReader(table.grid(where), layout, unit, ReadOptions(), excerpt=since is not None).read()


def _require(columns: list[str], table: SourceTable, layout: Layout) -> None:
    if columns:
        raise InputError(
            f"{table.name} has no column {quoted(columns, 20)}; was it renamed or dropped?"
            f"{suggestion(columns[0], layout.unread)} Mend the plant file or the table."
        )


def _since(table: SourceTable, layout: Layout, key: str, since: date | None) -> sql.Composable:
    """Rows whose time is on that day or later. A time kept as other text than ISO's cannot be compared."""
    position = layout.days.get(key, layout.keys[key])
    is_iso = list(table.types.values())[position].startswith(("timestamp", "date")) or layout.header.holds(
        position, lambda text: bool(re.match(r"\d{4}-\d\d-\d\d", text))
    )
    if since is None or not is_iso:
        return sql.SQL("{} is not null").format(table.column(position))
    return sql.SQL("{} >= {}").format(table.column(position), since.isoformat())


def _readings(table: SourceTable, unit: Furnace, since: date | None, now: datetime) -> Part:
    layout = find_layout(table.grid(), unit)
    columns = source_names(unit)
    _require([] if "time" in layout.keys else [columns["time"]], table, layout)
    where = _since(table, layout, "time", since)
    remarks: list[Remark] = []
    if "tag" in layout.keys:
        where, remarks = _only_known_tags(table, layout, unit, where)
    else:
        if unit.tag_column:
            _require([name for name in (unit.tag_column, unit.value_column) if name not in table.types], table, layout)
        _require([columns[name] for name in unit.signals if name not in layout.keys | layout.signals], table, layout)
        _require([columns["permeability"]] if lacks_permeability(layout.signals) else [], table, layout)
    part = _read(table, layout, unit, where, since)
    finished = part.rows.index <= _last_whole_hour(pd.DatetimeIndex(part.rows.index), now, ZoneInfo(unit.timezone))
    return Part(part.source, part.rows[finished], part.remarks + remarks)


def _only_known_tags(
    table: SourceTable, layout: Layout, unit: Furnace, where: sql.Composable
) -> tuple[sql.Composable, list[Remark]]:
    """A historian may hold thousands of tags; only the unit's are fetched."""
    tag = table.column(layout.keys["tag"])
    query = sql.SQL("select distinct {0}::text from {1} where {2} and {0} is not null order by 1")
    tags = [name for (name,) in table.connection.execute(query.format(tag, table.identifier, where))]
    found = match_names(tags, unit)
    if tags and not found:
        raise InputError(f"{table.name} has none of the tags of {unit.name}; were they renamed? It has {quoted(tags)}.")
    remarks = [
        Remark(table.name, f"tag {source.column!r} has no recent rows; was it renamed?", name)
        for name, source in unit.signals.items()
        if tags and name not in found and name != "time"
    ]
    known = [tags[position] for positions in found.values() for position in positions]
    return sql.SQL("{} and {}::text = any({}::text[])").format(where, tag, known), remarks


def _last_whole_hour(times: pd.DatetimeIndex, now: datetime, zone: ZoneInfo) -> datetime:
    """An hour is whole once it is over and the feed has reached its end, or has had another hour to do so."""
    times = times[times <= pd.Timestamp(now)]
    reached = now
    if len(times) > 1:
        next_due = times[-1] + times[-20:].to_series().diff().median()
        reached = max(min(now, (next_due - timedelta(microseconds=1)).to_pydatetime()), now - _HOUR)
    return reached.astimezone(zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)


def _heats(connection: Source, table: SourceTable, unit: Converter, since: date | None, now: datetime) -> Part:
    layout = find_layout(table.grid(), unit)
    columns = source_names(unit)
    _require([columns[key] for key in ("heat_id", "tapped_at") if key not in layout.keys], table, layout)
    tapped, recent = _since(table, layout, "tapped_at", None), _since(table, layout, "tapped_at", since)
    if "lab_at" in layout.keys:
        recent = sql.SQL("{} and ({} or {})").format(tapped, recent, _since(table, layout, "lab_at", since))
    needed = [name for name in dict.fromkeys(("p_pct", *unit.signals)) if name not in layout.keys | layout.signals]
    parts = []
    if unit.lab_table:
        lab = find_table(connection, unit.lab_table)
        lab_layout = find_layout(lab.grid(), unit)
        lab_layout.keys.pop("tapped_at", None)  # the heats' own table says when they were tapped
        lab_layout.days.pop("tapped_at", None)
        lab_needed = ("heat_id", *(name for name in needed if name in ("p_pct", "lab_at")))
        in_lab = lab_layout.keys | lab_layout.signals
        _require([columns[name] for name in lab_needed if name not in in_lab], lab, lab_layout)
        needed = [name for name in needed if name not in in_lab]

        def of_heats(condition: sql.Composable) -> sql.Composable:
            return sql.SQL("trim({}::text) in (select trim({}::text) from {} where {})").format(
                lab.column(lab_layout.keys["heat_id"]),
                table.column(layout.keys["heat_id"]),
                table.identifier,
                condition,
            )

        reported = _since(lab, lab_layout, "lab_at", since) if "lab_at" in lab_layout.keys else sql.SQL("false")
        where = sql.SQL("{} or ({} and {})").format(of_heats(recent), reported, of_heats(tapped))
        parts.append(_read(lab, lab_layout, unit, where, since))
    _require([columns[name] for name in needed], table, layout)
    merged = merge_parts([_read(table, layout, unit, recent, since), *parts], unit, later_wins=True)
    heats = merged.rows[~(merged.rows["tapped_at"] > now)]
    if "lab_at" in heats:
        pending = heats["lab_at"] > now
        heats = heats.assign(p_pct=heats["p_pct"].mask(pending), lab_at=heats["lab_at"].mask(pending))
    return replace(merged, rows=heats)
