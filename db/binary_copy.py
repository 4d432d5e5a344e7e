"""Furnace readings to and from Postgres as whole NumPy blocks, in its binary format.

Written by hand because psycopg converts value by value. On 28 signals its `write_row` takes ten times as long, which
would double the CPU time of an import, and its binary cursor takes five times as long to read.
"""

import struct
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import postgres
from sqlalchemy import Connection

from db.frames import driver

type Times = NDArray[np.datetime64]

EPOCH = np.datetime64("2000-01-01", "us")
COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_TRAILER = b"\xff\xff"
_READ = """
    with span as (select min(at), max(at) from furnace_readings
                  where unit = %(unit)s and at between %(since)s and %(until)s)
    select (select string_agg(timestamptz_send(at) || int4send(version) || array_send(
                       case when cardinality(readings) = %(width)s then readings
                            else (readings || array_fill('NaN'::float8, array[%(width)s::int]))[:%(width)s] end), '')
            from furnace_readings
            where unit = %(unit)s and at >= week and at < week + '168 hours' and at <= %(until)s
              and known_at <= greatest(at, %(known_by)s))
    from span, generate_series(min, max, '168 hours') week"""
"""A block a week, since one value cannot pass 1 GB. A row from before a signal was added is padded with NaN."""


def _array_type(width: int) -> np.dtype[np.void]:
    """Postgres's wire form of a float8[] without nulls."""
    return np.dtype([("head", ">i4", 5), ("cells", [("size", ">i4"), ("value", ">f8")], (width,))])


def read_readings(
    connection: Connection, unit: str, width: int, **times: datetime
) -> tuple[Times, NDArray[np.int64], NDArray[np.float64]]:
    """Returns the times, versions and values from `since` to `until` that were `known_by` then, by time and version."""
    content = bytearray()
    for (block,) in driver(connection).execute(_READ, {"unit": unit, "width": width, **times}, binary=True):
        content += block or b""
    rows = np.frombuffer(content, [("at", ">i8"), ("version", ">i4"), ("readings", _array_type(width))])
    order, values = np.lexsort((rows["version"], rows["at"])), np.empty((len(rows), width))
    values[np.argsort(order)] = rows["readings"]["cells"]["value"]
    return EPOCH + rows["at"][order].astype("timedelta64[us]"), rows["version"][order].astype(np.int64), values


def copy_readings(connection: Connection, unit: str, readings: NDArray[np.float64], **columns: NDArray[Any]) -> None:
    """Adds rows to `furnace_readings`. Each of the other columns holds times in UTC, or integers."""
    lead = struct.pack(">hi", len(columns) + 2, len(unit.encode())) + unit.encode()
    kinds = {name: ">i8" if values.dtype.kind == "M" else ">i4" for name, values in columns.items()}
    fields = {**kinds, "readings": _array_type(readings.shape[1])}
    sized = [(name, [("size", ">i4"), ("value", kind)]) for name, kind in fields.items()]
    block = np.zeros(len(readings), [("lead", f"S{len(lead)}"), *sized])
    block["lead"] = lead
    for name in fields:
        block[name]["size"] = block.dtype[name]["value"].itemsize
    for name, values in columns.items():
        block[name]["value"] = (values - EPOCH).astype(np.int64) if values.dtype.kind == "M" else values
    array = block["readings"]["value"]
    array["head"] = (1, 0, postgres.types["float8"].oid, readings.shape[1], 1)
    array["cells"]["size"], array["cells"]["value"] = 8, readings
    statement = f"copy furnace_readings (unit, {', '.join(fields)}) from stdin (format binary)"
    with driver(connection).cursor().copy(statement) as copy:
        for piece in (COPY_HEADER, block.tobytes(), COPY_TRAILER):
            copy.write(piece)
