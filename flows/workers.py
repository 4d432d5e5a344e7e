"""Where the fits of a retrain run: a thread a core, or a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from plant.errors import ServiceError
from plant.settings import Settings


@contextmanager
def fitting_runner(settings: Settings) -> Iterator[TaskRunner[Any]]:
    """Every fit uses one thread, so the cores are never oversubscribed and results do not depend on the runner."""
    runner: TaskRunner[Any]
    if settings.dask_scheduler:
        try:
            from prefect_dask import DaskTaskRunner
        except ImportError:
            raise ServiceError("TUYERE_DASK_SCHEDULER needs the Dask extra: `uv sync --extra dask`.") from None
        runner = DaskTaskRunner(address=settings.dask_scheduler)
    else:
        runner = ThreadPoolTaskRunner(max_workers=cpu_count())
    with runner:
        yield runner
