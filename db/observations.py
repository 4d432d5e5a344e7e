"""Stores a batch of either kind of unit, with the hours derived from it and what its reader remarked."""

from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection, text

from db.engine import lock_until_commit
from db.frames import append_frame
from db.heats import store_heats
from db.operations import END_OF_TIME, latest_time
from db.readings import close_hour, load_readings, store_readings
from db.versions import Changes
from models.permeability.hours import MEMORY, hourly
from plant.config import Converter, Furnace
from plant.records import Batch

HOUR_COLUMNS = ["state", "permeability", "blast_flow_nm3_min", "pressure_drop_kpa", "band_low", "band_high"]
# Bounds the memory that deriving hours takes from years of minute data.
DERIVED_AT_ONCE = timedelta(days=180)


def store_batch(connection: Connection, unit: Furnace | Converter, batch: Batch, now: datetime) -> Changes:
    """Storing the same batch twice changes nothing."""
    lock_until_commit(connection, f"observations {unit.name}")
    if isinstance(unit, Furnace):
        changes = store_readings(connection, unit, batch.rows, now)
        if batch.whole_until and close_hour(connection, unit, batch.whole_until):
            changes.earliest = changes.earliest or batch.whole_until
        if changes.earliest is not None:
            _derive_hours(connection, unit, changes.earliest)
    else:
        changes = store_heats(connection, unit, batch.rows, now)
    if changes.added or changes.completed or changes.corrected:
        remarks = [
            (remark.source, remark.signal, remark.reason, remark.count, ", ".join(f"row {row}" for row in remark.rows))
            for remark in batch.remarks
        ]
        frame = pd.DataFrame(remarks, columns=["source", "signal", "problem", "count", "detail"])
        record_quality(connection, unit, frame, now)
    return changes


def record_quality(connection: Connection, unit: Furnace | Converter, problems: pd.DataFrame, now: datetime) -> None:
    """Takes source, signal, problem, count, detail and optionally since.

    Pulls overlap and checks repeat, so a problem replaces its own entry of the same day.
    """
    for source, signal, problem in set(zip(problems["source"], problems["signal"], problems["problem"], strict=True)):
        connection.execute(
            text(
                """delete from data_quality where (unit, source, signal, problem) = (:unit, :source, :signal, :problem)
                   and found_at >= date_trunc('day', cast(:now as timestamptz))"""
            ),
            {"unit": unit.name, "source": source, "signal": signal, "problem": problem, "now": now},
        )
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
