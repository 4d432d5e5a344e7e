"""`backup`, `restore` and `use-database`."""

import sys
from pathlib import Path
from typing import Annotated
lazy import shutil
lazy import tempfile

import typer

lazy from plant.settings import read_settings
lazy from service import postgres
lazy from service.backup import dump, restore_backup, write_backup

# A dump that is piped in or out belongs to whoever runs the command, which matters across a container's border.
PIPE = Path("-")


def backup(
    file: Annotated[Path, typer.Argument(help="The dump to write, or - to pipe it.", show_default=False)],
) -> None:
    """Write all data, models and predictions to one file, also while the service runs."""
    if file == PIPE:
        dump(read_settings(), sys.stdout.buffer)
    else:
        write_backup(read_settings(), file)
        print(file)


def restore(
    file: Annotated[
        Path,
        typer.Argument(
            help="A dump from `tuyere backup`, or - if it is piped in.", exists=True, dir_okay=False, allow_dash=True
        ),
    ],
) -> None:
    """Load a backup into a database that holds no data yet."""
    settings = read_settings()
    with tempfile.NamedTemporaryFile() as piped:
        if file == PIPE:
            shutil.copyfileobj(sys.stdin.buffer, piped)
            piped.flush()
        address = restore_backup(settings, Path(piped.name) if file == PIPE else file)
    print(f"Restored {'the backup' if file == PIPE else file}. {settings.home} now uses {address}.")


def use_database() -> None:
    """Move this home to the database that TUYERE_DATABASE_URL names, or to a private one. No data is copied."""
    settings = read_settings()
    print(f"{settings.home} now uses {postgres.use_database(settings)}.")
