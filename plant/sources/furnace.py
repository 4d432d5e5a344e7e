"""A furnace's readings from files and tables, as `plant.sources.kinds.SourceKind` asks for them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from plant.catalogue import HEARTH_SIGNALS
from plant.config import Furnace
from plant.errors import InputError
from plant.hours import hour_ends
from plant.records import Batch
from plant.sources.cells import Body, Notes, quoted
from plant.sources.checking import GridReader, Part, collapse
from plant.sources.kinds import DraftRules
from plant.sources.layout import Layout, source_names
from plant.sources.vocabulary import furnace_meaning
from plant.sources.zones import in_stored_pass
lazy from plant.sources.pulling import Feed

_MANY_CONFLICTS = 20


def _gives_index(signals: Collection[str]) -> bool:
    has_drop = "pressure_drop_kpa" in signals or ("blast_pressure_kpa" in signals and "top_pressure_kpa" in signals)
    return "permeability" in signals or (has_drop and "blast_flow_nm3_min" in signals)


DRAFT = DraftRules(
    prefix="BF",
    meaning=furnace_meaning,
    target="permeability",
    gives_target=_gives_index,
    no_target="the permeability index, or as the flow and pressures that give it. Rename its line to `permeability`.",
    suspicious=0.97,  # a furnace's own indices do follow its permeability
    lab_signals=HEARTH_SIGNALS,
    lab_keys=lambda tables: {"further_tables": tables},
    lab_note="sampled at each cast, and not logged all the time",
)


def complete_layout(layout: Layout, unit: Furnace) -> None:
    """Finds the time column, if the plant file lists none."""
    if layout.own_times:
        layout.keys.setdefault("time", min(layout.own_times.values()))
    else:
        layout.assume_time("time", layout.header.meaning("time", "date") or layout.header.time_columns)


def read(reader: GridReader, unit: Furnace) -> Part:
    """Returns a row for each distinct time, and a column for each signal. A signal is blank where it was not logged."""
    layout, body, series = reader.layout, reader.body, reader.series()
    clocks = {name: layout.own_times.get(layout.signals.get(name, -1), layout.keys["time"]) for name in series}
    times, kept = {}, {}
    for clock in dict.fromkeys(clocks.values()):
        keys = reader.keys
        if layout.own_times:
            own = {at: cells for at, cells in body.columns.items() if layout.own_times.get(at, at) == clock}
            keys = replace(keys, body=Body(body.rows, own), kept=keys.kept.copy())
        times[clock], kept[clock] = keys.times(clock, reader.now, reader.tag_numbers), keys.kept
    given = np.concatenate([np.empty(0, "datetime64[us]"), *(times[each][kept[each]] for each in times)])
    moments = np.sort(pd.unique(given))
    index, columns = pd.DatetimeIndex(moments, name="time").tz_localize("UTC"), {}
    places = {clock: np.searchsorted(moments, each) for clock, each in times.items()}
    signals = {name: series.pop(name).only(kept[clock]) for name, clock in clocks.items()}
    measured = reader.checked(signals, {name: places[clock] for name, clock in clocks.items()}, len(index))
    for name in list(measured):
        column = measured.pop(name)
        columns[name], disputed = collapse(column.values, column.places, len(index))
        if disputed.any():
            where = _first_few(index.take(np.unique(column.places[disputed])), unit)
            if disputed.sum() > max(len(disputed) / 2, _MANY_CONFLICTS):
                cause = "It may hold several furnaces, or its times may lack the hour or minute."
                reader.refuse({name: f"Most of its times have conflicting values of {name}, such as {where}. {cause}"})
            reason = f"conflicting duplicates for {where}; neither value is taken"
            reader.notes.count(column.rows[disputed], reason, name)
    return Part(reader.grid.source, pd.DataFrame(columns, index, copy=False), reader.notes.remarks)


def read_labels(reader: GridReader, unit: Furnace) -> pd.DataFrame:
    """Returns no column, since a furnace's settings are all numbers."""
    return pd.DataFrame(index=reader.body.rows)


def merge(parts: Sequence[Part], unit: Furnace, *, later_wins: bool = False) -> Part:
    """Returns the parts joined by time. A later file corrects an earlier one, but a workbook's sheets must agree."""
    if len(parts) == 1:
        return parts[0]
    index = parts[0].rows.index.append([part.rows.index for part in parts[1:]]).unique().sort_values()
    columns: dict[str, pd.Series[Any]] = {}
    remarks = []
    for part in parts:
        notes = Notes(part.source, list(part.remarks))
        for name in part.rows.columns:
            later = part.rows[name].reindex(index)
            earlier = columns.get(name, later)
            if len(differing := pd.DatetimeIndex(index[earlier.notna() & later.notna() & (earlier != later)])):
                where = _first_few(differing, unit)
                if not later_wins:
                    conflict = f"{part.source} and an earlier sheet give conflicting values of {name} for {where}."
                    raise InputError(conflict, "Choose one with --sheet.")
                reason = f"conflicts with an earlier source for {where}; this one's value is kept"
                notes.say(reason, name, len(differing))
            columns[name] = later.fillna(earlier)
        remarks += notes.remarks
    return Part(parts[0].source, pd.DataFrame(columns, index, copy=False), remarks)


def batch(parts: Sequence[Part], unit: Furnace) -> Batch:
    """Returns the readings of all the parts."""
    merged = merge(parts, unit, later_wins=True)
    return Batch(merged.rows.filter(list(unit.measured)), merged.remarks)


def pull(feed: Feed, unit: Furnace) -> Batch:
    """Returns the readings of the main table and the further ones, up to the last hour that is whole."""
    main, tall_columns = feed.main, [unit.tag_column or "", unit.value_column]
    if unit.tag_column and not main.layout.tall and not main.layout.signals:
        raise InputError(
            main.lacks([name for name in tall_columns if not main.layout.header.named(name)] or tall_columns)
        )
    parts, found = [], set[str]()
    for table in filter(None, [main, *map(feed.open_further, unit.further_tables)]):
        where, signals = feed.known_tags(table, t"true" if table.layout.own_times else table.since("time", feed.since))
        part = read(feed.reader(table, where), unit)
        if feed.stored_times:
            zone = ZoneInfo(unit.source_timezone or unit.timezone)
            part = replace(part, rows=in_stored_pass(part.rows, zone, feed.stored_times))
        parts.append(part)
        found |= signals
    if not main.layout.tall and not _gives_index(found):
        raise InputError(main.lacks([source_names(unit)["permeability"]]))
    for name in [name for name in unit.signals if name not in found]:
        feed.name_missing(main, name)
    until = _last_whole_hour(pd.DatetimeIndex(parts[0].rows.index), feed.now, ZoneInfo(unit.timezone))
    parts = [replace(part, rows=part.rows[part.rows.index <= until]) for part in parts]
    # Only the main table shows how far the feed has come.
    times = pd.DatetimeIndex(parts[0].rows.dropna(how="all").index)
    whole_until = hour_ends(times[-1:], unit)[0].to_pydatetime() if len(times) else None
    return replace(batch(parts[::-1], unit), whole_until=whole_until)


def _last_whole_hour(times: pd.DatetimeIndex, now: datetime, zone: ZoneInfo) -> datetime:
    """An hour is whole once it is over and the feed has reached its end, or has had another hour to do so."""
    reached = now
    if len(times) > 1:
        next_due = times[-1] + times[-20:].to_series().diff().median()
        reached = max(min(now, (next_due - timedelta(microseconds=1)).to_pydatetime()), now - timedelta(hours=1))
    return reached.astimezone(zone).replace(minute=0, second=0, microsecond=0).astimezone(UTC)


def _first_few(times: pd.DatetimeIndex, unit: Furnace) -> str:
    return quoted(times.tz_convert(unit.timezone), 3)
