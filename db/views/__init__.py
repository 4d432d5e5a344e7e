"""The views of schema `tuyere`: the product's SQL interface. Each column is declared once, with its meaning.

They are replaced after every migration, so a change here needs a revision, and new columns go last.
"""

from contextlib import suppress

from psycopg import errors, sql
from sqlalchemy import Connection

from db.frames import driver
from db.views import converter, furnace, models, observations, windows

READER_ROLE = "tuyere_reader"
VIEWS = [view for topic in (observations, furnace, converter, windows, models) for view in topic.VIEWS]


def create_views(connection: Connection) -> None:
    """Creates or replaces every view, with its comments."""
    session = driver(connection)
    session.execute("create schema if not exists tuyere")
    for view in VIEWS:
        session.execute(
            f"create or replace view tuyere.{view.name} as select {', '.join(view.columns)} from {view.source}"
        )
        session.execute(sql.SQL("comment on view {} is {}").format(sql.Identifier("tuyere", view.name), view.row))
        for entry, meaning in view.columns.items():
            column = sql.Identifier("tuyere", view.name, entry.split()[-1].rpartition(".")[2])
            session.execute(sql.SQL("comment on column {} is {}").format(column, meaning))
    grant_reader(connection)


def grant_reader(connection: Connection) -> bool:
    """Lets the reader role see the views. Returns False if it does not exist and this user may not create it."""
    session = driver(connection)
    try:
        with session.transaction():
            session.execute(f"create role {READER_ROLE} nologin")
    except errors.DuplicateObject, errors.UniqueViolation, errors.InsufficientPrivilege:
        if not session.execute("select 1 from pg_roles where rolname = %s", (READER_ROLE,)).fetchone():
            return False
    session.execute(f"grant usage on schema tuyere to {READER_ROLE}")
    session.execute(f"grant select on {', '.join(f'tuyere.{view.name}' for view in VIEWS)} to {READER_ROLE}")
    # From Postgres 16 on, a role's creator may not act as that role until it grants itself the right.
    if session.info.server_version >= 160_000:
        with suppress(errors.InsufficientPrivilege), session.transaction():
            if session.execute("select where not pg_has_role(%s, 'set')", (READER_ROLE,)).rowcount:
                session.execute(f"grant {READER_ROLE} to current_user")
    return True
