"""One flow run's bookkeeping: a unit's failure is noted and the others go on; the end is a summary artifact."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from prefect import Flow, flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun, State
from sqlalchemy.exc import DBAPIError

from flows.summary import Summary
from plant.errors import NotEnoughData, TuyereError
from tasks import steps
from tasks.mail import deliver, note_outcome
from tasks.site import Site, log, open_site


class FlowFailed(TuyereError):
    """Carries the summary, since the other units' work stands."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("\n".join(summary.failures))
        self.summary = summary


@dataclass
class Run:
    site: Site
    is_operational: bool
    """False for backtests and what-ifs, which leave no health record and send nothing."""
    summary: Summary = field(default_factory=Summary)
    skipped: list[str] = field(default_factory=list)
    worked: bool = False

    def attempt[Result](self, step: str, unit: str, work: Callable[[], Result], *, final: bool = True) -> Result | None:
        """The work's result, noted if it is text; None if it failed or the unit has too little data.

        A part that is not `final` ends its step only by failing or by giving a note.
        """
        result, error, note = None, None, None
        try:
            result = work()
            note = result if isinstance(result, str) else getattr(result, "sentence", None)
            final = final or note is not None
            self.worked |= final
        except NotEnoughData as cause:
            self.skipped.append(f"{unit}: {cause}")
        except Exception as cause:
            error = describe(cause)
            log.debug("%s %s failed", unit, step, exc_info=True)
            self.summary.failures.append(f"{unit} {step} failed: {error}".strip())
        if note:
            self.summary.notes.append(f"{unit}: {note}")
        if self.is_operational and (final or error):
            # With the database down there is nowhere to record it; the run still fails.
            with suppress(DBAPIError), self.site.engine.begin() as connection:
                note_outcome(connection, self.site, step, unit, error)
        return result


def operational_flow[**Form](name: str) -> Callable[[Callable[Form, Summary]], Flow[Form, Summary]]:
    """A flow whose crash, which leaves it no chance to say so itself, still reaches the administrators."""

    def report_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
        site = open_site()
        with site.engine.begin() as connection:
            note_outcome(connection, site, f"{name} flow", "", f"The run crashed: {state.message}")
        deliver(site)

    return flow(name=name, on_crashed=[report_crash])


def describe(cause: BaseException) -> str:
    if isinstance(cause, DBAPIError):
        return f"the database said: {cause.orig}"
    return str(cause) if isinstance(cause, TuyereError) else f"{type(cause).__name__}: {cause}"


@contextmanager
def running(name: str, as_of: datetime | None = None, *, operational: bool = True) -> Iterator[Run]:
    run = Run(open_site(as_of), operational)
    summary = run.summary
    try:
        yield run
    except DBAPIError as cause:
        summary.failures.append(f"{name} failed: {describe(cause)}")
    # A unit that waits for data is no failure, unless nothing at all could be done.
    (summary.notes if run.worked else summary.failures).extend(dict.fromkeys(run.skipped))
    if operational:
        with suppress(DBAPIError):
            with run.site.engine.begin() as connection:
                note_outcome(connection, run.site, f"{name} flow", "", None)
            summary.notes += steps.deliver(run.site)
    with suppress(Exception):
        create_markdown_artifact(summary.markdown(name, run.site), key=name, description=f"Summary of the {name} run")
    if summary.failures:
        raise FlowFailed(summary)
