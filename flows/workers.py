"""Where the fits of a retrain run: on a few threads, or a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from joblib import cpu_count
from prefect import task
from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote
lazy from distributed import Client

from flows.run import Run
from plant.errors import ServiceError
from tasks import fitting
from tasks.fitting import FitRequest, FitResult

DASK_PATIENCE_S = 20
# A search on two years of a converter's heats takes about 0.5 GB, and ten at once would not fit into 4 GB.
MOST_FITS_HERE = 3


def fit_all(run: Run, requests: Sequence[FitRequest]) -> Sequence[PrefectFuture[FitResult]]:
    """Returns the finished fits. Each uses one thread, so the results do not depend on where it ran."""
    if not requests:
        return []
    threads = min(cpu_count(), MOST_FITS_HERE)
    with _cluster(run) as cluster, ThreadPoolTaskRunner[Any](len(requests) if cluster else threads) as runner:
        futures = [runner.submit(_fit, {"request": quote(each), "cluster": quote(cluster)}) for each in requests]
        for future in futures:
            future.wait()
    return futures


@contextmanager
def _cluster(run: Run) -> Iterator[Any]:
    """A cluster that is down is a failure for the administrators, and the fits run here instead."""
    address = run.site.settings.dask_scheduler
    if not address:
        run.succeed("Dask", "", worked=False)
    client = run.attempt("Dask", "", lambda: _connect(address)) if address else None
    try:
        yield client
    finally:
        if client:
            client.close()


def _connect(address: str) -> Any:
    client = None
    try:
        client = Client(address, timeout=DASK_PATIENCE_S, set_as_default=False)
        client.wait_for_workers(1, timeout=DASK_PATIENCE_S)
    except ImportError:
        raise ServiceError("TUYERE_DASK_SCHEDULER needs the Dask extra.", "Run `uv sync --extra dask`.") from None
    except OSError:
        if client:
            client.close()
        fault = "has no workers" if client else "does not answer"
        raise ServiceError(f"the scheduler at {address} {fault}, so the models are fitted on this machine.") from None
    return client


@task(task_run_name="fit {request.kind.unit.name}")
def _fit(request: FitRequest, cluster: Any) -> FitResult:
    """The task stays here, so that a worker needs neither the Prefect API nor its login."""
    if cluster is None:
        return fitting.fit(request)
    future = cluster.submit(fitting.fit, request, pure=False)
    while not future.done():
        # Raises once the last worker has gone, since Dask itself would wait for ever.
        cluster.wait_for_workers(1, timeout=15 * DASK_PATIENCE_S)
        with suppress(TimeoutError):
            future.exception(timeout=DASK_PATIENCE_S)
    result: FitResult = future.result()
    return result
