"""`backup`, `restore` and `use-database`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

# A dump that is piped in or out belongs to whoever runs the command, which matters across a container's border.
PIPE = Path("-")


def backup(
    file: Annotated[Path, typer.Argument(help="The dump to write, or - to pipe it.", show_default=False)],
) -> None:
    """Write all data, models and predictions to one file, also while the service runs."""
    from plant.settings import read_settings
    from service.backup import dump, write_backup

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
    import shutil
    import tempfile

    from plant.settings import read_settings
    from service.backup import restore_backup

    settings = read_settings()
    with tempfile.NamedTemporaryFile() as piped:
        if file == PIPE:
            shutil.copyfileobj(sys.stdin.buffer, piped)
            piped.flush()
        address = restore_backup(settings, Path(piped.name) if file == PIPE else file)
    print(f"Restored {'the backup' if file == PIPE else file}. {settings.home} now uses {address}.")


def use_database() -> None:
    """Move this home to the database that TUYERE_DATABASE_URL names, or to a private one. No data is copied."""
    from plant.settings import read_settings
    from service import postgres

    settings = read_settings()
    print(f"{settings.home} now uses {postgres.use_database(settings)}.")
