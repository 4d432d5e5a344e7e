"""A furnace's observations, as `db.stores.Store` asks for them."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

from db.imports import Import, Settings, kept_rows
from db.latest import END_OF_TIME
from db.readings import close_hour, load_readings, store_readings
from db.stores import Snapshot
from db.undo import CELLS, NOT_IMPORTED, blank, signal_scope
from db.versions import Arrival, Changes
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Batch

PREDICTED_BY = "issued_at"
PREDICTED_FROM = "issued_at >= :first"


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
    of_import = "delete from furnace_readings where unit = :unit and import_number = :number"
    span = {"unit": unit.name, "number": record.number, "first": record.first_at, "last": record.last_at}
    connection.execute(text(f"{of_import} and at between :first and :last"), span)
    overlaps = [
        (other, rows.loc[record.first_at : record.last_at])
        for other in others
        if other.number > record.number
        for rows in kept_rows(connection, unit, other.number)
    ]
    for other, rows in overlaps:
        times = {"unit": unit.name, "number": other.number, "times": rows.index.tolist()}
        connection.execute(text(f"{of_import} and at = any(:times)"), times)
    for other, rows in overlaps:
        store_readings(connection, unit, rows, Arrival(other.imported_at, other.number))
    return record.first_at


def with_present_keys(connection: Connection, unit: Furnace, batch: Batch, arrival: Arrival) -> Batch:
    """Returns the batch as it is, since a reading's key is its time."""
    return batch


def clear(connection: Connection, unit: Furnace, batch: Batch, misread: set[str], former: Settings) -> None:
    """Erases these signals over the batch's period, as the present zone and the former one place it."""
    scope = signal_scope(connection, unit, misread)
    ends = [batch.rows.index[0], batch.rows.index[-1]]
    zone, former_zone = (each.get("source_timezone", each["timezone"]) for each in (unit.reading_settings(), former))
    ends += [end.tz_convert(zone).tz_localize(None).tz_localize(former_zone, True, "shift_forward") for end in ends]
    scope |= {"first": min(ends), "last": max(ends)}
    in_span = f"{NOT_IMPORTED} and at between :first and :last"
    others = f"select from {CELLS} where value <> 'NaN' and place <> all(:positions)"
    connection.execute(text(f"delete from furnace_readings where {in_span} and not exists ({others})"), scope)
    blank(connection, "furnace_readings", in_span, scope)
