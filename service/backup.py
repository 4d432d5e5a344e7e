"""Backup and restore, by Postgres's own programs."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from psycopg.conninfo import make_conninfo

from db.engine import STORE, connect, holds_data, open_database
from db.views import VIEWS, grant_reader
from plant.errors import InputError, ServiceError
from plant.settings import Settings
from plant.urls import url_parts
from service import postgres
from service.cluster import find_cluster
from service.programs import clients_from

SCHEMAS = ("tuyere", STORE)
# pg_restore 17 and later put this line in their script's preamble, and older servers reject it.
NEWER_SETTING = b"SET transaction_timeout = 0;\n"
PREAMBLE_LINES = 30
# Tables and views that stand in tuyere's schemas, or that read from them, other than tuyere's own.
_ADDED_BY_USERS = """
    select distinct c.oid::regclass::text from pg_class c
    left join pg_rewrite r on r.ev_class = c.oid
    left join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid
    left join pg_class used on used.oid = d.refobjid
    where c.relkind in ('r', 'p', 'v', 'm')
      and (c.relnamespace = to_regnamespace('tuyere') or used.relnamespace::regnamespace::text = any(%(schemas)s))
      and (c.relnamespace = to_regnamespace('tuyere') and c.relname = any(%(views)s)) is not true"""


def dump(settings: Settings, output: IO[bytes]) -> None:
    """Writes tuyere's two schemas to `output`. It creates nothing, and migrates nothing."""
    if settings.database_url is None and find_cluster(settings.home) is None:
        postgres.require_private(settings.home, postgres.remembered_database(settings.home))
        raise InputError(
            f"{settings.home} holds no database, and TUYERE_DATABASE_URL is not set, so there is nothing to back up. "
            "Give this command the service's settings."
        )
    url = postgres.database_url(settings)
    if not holds_data(url):
        raise InputError(
            "This database holds no data, so there is nothing to back up. Are these the service's settings?"
        )
    target, environment = _target(url)
    command = [str(_clients(url)[0] / "pg_dump"), target, "--format=custom", *(f"--schema={name}" for name in SCHEMAS)]
    result = subprocess.run(command, env=environment, stdout=output, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise ServiceError(f"pg_dump failed: {result.stderr.strip()}")


def write_backup(settings: Settings, file: Path) -> None:
    """Dumps to a new file that only its owner can read, whole or not at all."""
    if file.exists():
        raise InputError(f"{file} exists already. Give each backup a name of its own.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist.")
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=file.name, suffix=".partial") as draft:
        dump(settings, draft)
        os.fsync(draft.fileno())
        Path(draft.name).replace(file)


def restore_backup(settings: Settings, file: Path) -> str:
    """Loads a dump into a database without data, which the home uses from then on. Returns that database's address."""
    if settings.database_url is None:
        postgres.require_private(settings.home, postgres.remembered_database(settings.home), may_be_gone=True)
    url = postgres.configured_url(settings)
    if holds_data(url):
        raise InputError("This database holds data already. Restore into a new TUYERE_HOME or an empty database.")
    with connect(url) as session:
        own = {"schemas": list(SCHEMAS), "views": [view.name for view in VIEWS]}
        added = session.execute(_ADDED_BY_USERS, own).fetchall()
    if added:
        names = ", ".join(name for (name,) in added)
        raise InputError(f"A restore would drop {names}, which tuyere did not make. Restore into an empty database.")
    _run_script(_reader_of(file, _clients(url)), file, url)
    with open_database(url).begin() as connection:
        grant_reader(connection)
    return postgres.use_database(settings)


def _clients(url: str) -> list[Path]:
    with connect(url) as session:
        return clients_from(session.info.server_version // 10_000)


def _reader_of(file: Path, folders: list[Path]) -> Path:
    """A dump can be read only by programs at least as new as those that wrote it."""
    for folder in folders:
        contents = subprocess.run([folder / "pg_restore", "--list", "--", file], capture_output=True, text=True)
        if f" {STORE} alembic_version " in contents.stdout:
            return folder
    raise InputError(f"This is not a backup of tuyere that the installed Postgres can read. {contents.stderr}".strip())


def _run_script(folder: Path, file: Path, url: str) -> None:
    """Runs the dump as one transaction, which commits only after the dump has been read to its end."""
    target, environment = _target(url)
    read = [str(folder / "pg_restore"), "--file=-", "--no-owner", "--no-privileges", "--", str(file)]
    run = [str(folder / "psql"), target, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"]
    with tempfile.TemporaryFile() as errors:
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(read, stdout=subprocess.PIPE, stderr=errors) as reader,
            subprocess.Popen(run, env=environment, stdin=subprocess.PIPE, stderr=errors) as psql,
        ):
            assert reader.stdout and psql.stdin
            start = f"begin; set client_min_messages = error; drop schema if exists {', '.join(SCHEMAS)} cascade;\n"
            preamble = [reader.stdout.readline() for _ in range(PREAMBLE_LINES)]
            psql.stdin.writelines([start.encode(), *(line for line in preamble if line != NEWER_SETTING)])
            shutil.copyfileobj(reader.stdout, psql.stdin)
            if reader.wait() == 0:
                psql.stdin.write(b"commit;\n")
        if reader.wait() or psql.wait():
            errors.seek(0)
            raise ServiceError(f"The restore failed, and nothing was changed: {errors.read().decode(errors='replace')}")


def _target(url: str) -> tuple[str, dict[str, str]]:
    """The argument and the environment that lead a client there. Other users can read the first, but not the second."""
    parts = url_parts(url)
    secret = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
    return f"--dbname={make_conninfo(**parts)}", os.environ | secret
