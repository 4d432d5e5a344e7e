"""`backup` and `restore`, by Postgres's own tools."""

from pathlib import Path
from typing import Annotated

import typer

SCHEMAS = ("tuyere", "tuyere_store")


def backup(file: Annotated[Path, typer.Argument(help="The dump to write.", show_default=False)]) -> None:
    """Write all data, models and predictions to one file, also while the service runs."""
    import os

    from db.engine import open_database
    from plant.errors import InputError
    from plant.settings import read_settings
    from service.postgres import database_url

    settings = read_settings()
    # A mistyped home would otherwise yield the dump of a new, empty database.
    settings.plant()
    if file.exists():
        raise InputError(f"{file} exists already. Give each backup a name of its own.")
    url = database_url(settings)
    open_database(url)
    draft = file.with_name(f"{file.name}.partial")
    os.umask(0o077)
    _run_client("pg_dump", url, ["--format=custom", f"--file={draft}", *(f"--schema={schema}" for schema in SCHEMAS)])
    print(draft.replace(file))


def restore(
    file: Annotated[Path, typer.Argument(help="A dump from `tuyere backup`.", exists=True, dir_okay=False)],
) -> None:
    """Load a backup into a database that holds no data yet."""
    from sqlalchemy import text

    from db.engine import open_database
    from db.views import grant_reader
    from plant.errors import InputError
    from plant.settings import read_settings
    from service.postgres import database_url

    url = database_url(read_settings())
    engine = open_database(url)
    with engine.begin() as connection:
        if connection.scalar(
            text("select exists (select from signals union select from heats union select from lab_results)")
        ):
            raise InputError("This database holds data already. Restore into a new TUYERE_HOME or an empty database.")
        connection.execute(text(f"drop schema {', '.join(SCHEMAS)} cascade"))
    _run_client("pg_restore", url, ["--single-transaction", "--no-owner", "--no-privileges", "--", str(file)])
    with engine.begin() as connection:
        grant_reader(connection)
    print(f"Restored {file}.")


def _run_client(name: str, url: str, arguments: list[str]) -> None:
    import os
    import subprocess

    from psycopg.conninfo import conninfo_to_dict, make_conninfo

    from plant.errors import ServiceError, install_hint
    from plant.urls import libpq_url
    from service.postgres import installed_versions

    installed = installed_versions(name)
    if not installed:
        raise ServiceError(
            f"{name} is not installed. Run `{install_hint(apt='postgresql-client', brew='postgresql@17')}`."
        )
    address = {key: str(value) for key, value in conninfo_to_dict(libpq_url(url)).items()}
    # Other users can read a command line, but not its environment.
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [str(installed[max(installed)] / name), f"--dbname={make_conninfo(**address)}", *arguments]
    result = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if result.returncode:
        raise ServiceError(f"{name} failed: {result.stderr.strip()}")
