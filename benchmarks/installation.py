"""A throwaway installation with its own home and private database, and a meter for whole commands."""

import os
import shutil
import socket
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, run
from tempfile import TemporaryDirectory

import pandas as pd

from service.cluster import find_cluster

type Tables = dict[str, pd.DataFrame]
"""A benchmark's results, by title."""

TUYERE = str(Path(sysconfig.get_path("scripts")) / "tuyere")
# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)
"""


@dataclass(frozen=True)
class Cost:
    """CPU and memory are the command's own, without the database's or a running service's."""

    wall_s: float
    cpu_s: float
    peak_mb: float


@contextmanager
def installation(command: str = TUYERE) -> Iterator[Path]:
    """Within the block this process and its commands see the new home, and none of the user's own settings."""
    outside = dict(os.environ)
    with TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        for name in [name for name in os.environ if name.upper().startswith("TUYERE_")]:
            del os.environ[name]
        os.environ["TUYERE_HOME"] = str(home)
        try:
            yield home
        finally:
            os.environ.pop("TUYERE_DATABASE_URL", None)
            run([command, "stop"], check=True, stdout=DEVNULL)
            if cluster := find_cluster(home):  # root's cluster lives outside the home
                shutil.rmtree(cluster.folder)
            os.environ.clear()
            os.environ.update(outside)


def measure(*command: object, environment: dict[str, str] | None = None) -> Cost:
    meter = run([sys.executable, "-c", METER, *map(str, command)], capture_output=True, text=True, env=environment)
    if meter.returncode:
        raise RuntimeError(meter.stderr)
    return Cost(*map(float, meter.stdout.split()))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def progress(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)
