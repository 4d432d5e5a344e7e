"""A read-only look at the plant's own Postgres: its tables and views as grids of cells."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from string.templatelib import Template
from typing import LiteralString

import numpy as np
import psycopg
import pyarrow as pa
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from plant.errors import InputError
from plant.loading import suggestion
from plant.sources.cells import HEAD_ROWS, Body, Cells, Grid, Notes
from plant.sources.delimited import read_columns
from plant.sources.limits import MAX_ROWS, refuse_past
from plant.urls import HOW_TO_WRITE, is_malformed, libpq_url

CONNECT_TIMEOUT_S = 10
LOCK_TIMEOUT_S = 20
STATEMENT_TIMEOUT_S = 300
_DECIMAL_TYPES = ("real", "double precision", "numeric")
_INSTANT = "timestamp with time zone"
_CASTS: dict[str, LiteralString] = {_INSTANT: "{} at time zone 'UTC'", "boolean": "{}::int"}
"""Typed columns leave the server in the one form that needs no interpreting."""

type Source = psycopg.Connection[TupleRow]


@contextmanager
def open_source(url: str) -> Iterator[Source]:
    """Yields one read-only snapshot, so that heats and their lab results agree."""
    if is_malformed(url):
        raise InputError(f"TUYERE_SOURCE_URL is not a Postgres URL. {HOW_TO_WRITE}")
    try:
        connection = psycopg.connect(
            libpq_url(url),
            connect_timeout=CONNECT_TIMEOUT_S,
            application_name="tuyere",
            prepare_threshold=None,  # PgBouncer hands a prepared statement's session to the next client
            client_encoding="utf8",
            keepalives_idle=30,  # a server that vanishes in mid-query cannot enforce the statement timeout
        )
    except psycopg.Error as error:
        password = str(conninfo_to_dict(libpq_url(url)).get("password", ""))
        cause = _first_line(error).replace(password, "***") if password else _first_line(error)
        raise InputError(f"The plant's database cannot be reached: {cause}. Check TUYERE_SOURCE_URL.") from None
    settings = {
        "statement_timeout": f"{STATEMENT_TIMEOUT_S}s",
        "lock_timeout": f"{LOCK_TIMEOUT_S}s",
        "datestyle": "ISO",
        "intervalstyle": "postgres",
        "extra_float_digits": "1",
        # Each would shuffle the rows, whose order tells the two passes of the repeated autumn hour apart.
        "synchronize_seqscans": "off",
        "enable_indexscan": "off",  # a bitmap scan still uses the index
        "max_parallel_workers_per_gather": "0",
    }
    try:
        with connection:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            query = "select set_config(name, value, true) from unnest(%s::text[], %s::text[]) as wanted(name, value)"
            connection.execute(query, [list(settings), list(settings.values())])
            yield connection
    except psycopg.errors.InsufficientPrivilege as error:
        remedy = "Grant the role USAGE on the schema and SELECT on the table; see docs/connecting-a-plant.md."
        raise InputError(f"The plant's database refused to be read: {_first_line(error)}. {remedy}") from None
    except psycopg.errors.QueryCanceled as error:
        remedy = "Index the table's time column."
        raise InputError(f"The plant's database took too long: {_first_line(error)}. {remedy}") from None
    except psycopg.Error as error:
        raise InputError(f"The plant's database could not be read: {_first_line(error)}.") from None


def _first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].rstrip(".")


@dataclass(frozen=True)
class SourceTable:
    connection: Source
    name: str
    identifier: sql.Identifier
    types: dict[str, str]
    """By column, in the table's order."""
    serial: str | None
    """An integer primary key, which gives the order in which rows arrived."""

    def column(self, position: int) -> sql.Identifier:
        """Returns the name of a column for a statement."""
        return sql.Identifier(list(self.types)[position])

    @cached_property
    def _head(self) -> list[list[str]]:
        cells = sql.SQL(", ").join([t"coalesce({name:i}::text, '')" for name in self.types])
        query = t"select {cells:q} from {self.identifier:i} limit {HEAD_ROWS:l}"
        return [list(self.types), *map(list, self.connection.execute(query))]

    def grid(self, where: Template = t"true", first_rows: int | None = None) -> Grid:
        """Returns the table as a grid whose body is the rows that meet the condition."""
        load = partial(self._load, where, first_rows)
        return Grid(self.name, self._head, load, decimal_point_likely=True, is_table=True)

    def _load(
        self, where: Template, first_rows: int | None, skip: int, width: int, wanted: Sequence[int], notes: Notes
    ) -> Body:
        types = list(self.types.values())
        columns = sql.SQL(", ").join(sql.SQL(_CASTS.get(types[at], "{}")).format(self.column(at)) for at in wanted)
        order = t"order by {self.serial:i}" if self.serial else t""
        limit = first_rows or MAX_ROWS + 1
        rows = t"select {columns:q} from {self.identifier:i} where {where:q} {order:q} limit {limit:l}"
        # A first row of empty cells lets Arrow read a result that has no rows.
        text = io.BytesIO()
        text.write(b"," * (len(wanted) - 1) + b"\n")
        with self.connection.cursor().copy(t"copy ({rows:q}) to stdout (format csv)") as copy:
            text.writelines(copy)
        text.seek(0)
        kinds = {place: pa.float64() if types[at] in _DECIMAL_TYPES else pa.string() for place, at in enumerate(wanted)}
        read = list(read_columns(text, "utf8", len(wanted), kinds).values())
        count = len(read[0]) - 1
        remedy = "Point `table` at a view of its recent years, or of its hourly averages."
        refuse_past(MAX_ROWS, count, "rows to pull", self.name, remedy)
        cells, no_text = {}, pa.chunked_array([pa.nulls(count, pa.string())])
        for at, column in zip(wanted, (each[1:] for each in read), strict=True):
            is_typed = types[at] in _DECIMAL_TYPES
            cells[at] = Cells(no_text, column.to_numpy()) if is_typed else Cells(column, is_utc=types[at] == _INSTANT)
        return Body(np.arange(count) + 1, cells)


def find_table(connection: Source, name: str) -> SourceTable:
    """Returns schema.table, or a table on the search path; in any case of letters, if that leaves no doubt."""
    relations = connection.execute(
        """select class.oid, nspname, relname, pg_table_is_visible(class.oid)
           from pg_class class join pg_namespace space on space.oid = relnamespace
           where relkind in ('r', 'p', 'v', 'm', 'f') and nspname not in ('pg_catalog', 'information_schema')"""
    ).fetchall()
    by_name = {table: (oid, schema, table) for oid, schema, table, visible in relations if visible}
    by_name |= {f"{schema}.{table}": (oid, schema, table) for oid, schema, table, _ in relations}
    recased = [known for known in by_name if known.casefold() == name.replace('"', "").casefold()]
    if name not in by_name and len(recased) != 1:
        raise InputError(
            f"The plant's database has no table or view {name!r}; was it renamed or dropped?{suggestion(name, by_name)}"
        )
    oid, schema, table = by_name[name if name in by_name else recased[0]]
    columns = connection.execute(
        """select attname, atttypid::regtype::text,
                  exists (select from pg_constraint where (conrelid, contype, conkey) = (attrelid, 'p', array[attnum]))
           from pg_attribute where attrelid = %s and attnum > 0 and not attisdropped order by attnum""",
        [oid],
    ).fetchall()
    serial = next((column for column, kind, is_key in columns if is_key and kind in ("integer", "bigint")), None)
    types = {column: kind for column, kind, _ in columns}
    return SourceTable(connection, name, sql.Identifier(schema, table), types, serial)
