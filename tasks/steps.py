"""The Prefect tasks of the hourly run. Each wraps one plain function."""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.utilities.annotations import quote

from tasks import ingest, mail, scoring


def step[**Arguments, Result](function: Callable[Arguments, Result], run_name: str) -> Callable[Arguments, Result]:
    """Returns `function` as a task, with its arguments quoted: Prefect would otherwise walk and copy every frame."""
    as_task: Callable[..., Any] = task(task_run_name=run_name)(function)

    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        result: Result = as_task(*map(quote, arguments), **options)
        return result

    return call


pull = step(ingest.pull, "pull {unit.name}")
score = step(scoring.score, "score {unit.name}")
deliver = step(mail.deliver, "deliver email")
