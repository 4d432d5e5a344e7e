"""Postgres's programs, as the system has them installed."""

import os
import re
import subprocess
from glob import glob
from pathlib import Path

from plant.errors import ServiceError, install_hint

# Debian and Homebrew keep each major version in a folder of its own, off the PATH.
VERSIONED_FOLDERS = ("/usr/lib/postgresql/*/bin", "/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin")
SERVER = ("postgres", "initdb", "pg_ctl")
CLIENTS = ("pg_dump", "pg_restore", "psql")


def installed_versions(programs: tuple[str, ...]) -> dict[int, Path]:
    """Returns, by major version, the folders that hold all these programs."""
    folders = [Path(folder) for pattern in VERSIONED_FOLDERS for folder in glob(pattern)]  # noqa: PTH207
    folders += [Path(folder, programs[0]).resolve().parent for folder in reversed(os.get_exec_path())]
    whole = [folder for folder in dict.fromkeys(folders) if all(os.access(folder / name, os.X_OK) for name in programs)]
    return {major: folder for folder in whole if (major := _major_version(folder / programs[0]))}


def clients_from(major: int) -> list[Path]:
    """Returns the folders of the client programs that can dump a server of this version, closest version first."""
    if folders := [folder for version, folder in sorted(installed_versions(CLIENTS).items()) if version >= major]:
        return folders
    hint = install_hint(apt=f"postgresql-client-{major}", brew=f"postgresql@{major}")
    raise ServiceError(f"The database runs on Postgres {major}, and no pg_dump that new is installed. Run `{hint}`.")


def _major_version(program: Path) -> int | None:
    found = re.search(r"\d+", subprocess.run([program, "--version"], capture_output=True, text=True).stdout)
    return int(found[0]) if found else None
