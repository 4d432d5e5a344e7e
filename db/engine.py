"""Connections, migration on first use, and locks that die with their process."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine, create_engine, text
from sqlalchemy.exc import DBAPIError
lazy from alembic import command, config, script

from plant.errors import ServiceError
from plant.urls import HOW_TO_WRITE, is_malformed, libpq_url
lazy from db.views import create_views

MIGRATIONS = Path(__file__).with_name("migrations")
STORE = "tuyere_store"
# Alembic's head, written out so that a command on a current schema need not import Alembic. A test compares the two.
REVISION = "0002"


def connect(url: str) -> psycopg.Connection[Any]:
    """Returns a session in UTC that finds the service's own tables first."""
    if is_malformed(url):
        raise ServiceError(f"TUYERE_DATABASE_URL is not a Postgres URL. {HOW_TO_WRITE}")
    connection = psycopg.connect(libpq_url(url), connect_timeout=10, autocommit=True, client_encoding="utf8")
    if _is_pooled(connection, url):
        connection.close()
        raise ServiceError(
            "TUYERE_DATABASE_URL leads through a connection pooler such as PgBouncer, which cannot keep tuyere's "
            "locks and settings. Give the address of Postgres itself. TUYERE_SOURCE_URL may use the pooler."
        )
    # Compiling costs more than it saves on these queries. The default cost of a page, a spinning disk's, would have
    # the planner read a whole table for a few weeks of it.
    connection.execute(f"set search_path = {STORE}; set time zone 'UTC'; set jit = off; set random_page_cost = 1.1")
    connection.autocommit = False
    return connection


def _is_pooled(connection: psycopg.Connection[Any], url: str) -> bool:
    """A pooler makes up the server's process number. So does a mere proxy, but that passes settings on."""
    if connection.execute("select pg_backend_pid()").fetchall() == [(connection.info.backend_pid,)]:
        return False
    try:
        with psycopg.connect(libpq_url(url), connect_timeout=10, options="-c lock_timeout=1234") as probe:
            return probe.execute("show lock_timeout").fetchall() != [("1234ms",)]
    except psycopg.OperationalError:
        return True


def holds_data(url: str) -> bool:
    """Returns whether anything was ever imported into the database. It neither creates nor migrates the schema."""
    query = "select from signals union all select from heats union all select from lab_results limit 1"
    with connect(url) as session, suppress(psycopg.errors.UndefinedTable):
        return session.execute(query).rowcount > 0
    return False


@cache
def open_database(url: str) -> Engine:
    """Returns the process's engine for a database whose schema is up to date."""
    engine = create_engine(
        "postgresql+psycopg://", creator=lambda: connect(url), pool_pre_ping=True, use_native_hstore=False
    )
    try:
        with engine.begin() as connection:
            _migrate(connection)
    except DBAPIError as error:
        raise ServiceError(f"Cannot use the database: {error.orig}") from error
    return engine


def _stored_revision(connection: Connection) -> str | None:
    tables = text("select count(*) from pg_tables where schemaname = :store and tablename = 'alembic_version'")
    if not connection.scalar(tables, {"store": STORE}):
        return None
    return connection.scalar(text(f"select version_num from {STORE}.alembic_version"))  # type: ignore[no-any-return]


def _migrate(connection: Connection) -> None:
    if _stored_revision(connection) == REVISION:
        return
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    lock_until_commit(connection, "migrate")
    known = [each.revision for each in script.ScriptDirectory.from_config(settings).walk_revisions()]
    if (stored := _stored_revision(connection)) and stored not in known:
        raise ServiceError(
            f"A newer tuyere wrote this database (schema {stored}). Upgrade tuyere; nothing was changed."
        )
    connection.execute(text(f"create schema if not exists {STORE}"))
    command.upgrade(settings, "head")
    create_views(connection)


def lock_until_commit(connection: Connection, name: str) -> None:
    """Waits for a lock, and holds it until the transaction ends."""
    connection.execute(text("select pg_advisory_xact_lock(hashtextextended(:name, 0))"), {"name": f"tuyere {name}"})


@contextmanager
def exclusive(engine: Engine, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Holds a lock across several transactions. Without `wait`, it yields False at once if another holds the lock."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        key = {"name": f"tuyere {name}"}
        # Polls, because a blocked query would hold a snapshot, and the holder may be building an index that awaits it.
        while not connection.scalar(text("select pg_try_advisory_lock(hashtextextended(:name, 0))"), key):
            if not wait:
                yield False
                return
            time.sleep(0.1)
        try:
            yield True
        finally:
            # A lost connection has released it already.
            with suppress(DBAPIError):
                connection.execute(text("select pg_advisory_unlock(hashtextextended(:name, 0))"), key)
