"""Furnace readings and their versions."""

from datetime import datetime

import numpy as np
import pandas as pd
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from db.binary_copy import copy_readings, read_readings
from db.frames import UTC_TIME
from db.latest import END_OF_TIME
from db.tables import furnace_readings
from db.versions import Arrival, Changes, modelled, signal_names, split_changes
from plant.config import Furnace
from plant.records import Readings

ROWS_AT_ONCE = 50_000


def _versions(
    connection: Connection, unit: Furnace, names: list[str], since: datetime, until: datetime, known_by: datetime
) -> tuple[Readings, pd.Series[int]]:
    """The latest value of each signal at each time in [since, until], and each time's latest version."""
    times, version, values = read_readings(
        connection, unit.name, len(names), since=since, until=until, known_by=known_by
    )
    index = pd.DatetimeIndex(times, name="time").tz_localize("UTC")
    frame, latest = pd.DataFrame(values, index, names, copy=False), pd.Series(version, index)
    return (frame, latest) if index.is_unique else (frame.groupby("time").last(), latest.groupby("time").last())


def load_readings(
    connection: Connection, unit: Furnace, since: datetime, until: datetime, known_by: datetime | None = None
) -> Readings:
    """Returns the readings in [since, until], with the corrections known by `known_by`, or else by `until`."""
    frame, _ = _versions(connection, unit, signal_names(connection, unit), since, until, known_by or until)
    return frame[modelled(frame, unit)]


def store_readings(connection: Connection, unit: Furnace, incoming: Readings, arrival: Arrival) -> Changes:
    """Adds what is new. A reading is known at its own time, and a correction when it came. Needs the unit's lock."""
    names = signal_names(connection, unit, incoming.columns)
    changes = Changes()
    for start in range(0, len(incoming), ROWS_AT_ONCE):
        chunk = incoming.iloc[start : start + ROWS_AT_ONCE].reindex(columns=names).dropna(how="all")
        if chunk.empty:
            continue
        chunk.index = chunk.index.astype(UTC_TIME)
        stored, version = _versions(connection, unit, names, chunk.index[0], chunk.index[-1], END_OF_TIME)
        if stored.empty:
            _append(connection, unit, chunk, pd.Series(1, chunk.index), arrival)
            changes.added, changes.earliest = changes.added + len(chunk), changes.earliest or chunk.index[0]
            continue
        stored, version = stored.reindex(chunk.index), version.reindex(chunk.index, fill_value=0)
        fills, corrections = split_changes(chunk, stored)
        filled, corrected = fills.notna().any(axis=1).to_numpy(), corrections.notna().any(axis=1).to_numpy()
        changes.count((version == 0).to_numpy(), filled, corrected)
        changes.note(stored, corrections)
        if arrival.import_number and version.any():
            changes.kept_rows.append(chunk[version > 0])
        _append(connection, unit, fills[filled], version + 1, arrival)
        _append(connection, unit, corrections[corrected], version + 1 + filled, arrival, corrects=True)
        if changes.earliest is None and (filled | corrected).any():
            changes.earliest = chunk.index[filled | corrected][0]
    return changes


def close_hour(connection: Connection, unit: Furnace, end: datetime) -> bool:
    """An hour counts as complete once a row reaches its end, so a feed stamped off the hour gets a blank row there.

    Returns whether it needed one. Needs the unit's lock.
    """
    statement = insert(furnace_readings).values(unit=unit.name, at=end, version=1, known_at=end, readings=[np.nan])
    return connection.scalar(statement.on_conflict_do_nothing().returning(furnace_readings.c.at)) is not None


def _append(
    connection: Connection, unit: Furnace, rows: Readings, version: pd.Series, arrival: Arrival, corrects: bool = False
) -> None:
    if rows.empty:
        return
    at = rows.index.to_numpy("datetime64[us]")
    known_at = np.maximum(at, pd.Timestamp(arrival.now).as_unit("us").to_datetime64()) if corrects else at
    columns = {"at": at, "version": version.reindex(rows.index).to_numpy(), "known_at": known_at}
    if arrival.import_number is not None:
        columns["import_number"] = np.full(len(rows), arrival.import_number)
    copy_readings(connection, unit.name, rows.to_numpy(float), **columns)
