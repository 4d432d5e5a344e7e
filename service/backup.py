"""Backup and restore, by Postgres's own tools."""

import os
import subprocess
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import text

from db.engine import open_database
from db.views import grant_reader
from plant.errors import InputError, ServiceError, install_hint
from plant.settings import Settings
from plant.urls import libpq_url
from service.postgres import database_url, installed_versions

SCHEMAS = ("tuyere", "tuyere_store")


def write_backup(settings: Settings, file: Path) -> None:
    """Dumps tuyere's two schemas to a new file that only its owner can read."""
    # A mistyped home would otherwise yield the dump of a new, empty database.
    settings.plant()
    if file.exists():
        raise InputError(f"{file} exists already. Give each backup a name of its own.")
    url = database_url(settings)
    open_database(url)
    draft = file.with_name(f"{file.name}.partial")
    os.umask(0o077)
    _run_client("pg_dump", url, ["--format=custom", f"--file={draft}", *(f"--schema={schema}" for schema in SCHEMAS)])
    draft.replace(file)


def restore_backup(settings: Settings, file: Path) -> None:
    """Loads a dump into a database that holds no data."""
    url = database_url(settings)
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


def _run_client(name: str, url: str, arguments: list[str]) -> None:
    installed = installed_versions(name)
    if not installed:
        hint = install_hint(apt="postgresql-client", brew="postgresql@17")
        raise ServiceError(f"{name} is not installed. Run `{hint}`.")
    address = {key: str(value) for key, value in conninfo_to_dict(libpq_url(url)).items()}
    # Other users can read a command line, but not its environment.
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    command = [str(installed[max(installed)] / name), f"--dbname={make_conninfo(**address)}", *arguments]
    result = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if result.returncode:
        raise ServiceError(f"{name} failed: {result.stderr.strip()}")
