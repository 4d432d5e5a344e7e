"""What the service needs of the operating system: file locks, private files and ports."""

import fcntl
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from plant.errors import ServiceError
from plant.settings import Settings


def make_home(home: Path) -> None:
    """Creates the home, for its owner alone, unless it exists."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Holds a lock until the block ends or the process dies. Without `wait`, a held lock raises BlockingIOError."""
    with path.open("a") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def write_private(path: Path, content: str) -> None:
    """Writes the file whole or not at all, for its owner alone to read."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as handle:
        handle.write(content)
        handle.flush()
        os.fsync(handle.fileno())
    draft.replace(path)


def login(settings: Settings, server: Literal["ui", "page"]) -> str:
    """Returns the `user:password` of the Prefect UI or the plant page, generated once unless the settings give it."""
    if given := settings.ui_auth if server == "ui" else settings.page_auth:
        return given.get_secret_value()
    path = settings.home / f"{server}-login"
    with file_lock(path.with_suffix(".lock")):
        if not path.exists():
            write_private(path, f"tuyere:{secrets.token_urlsafe(18)}\n")
    return path.read_text().strip()


def listening(host: str, port: int, setting: str) -> socket.socket:
    """Returns a socket that listens there. If it cannot, the error says to change `setting`."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise ServiceError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Set {setting} to a free port."
        ) from None
    # Accepted sockets inherit it; without it each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
