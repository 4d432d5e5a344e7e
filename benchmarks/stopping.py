"""Lets a long benchmark give its results for the part that it has done."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.installation import progress


def stop_request() -> threading.Event:
    """Returns an event that SIGTERM and SIGINT set from now on, in place of ending the process."""
    requested = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: requested.set())
    return requested


@contextmanager
def carrying_on(part: str) -> Iterator[None]:
    """Prints whatever ends the block early. That includes SIGTERM, which Prefect raises inside a flow."""
    try:
        yield
    except BaseException:
        progress(f"{part} did not finish:\n{traceback.format_exc()}")
