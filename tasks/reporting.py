"""Issues reports: renders a period, files the PDF and, on schedule or when asked, queues its email."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from pathlib import Path

from db import outbox
from db.engine import exclusive
from db.latest import latest_time
from db.operations import record_report, reported_periods
from db.outbox import Message
from plant.config import Unit
from plant.errors import InputError
from plant.shifts import Period, last_month, shifts_ending
from reports.document import Report
from reports.occasion import Occasion
from tasks.filing import extract_path, file_pdf, next_revision, report_path
from tasks.site import Site, log
from tasks.timetable import FINISHED_BY, ReportKind, as_reported
from tasks.units import kind_of
from templates.sentences import say
lazy from reports.monthly import monthly_report
lazy from reports.shift import shift_report
lazy from tasks.comparisons import month_studies
lazy from tasks.windows import follow_limits

# Of a longer outage, only this much is reported shift by shift.
LONGEST_CATCH_UP = timedelta(days=14)


class Sending(Enum):
    """Whether a report goes to the plant file's recipients."""

    NO = auto()
    SCHEDULED = auto()
    """If the period has gone to them before, no report is made at all."""
    ONCE = auto()
    AGAIN = auto()


@dataclass(frozen=True)
class Filed:
    period: Period
    revision: int
    path: Path
    report: Report


@dataclass
class Issued:
    title: str
    filed: Filed
    notes: list[str] = field(default_factory=list)
    shell_advice: list[str] = field(default_factory=list)


def issue_report(
    site: Site, kind: ReportKind, period: Period, sending: Sending = Sending.NO, address: str | None = None
) -> Issued | None:
    """Returns the filed report, or None if a schedule asks for one that has gone out. `address` gets a copy.

    When a report goes to its recipients, the periods that an outage missed are filed too, and named in its email.
    """
    with exclusive(site.engine, f"{kind} report"):
        with site.engine.connect() as connection:
            reported = reported_periods(connection, kind)
        is_new = period.end not in reported
        if sending is Sending.SCHEDULED and not is_new:
            return None
        sends = sending is Sending.AGAIN or (is_new and sending is not Sending.NO)
        earlier = _missed(site, kind, period, reported) if sends and is_new else []
        missed = [_file(as_reported(site, kind, each), kind, each) for each in earlier]
        filed = _file(site, kind, period)
        audiences = _audiences(site, kind) if sends else defaultdict(set)
        has_recipients = bool(audiences)
        if address:
            audiences[tuple(site.plant.units)].add(address)
        messages = [(_message(site, kind, filed, units, missed), to) for units, to in audiences.items()]
        with site.engine.begin() as connection:
            for done in [*missed, filed] if sends else []:
                record_report(connection, kind, done.period.end, str(done.path), done.report.headline, site.now)
            for message, recipients in messages:
                outbox.queue(connection, message, recipients)
    issued = Issued(_title(site, kind, filed), filed)
    _point_to_data(site, kind, issued)
    if missed:
        issued.notes.append(f"{say('service.missed', count=len(missed))} {', '.join(old.path.name for old in missed)}")
    if sends and not has_recipients:
        issued.notes.append(say("service.no_recipients", kind=kind))
    elif not sends and not address:
        issued.notes.append(say("service.only_filed" if sending is Sending.NO else "service.sent_before"))
        issued.shell_advice.append(f"To email it, add {'--send' if is_new else '--resend'} or --send-to ADDRESS.")
    return issued


def check_period(site: Site, period: Period, *, to_send: bool) -> None:
    """Refuses a past period from before the plant's data, and one without data that is to be emailed."""
    if site.is_present:
        return
    if _latest(site, site.as_of) is None:
        raise InputError(say("service.before_data", moment=site.plant.local(site.as_of)))
    if to_send and not _has_data(site, period):
        raise InputError(f"{_no_data(site)} Nothing is emailed.")


def render(kind: ReportKind, occasion: Occasion, units: Sequence[Unit]) -> Report:
    """Returns the report of these units. It only reads the database."""
    if kind == "shift":
        return shift_report(occasion, [kind_of(unit).shift_pages(occasion) for unit in units])
    months = [kind_of(unit).month_pages(occasion) for unit in units]
    for unit, month in zip(units, months, strict=True):
        month.studies = month_studies(occasion, kind_of(unit))
    return monthly_report(occasion, months)


def _render(site: Site, kind: ReportKind, period: Period, revision: int, units: Sequence[Unit]) -> Report:
    log.info("rendering the %s report from %s", kind, site.plant.local(period.start))
    with site.engine.begin() as connection:
        for unit in units if kind == "shift" else ():
            follow_limits(connection, site, kind_of(unit), period.start)
    # One snapshot, so that a retrain or pull under way cannot make two pages disagree.
    with site.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        return render(kind, Occasion(connection, site.plant, period, site.as_of, revision), units)


def _file(site: Site, kind: ReportKind, period: Period) -> Filed:
    revision = next_revision(site, kind, period)
    report, path = _render(site, kind, period, revision, site.units()), report_path(site, kind, period, revision)
    file_pdf(path, report.pdf)
    return Filed(period, revision, path, report)


def _title(site: Site, kind: ReportKind, filed: Filed) -> str:
    return say("service.title", kind=kind, period=filed.period, plant=site.plant, revision=filed.revision)


def _missed(site: Site, kind: ReportKind, period: Period, reported: dict[datetime, datetime]) -> list[Period]:
    """Unreported periods since the last report that was issued in its own time, not long afterwards."""
    timely = [end for end, issued_at in reported.items() if issued_at - end < timedelta(hours=period.hours + 8)]
    if not timely or not site.is_present:
        return []
    if kind == "shift":
        earlier = shifts_ending(site.plant, max(*timely, period.start - LONGEST_CATCH_UP), period.start)
    else:
        earlier = []
        while (period := last_month(site.plant, period.start)).end > max(timely):
            earlier.insert(0, period)
    return [period for period in earlier if period.end not in reported]


def _audiences(site: Site, kind: ReportKind) -> defaultdict[tuple[str, ...], set[str]]:
    """The recipients, by the units that they asked for."""
    plant, audiences = site.plant, defaultdict[tuple[str, ...], set[str]](set)
    for recipient in plant.email.recipients:
        if names := tuple(name for name in plant.units if recipient.address in plant.email.addresses(kind, name)):
            audiences[names].add(recipient.address)
    return audiences


def _message(site: Site, kind: ReportKind, filed: Filed, names: tuple[str, ...], missed: list[Filed]) -> Message:
    report, is_whole, title = filed.report, len(names) == len(site.plant.units), _title(site, kind, filed)
    if not is_whole:
        report = _render(site, kind, filed.period, filed.revision, [site.plant.unit(name) for name in names])
        file_pdf(extract_path(filed.path, names), report.pdf)
    body = [f"{title}.", report.verdict]
    if kind == "monthly" and report.actions:
        body.append("\n- ".join([say("service.actions"), *report.actions]))
    if missed:
        lines = (f"{old.path.name}: {old.report.headline}" if is_whole else old.path.name for old in missed)
        body.append("\n".join([say("service.missed", count=len(missed)), *lines]))
    key = f"{kind} {filed.period.end.isoformat()} {', '.join(names)} at {site.now.isoformat()}"
    subject, text = f"{title}: {report.headline}", "\n\n".join(body) + "\n"
    return Message(key, kind, site.now, subject, text, filed.path.name, report.pdf)


def _latest(site: Site, until: datetime) -> datetime | None:
    with site.engine.connect() as connection:
        return max(filter(None, (latest_time(connection, unit, until) for unit in site.units())), default=None)


def _has_data(site: Site, period: Period) -> bool:
    return (_latest(site, period.end) or period.start) > period.start


def _no_data(site: Site) -> str:
    newest = _latest(site, site.now)
    return say("service.no_data", latest=newest and site.plant.local(newest))


def _point_to_data(site: Site, kind: ReportKind, issued: Issued) -> None:
    """For a period with no data at all, adds the command that reports the last one that has some."""
    if _has_data(site, issued.filed.period) or (newest := _latest(site, site.now)) is None:
        return
    full = FINISHED_BY[kind](site.plant, newest)
    # Data that began within its last period fills none.
    ends = (FINISHED_BY[kind](site.plant, newest + timedelta(hours=hours)).end for hours in range(1, 32 * 24))
    end = full.end if _has_data(site, full) else next(end for end in ends if end > full.end)
    issued.notes.append(_no_data(site))
    if end <= site.now:
        issued.shell_advice.append(f"To report on it: tuyere run {kind}-report --as-of '{site.plant.local(end)}'")
