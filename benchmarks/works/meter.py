"""The memory and CPU time of all of an installation's processes together."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

SAMPLE_EVERY_S = 1


@dataclass
class Usage:
    wall_s: float = 0
    cpu_s: float = 0
    """A process's last second can be missing."""
    peak_mb: float = 0
    """Shared memory counts once (the proportional set size). Off Linux it does not count."""
    largest_process_mb: float = 0


@contextmanager
def metered(postgres_pid: int) -> Iterator[Usage]:
    """Yields what Postgres and this process's descendants use during the block. It is whole when the block ends."""
    usage, done, began, postgres = Usage(), threading.Event(), time.monotonic(), psutil.Process(postgres_pid)
    cpu_s: dict[int, float] = {}

    def sample() -> None:
        sizes_mb = []
        for process in {*psutil.Process().children(recursive=True), postgres, *postgres.children()}:
            with suppress(psutil.Error):
                memory, times = process.memory_full_info(), process.cpu_times()
                sizes_mb.append(getattr(memory, "pss", memory.uss) / 1e6)
                cpu_s[process.pid] = times.user + times.system
        usage.peak_mb = max(usage.peak_mb, sum(sizes_mb))
        usage.largest_process_mb = max(usage.largest_process_mb, *sizes_mb)

    def keep_sampling() -> None:
        while not done.wait(SAMPLE_EVERY_S):
            sample()

    sample()
    before_s, sampler = sum(cpu_s.values()), threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield usage
    finally:
        done.set()
        sampler.join()
        sample()
        usage.wall_s, usage.cpu_s = time.monotonic() - began, sum(cpu_s.values()) - before_s
