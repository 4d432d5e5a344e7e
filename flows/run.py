"""One flow run's bookkeeping: a unit's failure is noted and the others go on; the end is a summary artifact."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from typing import Any

from prefect import Flow, flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import TagsContext
from prefect.states import Failed
from sqlalchemy.exc import DBAPIError

from flows.summary import Summary
from plant.errors import InputError, NotEnoughData, TuyereError
from tasks import steps
from tasks.mail import alert, deliver, note_outcome
from tasks.site import Site, bare_site, log, open_site
from templates.sentences import say

TAG = "tuyere"
"""On every deployment and run, so that on a shared server tuyere knows its own."""


class FlowFailed(TuyereError):
    """Carries the summary, since the other units' work stands."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("\n".join(summary.failures))
        self.summary = summary


@dataclass
class Run:
    site: Site
    is_operational: bool
    """False for studies and questions, which leave no health record."""
    summary: Summary
    skipped: list[str] = field(default_factory=list)
    worked: bool = False
    has_new_alert: bool = False

    def attempt[Result](self, step: str, unit: str, work: Callable[[], Result], *, final: bool = True) -> Result | None:
        """Returns the work's result, or None if it failed or the unit has too little data.

        The success of a part that is not `final` does not count as that of its step.
        """
        result = None
        try:
            result = work()
        except NotEnoughData as cause:
            self.skipped.append(f"{unit}: {cause.reason}")
            self.summary.shell_advice.append(cause.shell)
        except Exception as cause:
            self.fail(step, unit, cause)
            return None
        if final:
            self.succeed(step, unit, worked=result is not None)
        return result

    def succeed(self, step: str, unit: str, *, worked: bool = True) -> None:
        """Records that a step ended without a fault."""
        self.worked |= worked
        if self.is_operational:
            with suppress(DBAPIError), self.site.engine.begin() as connection:
                note_outcome(connection, self.site, step, unit, None)

    def fail(self, step: str, unit: str, cause: Exception) -> None:
        """Records a failure, and queues the administrators' email. A study's refusal is only for whoever asked."""
        _pass_on_interruption(cause)
        is_watched = self.is_operational and self.site.is_present
        if isinstance(cause, InputError) and not is_watched:
            _refuse(self.summary, cause)
            return
        log.info("%s %s failed", unit, step, exc_info=not isinstance(cause, TuyereError))
        error = describe(cause)
        self.summary.failures.append(say("service.step_failed", unit=unit, step=step, cause=error))
        if isinstance(cause, TuyereError):
            self.summary.shell_advice.append(cause.shell)
            error = str(cause)
        # With the database down there is nowhere to record it; the run still fails, and the supervisor tells of that.
        with suppress(DBAPIError), self.site.engine.begin() as connection:
            if is_watched:
                note_outcome(connection, self.site, step, unit, error)
            else:
                occasion = f"{step} {unit} {type(cause).__name__} {self.site.now:%F}"
                alert(connection, self.site, occasion, say("service.needs_attention", unit=unit, step=step), error)
            self.has_new_alert = True

    def send_email(self) -> None:
        """Delivers all that is queued: reports, warnings and alerts."""
        self.has_new_alert = False
        self.summary.notes += [delivery.sentence for delivery in steps.deliver(self.site)]


def watched_flow[**Form](
    name: str, *, operational: bool = True
) -> Callable[[Callable[Form, Summary]], Flow[Form, Summary]]:
    """Returns the decorator of a flow whose crash, which it cannot report itself, still reaches the administrators."""

    def report_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
        site = bare_site()
        if operational:
            with site.engine.begin() as connection:
                note_outcome(connection, site, f"{name} flow", "", say("service.crashed", cause=state.message))
        # Whoever interrupts a study in their own shell knows of it.
        elif flow_run.deployment_id:
            alert_crash(site, name, flow_run, state)
        deliver(site)

    def decorate(body: Callable[Form, Summary]) -> Flow[Form, Summary]:
        @wraps(body)
        def ending_in_state(*arguments: Form.args, **options: Form.kwargs) -> Any:
            try:
                # A task that inherited the run's tag would first ask the server for a slot under it.
                with TagsContext():
                    return body(*arguments, **options)
            except FlowFailed as failure:
                # The caller still gets the exception. Raised here, it would be pickled into a second, empty artifact.
                return Failed(message=failure.reason, data=failure)

        return flow(name=name, on_crashed=[report_crash])(ending_in_state)

    return decorate


def alert_crash(site: Site, name: str, flow_run: FlowRun, state: State[Any]) -> None:
    """Queues the email about a crashed run, at most once a day for each flow."""
    occasion = f"{name} flow crashed {flow_run.start_time or site.now:%F}"
    subject = say("service.needs_attention", unit="", step=f"{name} flow")
    with site.engine.begin() as connection:
        alert(connection, site, occasion, subject, say("service.crashed", cause=state.message))


def describe(cause: BaseException) -> str:
    """Returns the cause in words for a person."""
    if isinstance(cause, DBAPIError):
        return f"the database said: {cause.orig}"
    return cause.reason if isinstance(cause, TuyereError) else f"{type(cause).__name__}: {cause}"


def _pass_on_interruption(cause: BaseException | None) -> None:
    """A signal that arrives in mid-query comes out as a database error, and must still end the run."""
    while cause:
        if not isinstance(cause, Exception):
            raise cause
        cause = cause.__context__


def _refuse(summary: Summary, cause: TuyereError) -> None:
    summary.failures.append(cause.reason)
    summary.shell_advice.append(cause.shell)


@contextmanager
def running(name: str, as_of: datetime | None = None, *, operational: bool = True) -> Iterator[Run]:
    """Yields the run. However it ends, it leaves an artifact, and raises `FlowFailed` if anything failed."""
    summary, run = Summary(), None
    try:
        run = Run(bare_site(), operational, summary)
        run.site = open_site(as_of)
        yield run
        run.succeed(f"{name} flow", "", worked=False)
    except (InputError, NotEnoughData) as cause:
        _refuse(summary, cause)
    except Exception as cause:
        if run:
            run.fail(f"{name} flow", "", cause)
        else:
            summary.failures.append(describe(cause))
    if run:
        # A unit that waits for data is no failure, unless nothing at all could be done.
        (summary.verdicts if run.worked else summary.failures).extend(dict.fromkeys(run.skipped))
        if run.has_new_alert:
            with suppress(DBAPIError):
                run.send_email()
    if not summary.failures and not summary.verdicts:
        summary.verdicts.append(say("service.nothing_due"))
    with suppress(Exception):
        create_markdown_artifact(summary.markdown(run.site if run else None), key=name)
    if summary.failures:
        raise FlowFailed(summary)
