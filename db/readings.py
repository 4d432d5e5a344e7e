"""Furnace readings and their versions. They move as binary blocks, since ten years of minutes is five million rows."""

import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection, text

from db.driver import driver
from db.frames import UTC_TIME
from db.operations import END_OF_TIME
from db.versions import Changes, modelled, signal_names, split_changes
from plant.config import Furnace
from plant.records import Readings

ROWS_AT_ONCE = 50_000
POSTGRES_EPOCH_US = 946_684_800_000_000
FLOAT8_OID = 701
COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_TRAILER = b"\xff\xff"


def _array_type(width: int) -> np.dtype[np.void]:
    """Postgres's wire form of a float8[] without nulls."""
    return np.dtype([("head", ">i4", 5), ("cells", [("size", ">i4"), ("value", ">f8")], (width,))])


def _versions(
    connection: Connection, unit: Furnace, names: list[str], since: datetime, until: datetime, known_by: datetime
) -> tuple[Readings, "pd.Series[int]"]:
    """The latest value of each signal at each time in [since, until], and each time's latest version."""
    blocks = driver(connection).execute(
        """select cardinality(readings),
                  string_agg(timestamptz_send(at) || int4send(version) || array_send(readings), '')
           from furnace_readings
           where unit = %s and at between %s and %s and known_at <= greatest(at, %s)
           group by 1, date_trunc('week', at)""",
        (unit.name, since, until, known_by),
        binary=True,
    )
    parts = [
        np.frombuffer(content, [("at", ">i8"), ("version", ">i4"), ("readings", _array_type(width))])
        for width, content in blocks
    ]
    at_us = np.concatenate([np.empty(0, np.int64), *(part["at"] for part in parts)]) + POSTGRES_EPOCH_US
    version = np.concatenate([np.empty(0, np.int64), *(part["version"] for part in parts)])
    order = np.lexsort((version, at_us))
    place = np.argsort(order)
    values = np.full((len(order), len(names)), np.nan)
    for part in parts:
        cells = part["readings"]["cells"]["value"][:, : len(names)]
        values[place[: len(part)], : cells.shape[1]] = cells
        place = place[len(part) :]
    index = pd.DatetimeIndex(at_us[order].astype("datetime64[us]"), name="time").tz_localize("UTC")
    frame, latest = pd.DataFrame(values, index, names, copy=False), pd.Series(version[order], index)
    return (frame, latest) if index.is_unique else (frame.groupby("time").last(), latest.groupby("time").last())


def load_readings(
    connection: Connection, unit: Furnace, since: datetime, until: datetime, known_by: datetime | None = None
) -> Readings:
    """Readings in [since, until], with the corrections known by `known_by`, which is `until` unless given."""
    frame, _ = _versions(connection, unit, signal_names(connection, unit), since, until, known_by or until)
    return frame[modelled(frame, unit)]


def store_readings(connection: Connection, unit: Furnace, incoming: Readings, now: datetime) -> Changes:
    """Adds what is new. A reading is known at its own time, and a correction at `now`. Needs the unit's lock."""
    names = signal_names(connection, unit, incoming.columns)
    changes = Changes()
    for start in range(0, len(incoming), ROWS_AT_ONCE):
        chunk = incoming.iloc[start : start + ROWS_AT_ONCE].reindex(columns=names).dropna(how="all")
        if chunk.empty:
            continue
        chunk.index = chunk.index.astype(UTC_TIME)
        stored, version = _versions(connection, unit, names, chunk.index[0], chunk.index[-1], END_OF_TIME)
        stored, version = stored.reindex(chunk.index), version.reindex(chunk.index, fill_value=0)
        fills, corrections = split_changes(chunk, stored)
        filled, corrected = fills.notna().any(axis=1).to_numpy(), corrections.notna().any(axis=1).to_numpy()
        changes.count((version == 0).to_numpy(), filled, corrected)
        changes.describe(stored, corrections.tz_convert(unit.timezone))
        _append(connection, unit, fills[filled], (version + 1)[filled], known_at=None)
        _append(connection, unit, corrections[corrected], (version + 1 + filled)[corrected], known_at=now)
        if changes.earliest is None and (filled | corrected).any():
            changes.earliest = chunk.index[filled | corrected][0]
    return changes


def close_hour(connection: Connection, unit: Furnace, end: datetime) -> bool:
    """An hour counts as complete once a row reaches its end, so a feed stamped off the hour gets a blank row there.

    Says whether it needed one. Needs the unit's lock.
    """
    statement = text("insert into furnace_readings values (:unit, :end, 1, :end, '{NaN}') on conflict do nothing")
    return bool(connection.execute(statement, {"unit": unit.name, "end": end}).rowcount)


def _append(
    connection: Connection, unit: Furnace, rows: Readings, version: "pd.Series[int]", known_at: datetime | None
) -> None:
    if rows.empty:
        return
    name = unit.name.encode()
    array = _array_type(rows.shape[1])
    lead = struct.pack(">hi", 5, len(name)) + name
    fields = {"at": ">i8", "version": ">i4", "known_at": ">i8", "readings": array}
    sized = [(field, [("size", ">i4"), ("value", kind)]) for field, kind in fields.items()]
    block = np.zeros(len(rows), [("lead", f"S{len(lead)}"), *sized])
    block["lead"] = lead
    for field in fields:
        block[field]["size"] = block.dtype[field]["value"].itemsize
    at_us = rows.index.to_numpy("datetime64[us]").astype(np.int64) - POSTGRES_EPOCH_US
    block["at"]["value"] = block["known_at"]["value"] = at_us
    if known_at is not None:
        known_us = (known_at - datetime(2000, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        block["known_at"]["value"] = np.maximum(at_us, known_us)
    block["version"]["value"] = version
    block["readings"]["value"]["head"] = (1, 0, FLOAT8_OID, rows.shape[1], 1)
    block["readings"]["value"]["cells"]["size"] = 8
    block["readings"]["value"]["cells"]["value"] = rows.to_numpy(float)
    with driver(connection).cursor().copy("copy furnace_readings from stdin (format binary)") as copy:
        for piece in (COPY_HEADER, block.tobytes(), COPY_TRAILER):
            copy.write(piece)
