"""The flows that issue reports."""

from datetime import date
from functools import partial
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from flows.forms import AsOf, OnlyIfDue, choice
from flows.modelling import pull_units, score_units
from flows.run import Run, running, watched_flow
from flows.summary import Summary
from plant.entries import Address
from plant.errors import InputError
from plant.shifts import Period
from tasks import model_pages, reporting
from tasks.reporting import Sending, check_period
from tasks.steps import step
from tasks.timetable import FINISHED_BY, ReportKind, as_reported, is_due, named_month, named_shift

prepare_model_pages = step(model_pages.prepare_model_pages, "model pages {unit.name}")
issue_report = step(reporting.issue_report, "{kind} report")

Send = Annotated[bool, Field(description="Email it to the plant file's recipients, unless they have had this period.")]
Resend = Annotated[bool, Field(description="Email it to the recipients even if they have had this period.")]
SendTo = Annotated[str | None, Field(description="Email it to this one address.")]


@watched_flow("shift-report")
def shift_report(
    day: Annotated[date | None, Field(description="The day on which the shift began. Empty means the latest.")] = None,
    shift: Annotated[str | None, choice("shifts", "Empty means the last finished shift.")] = None,
    send_to: SendTo = None,
    send: Send = False,
    resend: Resend = False,
    as_of: AsOf = None,
    only_if_due: OnlyIfDue = False,
) -> Summary:
    """File the PDF of a shift. The schedule emails it; a report made by hand is emailed only if you ask."""
    with running("shift-report", as_of) as run:
        period = named_shift(run.site, day, shift)
        run.site = as_reported(run.site, "shift", period)
        # The last heats and lab results of a shift can come after the hourly pull.
        for unit in run.site.units():
            if unit.table and run.site.is_present:
                pull_units(run, unit.name, deep=False)
                score_units(run, unit.name)
        _report_as_asked(run, "shift", period, send_to, send=send, resend=resend, only_if_due=only_if_due)
        run.send_email()
    return run.summary


@watched_flow("monthly-report")
def monthly_report(
    month: Annotated[str | None, choice("months", "Empty means the last finished month.")] = None,
    send_to: SendTo = None,
    send: Send = False,
    resend: Resend = False,
    as_of: AsOf = None,
    only_if_due: OnlyIfDue = False,
) -> Summary:
    """File the PDF of a month. The schedule emails it; a report made by hand is emailed only if you ask."""
    with running("monthly-report", as_of) as run:
        period = named_month(run.site, month)
        run.site = as_reported(run.site, "monthly", period)
        _report_as_asked(run, "monthly", period, send_to, send=send, resend=resend, only_if_due=only_if_due)
        run.send_email()
    return run.summary


def _report_as_asked(
    run: Run, kind: ReportKind, period: Period, send_to: str | None, *, send: bool, resend: bool, only_if_due: bool
) -> None:
    if only_if_due and run.site.is_present:
        report_if_due(run, kind)
        return
    try:
        address = TypeAdapter(Address).validate_python(send_to.strip()) if send_to else None
    except ValidationError:
        raise InputError(f"{send_to!r} is not an email address. Give one, such as name@example.com.") from None
    report(run, kind, period, Sending.AGAIN if resend else Sending.ONCE if send else Sending.NO, address)


def report_if_due(run: Run, kind: ReportKind) -> None:
    """Issues the scheduled report, if its time has come and its recipients have not had it."""
    if run.site.is_present and is_due(run.site, kind):
        report(run, kind, FINISHED_BY[kind](run.site.plant, run.site.now), Sending.SCHEDULED)


def report(
    run: Run, kind: ReportKind, period: Period, sending: Sending = Sending.NO, address: str | None = None
) -> None:
    """Files one period's report, and queues its email if that is asked for."""
    site, summary = run.site, run.summary
    check_period(site, period, to_send=sending is not Sending.NO or address is not None)
    if kind == "monthly":
        for unit in site.units():
            run.attempt("model pages", unit.name, partial(prepare_model_pages, site, unit))
    if issued := run.attempt(f"{kind} report", "", partial(issue_report, site, kind, period, sending, address)):
        summary.verdicts += f"{issued.title}: {issued.filed.report.headline}.\n\n{issued.filed.report.verdict}".split(
            "\n\n"
        )
        summary.reports.append(issued.filed.path)
        summary.notes += issued.notes
        summary.shell_advice += issued.shell_advice
