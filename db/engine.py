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

from plant.errors import ServiceError
from plant.urls import HOW_TO_WRITE, is_malformed, libpq_url

MIGRATIONS = Path(__file__).with_name("migrations")
STORE = "tuyere_store"
# Alembic's head, written out so that a command on a current schema need not import Alembic. A test compares the two.
REVISION = "0002"


def connect(url: str) -> psycopg.Connection[Any]:
    """A session in UTC that finds the service's own tables first."""
    if is_malformed(url):
        raise ServiceError(f"TUYERE_DATABASE_URL is not a Postgres URL. {HOW_TO_WRITE}")
    connection = psycopg.connect(libpq_url(url), connect_timeout=10, autocommit=True, client_encoding="utf8")
    # Compiling costs more than it saves on these queries.
    connection.execute(f"set search_path = {STORE}; set time zone 'UTC'; set jit = off")
    connection.autocommit = False
    return connection


@cache
def open_database(url: str) -> Engine:
    """The process's engine for a database whose schema is up to date."""
    engine = create_engine("postgresql+psycopg://", creator=lambda: connect(url), pool_pre_ping=True)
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
    from alembic import command, config, script

    from db.views import create_views

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    lock_until_commit(connection, "migrate")
    stored = _stored_revision(connection)
    if stored and stored not in {
        each.revision for each in script.ScriptDirectory.from_config(settings).walk_revisions()
    }:
        raise ServiceError(
            f"A newer tuyere wrote this database (schema {stored}). Upgrade tuyere; nothing was changed."
        )
    connection.execute(text(f"create schema if not exists {STORE}"))
    command.upgrade(settings, "head")
    create_views(connection)


def lock_until_commit(connection: Connection, name: str) -> None:
    connection.execute(text("select pg_advisory_xact_lock(hashtextextended(:name, 0))"), {"name": f"tuyere {name}"})


@contextmanager
def exclusive(engine: Engine, name: str) -> Iterator[None]:
    """Waits for, then holds, a lock across several transactions."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        key = {"name": f"tuyere {name}"}
        # Polls, because a blocked query would hold a snapshot, and the holder may be building an index that awaits it.
        while not connection.scalar(text("select pg_try_advisory_lock(hashtextextended(:name, 0))"), key):
            time.sleep(0.1)
        try:
            yield
        finally:
            # A lost connection has released it already.
            with suppress(DBAPIError):
                connection.execute(text("select pg_advisory_unlock(hashtextextended(:name, 0))"), key)
