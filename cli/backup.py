"""`backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer


def backup(file: Annotated[Path, typer.Argument(help="The dump to write.", show_default=False)]) -> None:
    """Write all data, models and predictions to one file, also while the service runs."""
    from plant.settings import read_settings
    from service.backup import write_backup

    write_backup(read_settings(), file)
    print(file)


def restore(
    file: Annotated[Path, typer.Argument(help="A dump from `tuyere backup`.", exists=True, dir_okay=False)],
) -> None:
    """Load a backup into a database that holds no data yet."""
    from plant.settings import read_settings
    from service.backup import restore_backup

    restore_backup(read_settings(), file)
    print(f"Restored {file}.")
