"""Failures that a user can mend. The command line shows their message and no traceback."""

import sys


class TuyereError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    def __init__(self, reason: str, shell: str = "") -> None:
        """`shell` is advice that needs a shell, such as a command to run. A browser shows the reason without it."""
        super().__init__(reason, shell)
        self.reason, self.shell = reason, shell

    def __str__(self) -> str:
        return f"{self.reason} {self.shell}".rstrip()


class PlantFileError(TuyereError):
    """A mistake in plant.toml."""


class InputError(TuyereError):
    """An export, source table or option that cannot be read without guessing."""


class NotEnoughData(TuyereError):
    """Too few rows for even a baseline."""


class UnloadableModel(TuyereError):
    """Stored estimators that the installed libraries cannot load. The recipe can still be refitted."""


class ServiceError(TuyereError):
    """Postgres, Prefect or a system package is missing or will not start."""


def install_hint(*, apt: str, brew: str) -> str:
    """Returns the command that installs a package on this system."""
    return f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt-get install {apt}"
