"""Stores a batch of either kind of unit, with the hours derived from it and what its reader remarked."""

from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection, text, tuple_

from db.engine import lock_until_commit
from db.frames import append_frame
from db.heat_details import refresh_details
from db.heat_storing import join_waiting, store_heats
from db.latest import END_OF_TIME, latest_time
from db.readings import close_hour, load_readings, store_readings
from db.tables.observations import data_quality
from db.versions import Arrival, Changes
from models.permeability.hours import MEMORY, hourly
from plant import clock
from plant.config import Converter, Furnace, Plant, Unit
from plant.records import Batch

HOUR_COLUMNS = ["state", "permeability", "blast_flow_nm3_min", "pressure_drop_kpa", "band_low", "band_high"]
# Bounds the memory that deriving hours takes from years of minute data.
DERIVED_AT_ONCE = timedelta(days=180)


def lock_observations(connection: Connection, unit: Unit) -> None:
    """Keeps other imports, pulls and undos of the unit waiting until the transaction ends."""
    lock_until_commit(connection, f"observations {unit.name}")


def store_batch(connection: Connection, unit: Unit, batch: Batch, now: datetime | Arrival) -> Changes:
    """Stores a batch and returns what changed. Storing the same batch twice changes nothing."""
    arrival = now if isinstance(now, Arrival) else Arrival(now)
    lock_observations(connection, unit)
    if isinstance(unit, Converter):
        return store_heats(connection, unit, batch.rows, arrival)
    assert isinstance(unit, Furnace)
    changes = store_readings(connection, unit, batch.rows, arrival)
    if batch.whole_until and close_hour(connection, unit, batch.whole_until):
        changes.earliest = changes.earliest or batch.whole_until
    if changes.earliest is not None:
        _derive_hours(connection, unit, changes.earliest)
    return changes


def refresh_heats(connection: Connection, plant: Plant, unit: Converter) -> None:
    """Brings the stored heats into line with the plant file, and joins the results that an older version could not."""
    lock_observations(connection, unit)
    refresh_details(connection, plant, unit)
    join_waiting(connection, unit, None, clock.now())


def record_quality(connection: Connection, unit: Unit, problems: pd.DataFrame, now: datetime) -> None:
    """Stores rows of source, signal, problem, count and detail, and optionally since and import_number.

    Pulls overlap and checks repeat, so a problem replaces its own entry of the same day.
    """
    kinds = list(problems[["source", "signal", "problem"]].itertuples(index=False, name=None))
    today = data_quality.c.found_at >= pd.Timestamp(now).floor("D")
    same = tuple_(data_quality.c.source, data_quality.c.signal, data_quality.c.problem).in_(kinds)
    connection.execute(data_quality.delete().filter_by(unit=unit.name).where(today, same))
    append_frame(connection, "data_quality", problems, unit=unit.name, found_at=now)


def _derive_hours(connection: Connection, unit: Furnace, changed_from: datetime) -> None:
    # Starts at the reading before the change, so that a gap that has just closed gets its hours.
    start = latest_time(connection, unit, changed_from - timedelta(microseconds=1)) or changed_from
    start -= timedelta(hours=1)
    latest = latest_time(connection, unit) or changed_from
    connection.execute(
        text("delete from furnace_hours where unit = :unit and hour >= :start"), {"unit": unit.name, "start": start}
    )
    while start <= latest:
        end = start + DERIVED_AT_ONCE
        readings = load_readings(connection, unit, start - MEMORY, end + timedelta(hours=2), END_OF_TIME)
        if not readings.empty:
            hours = hourly(readings, unit).reindex(columns=HOUR_COLUMNS)
            hours = hours[(hours.index >= start) & (hours.index < end)]
            append_frame(connection, "furnace_hours", hours.rename_axis("hour").reset_index(), unit=unit.name)
        start = end
