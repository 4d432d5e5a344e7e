"""Frames to and from tables."""

from typing import Any, Final

import psycopg
from psycopg import postgres, sql
from sqlalchemy import Connection, Executable, text
lazy import pandas as pd

UTC_TIME: Final = "datetime64[us, UTC]"
_DTYPES = {postgres.types["timestamptz"].oid: UTC_TIME, postgres.types["float8"].oid: "float64"}


def driver(connection: Connection) -> psycopg.Connection[Any]:
    """Returns the psycopg connection underneath, in the same transaction, for COPY and binary results."""
    raw = connection.connection.driver_connection
    assert isinstance(raw, psycopg.Connection)
    return raw


def read_frame(connection: Connection, query: str | Executable, **parameters: Any) -> pd.DataFrame:
    """Returns the rows. Times are UTC and floats are floats, even where every row is null or there is none."""
    result = connection.execute(text(query) if isinstance(query, str) else query, parameters)
    dtypes = {column[0]: _DTYPES[column[1]] for column in result.cursor.description if column[1] in _DTYPES}
    return pd.DataFrame([tuple(row) for row in result], columns=list(result.keys())).astype(dtypes)


def append_frame(connection: Connection, table: str, frame: pd.DataFrame, **constants: Any) -> None:
    """Adds the rows by COPY, with NaN and NaT as null."""
    if frame.empty:
        return
    columns = sql.SQL(", ").join(map(sql.Identifier, [*frame.columns, *constants]))
    statement = sql.SQL("copy {} ({}) from stdin").format(sql.Identifier(table), columns)
    with driver(connection).cursor().copy(statement) as copy:
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            copy.write_row((*row, *constants.values()))
