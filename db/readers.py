"""Read-only access for people: one query, or a login of their own."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import Connection, Engine

from db.frames import driver
from db.views import READER_ROLE, grant_reader
from plant.errors import InputError, ServiceError
from plant.zones import set_session_zone

LONGEST_NAME_BYTES = 63


@contextmanager
def read_only_query(engine: Engine, query: str, timezone: str) -> Iterator[psycopg.Cursor[Any]]:
    """Yields the cursor of one query that cannot write. Times, given or returned, are in `timezone`."""
    with engine.connect() as connection:
        session = driver(connection)
        session.execute("set transaction read only")
        session.execute("set local search_path = tuyere, public")
        set_session_zone(session, timezone, for_transaction=True)
        # The role may not exist, or not be this user's to take. The transaction only reads either way.
        with (
            suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.InvalidParameterValue),
            session.transaction(),
        ):
            session.execute(f"set local role {READER_ROLE}")
        try:
            # A prepared statement is a single one, so the query cannot end this transaction and start another.
            cursor = session.execute(query, prepare=True)
        except (psycopg.errors.ReadOnlySqlTransaction, psycopg.errors.ObjectNotInPrerequisiteState) as error:
            raise InputError(f"`tuyere sql` only reads: {error.diag.message_primary}.") from None
        except psycopg.Error as error:
            raise InputError(f"The query failed: {error}") from None
        if cursor.description is None:
            raise InputError("`tuyere sql` only reads: give one query that returns rows.")
        yield cursor


def create_login(connection: Connection, name: str) -> str:
    """Creates or renews a login that can only read the views, and returns its new password."""
    if not 0 < len(name.encode()) <= LONGEST_NAME_BYTES:
        raise InputError(f"A login's name has 1 to {LONGEST_NAME_BYTES} bytes.")
    session, role, password = driver(connection), sql.Identifier(name), secrets.token_urlsafe(18)
    existing = session.execute(
        """select not rolsuper and not rolcreaterole and rolname <> current_user and exists (
               select from pg_auth_members where member = r.oid and roleid = to_regrole(%s))
           from pg_roles r where rolname = %s""",
        (READER_ROLE, name),
    ).fetchone()
    if existing and not existing[0]:
        raise InputError(f"The database has a role {name!r} that is not one of tuyere's readers. Choose another name.")
    hashed = session.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256").decode()
    try:
        grant_reader(connection)
        if not existing:
            session.execute(sql.SQL("create role {} login in role {}").format(role, sql.Identifier(READER_ROLE)))
        session.execute(sql.SQL("alter role {} password {}").format(role, hashed))
        session.execute(sql.SQL("alter role {} set default_transaction_read_only = on").format(role))
    except psycopg.errors.InsufficientPrivilege:
        raise ServiceError(
            "tuyere's database user may not create roles. docs/sql.md has the statements for your DBA."
        ) from None
    return password
