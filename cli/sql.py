"""`sql` and `sql-user`: reading the results in SQL."""

import sys
from typing import Annotated

import typer

lazy from cli.output import print_table
lazy from db.readers import create_login, read_only_query
lazy from plant.settings import read_settings
lazy from service import session
lazy from service.cluster import private_url, restrict_readers
lazy from templates.cells import write_csv

ROWS_ON_SCREEN = 200


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT on the views of schema tuyere.", show_default=False)],
) -> None:
    """Run a read-only query. Piped, it writes CSV."""
    site = session.site()
    with read_only_query(site.engine, query, site.plant.timezone) as cursor:
        columns = [column.name for column in cursor.description or ()]
        if not sys.stdout.isatty():
            write_csv(sys.stdout, columns, cursor)
            return
        print_table("", columns, cursor.fetchmany(ROWS_ON_SCREEN))
        if cursor.rowcount > ROWS_ON_SCREEN:
            print(f"The first {ROWS_ON_SCREEN} of {cursor.rowcount:,} rows. Pipe the command to get them all as CSV.")


def sql_user(name: Annotated[str, typer.Argument(help="The login to create, or whose password to renew.")]) -> None:
    """Give someone a database login that can only read the views."""
    own = read_settings()
    with session.site().engine.begin() as connection:
        password = create_login(connection, name)
    if own.database_url is None:
        restrict_readers(private_url(own))
    print(f"User: {name}\nPassword: {password}")
    if own.database_url is None and own.sql_port:
        print(f"Server: {own.sql_host}:{own.sql_port}, database postgres")
    elif own.database_url is None:
        print("The private database takes no network connections yet: set TUYERE_SQL_PORT, then restart the service.")
