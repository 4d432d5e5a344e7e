"""A furnace's hours: derived from its readings when they or the plant file change, and read by SQL and reports."""

from datetime import datetime, timedelta
from math import nan

import numpy as np
import pandas as pd
from sqlalchemy import Connection, exists, func, select

from db.frames import append_frame, read_frame
from db.latest import END_OF_TIME, latest_time
from db.readings import load_readings
from db.tables import furnace_hours, furnace_readings
from db.versions import signal_names
from models.common.contracts import INSTANT
from models.permeability.hours import DROP, FLOW, HOUR, INDEX, MEMORY, NOT_SIGNALS, day_mean, hourly, records_index
from plant.config import Furnace
from plant.records import Readings

DERIVED_AT_ONCE = timedelta(days=180)
"""Bounds the memory that deriving hours takes from years of minute data."""
COLUMNS = [*NOT_SIGNALS, INDEX, FLOW, DROP, "mean_24h"]
_hour, _reading = furnace_hours.columns, furnace_readings.columns


def derive_hours(connection: Connection, unit: Furnace, since: datetime | None = None) -> datetime | None:
    """Replaces the hours that a change at `since` can touch, or else all, and returns the last that it kept."""
    span = select(func.min(_reading.at), func.max(_reading.at)).where(_reading.unit == unit.name)
    first, latest = connection.execute(span).one()
    # From the last stored hour before the change, so that a gap that has just closed gets its hours.
    last_hour = select(func.max(_hour.hour)).where(_hour.unit == unit.name)
    kept_until = since and latest and connection.scalar(last_hour.where(_hour.hour < min(since, latest)))
    if kept_until and _index_came_or_went(connection, unit, kept_until):
        kept_until = None
    start = kept_until or (first or END_OF_TIME) - HOUR
    stale = furnace_hours.delete().filter_by(unit=unit.name)
    connection.execute(stale.where(_hour.hour > start) if kept_until else stale)
    while latest and start < latest:
        hours = _derived(connection, unit, start, start + DERIVED_AT_ONCE, END_OF_TIME)
        if len(hours):
            signals = hours.drop(columns=COLUMNS, errors="ignore")
            as_json = signals.to_json(orient="records", lines=True, date_format="iso", double_precision=15)
            rows = hours.reindex(columns=COLUMNS).assign(signals=as_json.splitlines() if signals.size else "{}")
            append_frame(connection, furnace_hours.name, rows.reset_index(names="hour"), unit=unit.name)
        start += DERIVED_AT_ONCE
    return kept_until


def known_hours(
    connection: Connection, unit: Furnace, after: datetime, until: datetime, as_of: datetime
) -> pd.DataFrame:
    """Returns the hours in (after, until] as `hourly` gives them, with `mean_24h`, as they stood at `as_of`."""
    until = min(until, as_of)
    if corrected_after(connection, unit, after, until, as_of):
        return _derived(connection, unit, after, until, as_of)
    query = select(furnace_hours).where(_hour.unit == unit.name, _hour.hour > after, _hour.hour <= until)
    rows = read_frame(connection, query.order_by(_hour.hour)).set_index("hour").rename_axis("time")
    return rows[COLUMNS].join(pd.DataFrame(rows["signals"].tolist(), rows.index, dtype=float))


def known_readings(
    connection: Connection, unit: Furnace, since: datetime, until: datetime, as_of: datetime | None
) -> Readings:
    """Returns the readings in [since, until]. They have a column for the index only if the plant ever recorded one."""
    readings = load_readings(connection, unit, since, until, as_of)
    if INDEX not in readings or readings[INDEX].notna().any():
        return readings
    value = _reading.readings[signal_names(connection, unit).index(INDEX) + 1]
    recorded = connection.scalar(select(exists().where(_reading.unit == unit.name, value != nan)))
    return readings if recorded else readings.drop(columns=INDEX)


def corrected_after(connection: Connection, unit: Furnace, after: datetime, until: datetime, as_of: datetime) -> bool:
    """Returns whether the stored hours in (after, until] rest on a correction that came after `as_of`."""
    behind = (_reading.unit == unit.name) & _reading.at.between(after - MEMORY, until)
    return bool(connection.scalar(select(exists().where(behind, _reading.known_at > as_of))))


def _index_came_or_went(connection: Connection, unit: Furnace, until: datetime) -> bool:
    """Whether stored hours have a derived index though the plant now records one, or the reverse. Scales never mix."""
    stored = known_hours(connection, unit, until - 24 * HOUR, until, END_OF_TIME)
    readings = known_readings(connection, unit, until - 24 * HOUR, until, END_OF_TIME)
    if not records_index(readings, unit):
        return bool((stored[INDEX].isna() & (stored[FLOW] > 0) & (stored[DROP] > 0)).any())
    is_derived = np.isclose(stored[INDEX], stored[FLOW] / stored[DROP]).any()
    return bool(is_derived and readings.filter([INDEX]).isna().all(axis=None))


def _derived(connection: Connection, unit: Furnace, after: datetime, until: datetime, as_of: datetime) -> pd.DataFrame:
    readings = known_readings(connection, unit, after - MEMORY, until, as_of)
    # A later reading shows that the hours up to `until` are complete.
    if (latest := latest_time(connection, unit, as_of)) and latest > until and len(readings):
        readings = readings.reindex(readings.index.append(pd.DatetimeIndex([until + INSTANT]).tz_convert("UTC")))
    hours = hourly(readings, unit)
    return hours.assign(mean_24h=day_mean(hours))[hours.index > after]
