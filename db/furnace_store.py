"""A furnace's observations, as `db.stores.Store` asks for them."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

from db.forecasts import FORECASTS, WARNINGS
from db.imports import Import, Settings, kept_rows
from db.latest import END_OF_TIME
from db.readings import close_hour, load_readings, store_readings
from db.stores import Snapshot
from db.tables import among, furnace_readings
from db.versions import Arrival, Changes, blank, not_imported
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Batch

PREDICTIONS = (FORECASTS, WARNINGS)
_at = furnace_readings.c.at


def store(connection: Connection, unit: Furnace, batch: Batch, arrival: Arrival) -> Changes:
    """Adds the new readings, closes their last hour if that is over, and returns what changed."""
    changes = store_readings(connection, unit, batch.rows, arrival)
    if batch.whole_until and close_hour(connection, unit, batch.whole_until):
        changes.earliest = changes.earliest or batch.whole_until
    return changes


def snapshot(connection: Connection, unit: Furnace, since: datetime, until: datetime) -> Snapshot:
    """Returns the readings between these times."""
    readings = load_readings(connection, unit, since, until, END_OF_TIME).dropna(how="all")
    times = pd.DatetimeIndex(readings.index)
    return Snapshot(readings, times, hour_ends(times, unit))


def take_back(connection: Connection, unit: Furnace, record: Import, others: list[Import]) -> datetime | None:
    """Returns the import's first time. A later one stored only what differed, so its overlap is stored afresh."""
    delete = furnace_readings.delete().filter_by(unit=unit.name)
    connection.execute(
        delete.filter_by(import_number=record.number).where(_at.between(record.first_at, record.last_at))
    )
    overlaps = [
        (other, rows.loc[record.first_at : record.last_at])
        for other in others
        if other.number > record.number
        for rows in kept_rows(connection, unit, other.number)
    ]
    for other, rows in overlaps:
        connection.execute(delete.filter_by(import_number=other.number).where(among(_at, rows.index)))
    for other, rows in overlaps:
        store_readings(connection, unit, rows, Arrival(other.imported_at, other.number))
    return record.first_at


def with_present_keys(connection: Connection, unit: Furnace, batch: Batch, arrival: Arrival) -> Batch:
    """Returns the batch as it is, since a reading's key is its time."""
    return batch


def clear(connection: Connection, unit: Furnace, batch: Batch, misread: set[str], former: Settings) -> None:
    """Erases these signals over the batch's period, as the present zone and the former one place it."""
    ends = [batch.rows.index[0], batch.rows.index[-1]]
    zone, former_zone = (each.get("source_timezone", each["timezone"]) for each in (unit.reading_settings(), former))
    ends += [end.tz_convert(zone).tz_localize(None).tz_localize(former_zone, True, "shift_forward") for end in ends]
    in_span, all_blank = _at.between(min(ends), max(ends)), text("'NaN' = all(readings)")
    blank(connection, furnace_readings, unit, misread, in_span)
    connection.execute(furnace_readings.delete().where(not_imported(furnace_readings, unit), in_span, all_blank))
