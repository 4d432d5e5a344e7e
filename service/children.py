"""The service's child processes, which end with their parent however it ends.

`python -m service.children ROLE …` is the child's side.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

lazy import uvicorn
lazy from prefect.server.api.server import create_app
lazy from sqlalchemy import Engine, event

lazy from flows.runners import serve_schedules
lazy from plant.settings import read_settings
lazy from web.app import create_app as create_page

TRIGRAM_SCHEMA = "TUYERE_TRIGRAM_SCHEMA"


def spawn(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    home: Path,
    log: IO[bytes] | None,
    sockets: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Returns a new child, whose role is the first of the arguments."""
    # tuyere's packages have common names, and Prefect puts the working folder first on the module path.
    folder = home / "prefect"
    # Prefect's runner keeps a folder of a fixed name among the temporary files, where another user may own it.
    temporary = folder / "tmp"
    temporary.mkdir(parents=True, exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", __name__, *arguments],
        env={**os.environ, **environment, "TMPDIR": str(temporary)},
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        pass_fds=sockets,
        start_new_session=True,
    )


def end(child: subprocess.Popen[bytes], patience_s: float) -> None:
    """Asks, then insists, and leaves none of the child's own children behind."""
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(patience_s)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    if child.stdin:
        child.stdin.close()


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _prefect_app(*, with_ui: bool) -> Any:
    operator_class = f"{os.environ[TRIGRAM_SCHEMA]}.gin_trgm_ops"

    # The one thing outside its own schema that Prefect's migrations need, and they name it without a schema.
    @event.listens_for(Engine, "before_cursor_execute", retval=True, named=True)
    def qualify(statement: str, parameters: object, **_: object) -> tuple[str, object]:
        return statement.replace("gin_trgm_ops", operator_class), parameters

    return create_app(ephemeral=not with_ui, final=True)


def _run_child(role: str, *arguments: str) -> None:
    threading.Thread(target=_end_with_parent, args=(os.dup(0),), daemon=True).start()
    if role == "schedules":
        serve_schedules()
        return
    # Building an app makes many long-lived objects, which the collector would walk again and again.
    gc.disable()
    app = create_page(read_settings()) if role == "page" else _prefect_app(with_ui=role == "ui")
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=5, server_header=False, access_log=False
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(arguments[0]))])


if __name__ == "__main__":
    _run_child(*sys.argv[1:])
