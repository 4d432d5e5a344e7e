"""Issues reports: renders a period, files the PDF, and queues its email once."""

import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from db import outbox
from db.engine import exclusive
from db.latest import latest_time
from db.operations import record_report, reported_periods
from db.outbox import Message
from plant.config import Unit
from plant.shifts import Period, last_month, last_shift, shifts_ending
from reports.document import Report
from reports.occasion import Occasion
from tasks.site import Site, log
from tasks.units import kind_of

type Kind = Literal["shift", "monthly"]

# Of a longer outage, only this much is reported shift by shift.
LONGEST_CATCH_UP = timedelta(days=14)
FINISHED_BY = {"shift": last_shift, "monthly": last_month}


def issue_report(site: Site, kind: Kind, *, resend: bool = False) -> tuple[Path, list[str]]:
    """The last finished period's PDF, and notes. Periods missed in an outage are filed too, and named in its email."""
    period = _last_period(site, kind)
    with exclusive(site.engine, f"{kind} report"):
        with site.engine.connect() as connection:
            reported = reported_periods(connection, kind)
        missed = {earlier: _file(site, kind, earlier) for earlier in _missed(site, kind, period, reported)}
        path, report = _file(site, kind, period)
        sends = resend or period.end not in reported or bool(missed)
        messages = (
            _messages(site, kind, period, path, report, missed, resend or period.end in reported) if sends else []
        )
        with site.engine.begin() as connection:
            for done, (done_path, done_report) in {**missed, period: (path, report)}.items():
                record_report(connection, kind, done.end, str(done_path), done_report.headline, site.now)
            for message, recipients in messages:
                outbox.queue(connection, message, recipients)
    notes = [report.verdict, *_where_the_data_is(site, kind, period)]
    if missed:
        notes.append(f"Also filed {len(missed)} earlier reports that were missed.")
    if not sends:
        notes.append("This period was reported before, so nothing is emailed. To send it again, add --resend.")
    elif not messages:
        notes.append(f"The plant file lists no recipient of {kind} reports, so nothing is emailed.")
    return path, notes


def _last_period(site: Site, kind: Kind) -> Period:
    return FINISHED_BY[kind](site.plant, site.as_of)


def _where_the_data_is(site: Site, kind: Kind, period: Period) -> list[str]:
    """For a period with no data at all, the command that reports the last one that has some."""
    with site.engine.connect() as connection:

        def latest(until: datetime) -> datetime | None:
            return max(filter(None, (latest_time(connection, unit, until) for unit in site.units())), default=None)

        def has_data(span: Period) -> bool:
            return (latest(span.end) or span.start) > span.start

        if has_data(period) or (newest := latest(site.now)) is None:
            return []
        full = FINISHED_BY[kind](site.plant, newest)
        # Data that began within its last period fills none.
        ends = (FINISHED_BY[kind](site.plant, newest + timedelta(hours=hours)).end for hours in range(1, 32 * 24))
        end = full.end if has_data(full) else next(end for end in ends if end > full.end)
    note = f"This period has no data. The latest is from {site.plant.local(newest)}."
    if end <= site.now:
        note += f" To report on it: tuyere run {kind}-report --as-of '{end.astimezone(site.plant.zone):%Y-%m-%d %H:%M}'"
    return [note]


def _missed(site: Site, kind: Kind, period: Period, reported: dict[datetime, datetime]) -> list[Period]:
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


def _render(site: Site, kind: Kind, period: Period, units: Sequence[Unit]) -> Report:
    log.info("rendering the %s report from %s", kind, site.plant.local(period.start))
    # One snapshot, so that a retrain or pull under way cannot make two pages disagree.
    with site.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        as_of = (
            site.as_of
            if period == _last_period(site, kind)
            else period.end + timedelta(minutes=site.plant.schedules.shift_report_delay_min)
        )
        return render(kind, Occasion(connection, site.plant, period, min(as_of, site.as_of)), units)


def render(kind: Kind, occasion: Occasion, units: Sequence[Unit]) -> Report:
    """Returns the report of these units. It only reads the database."""
    from reports.monthly import monthly_report
    from reports.shift import shift_report

    if kind == "shift":
        return shift_report(occasion, [kind_of(unit).shift_pages(occasion) for unit in units])
    return monthly_report(occasion, [kind_of(unit).month_pages(occasion) for unit in units])


def _file(site: Site, kind: Kind, period: Period) -> tuple[Path, Report]:
    report = _render(site, kind, period, site.units())
    stamp = period.start.astimezone(site.plant.zone).strftime("%Y-%m-%d-%H%M" if kind == "shift" else "%Y-%m")
    path = site.settings.reports_folder / f"{kind}-{stamp}.pdf"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as handle:
        handle.write(report.pdf)
        os.fsync(handle.fileno())
    return draft.replace(path), report


def _messages(
    site: Site,
    kind: Kind,
    period: Period,
    path: Path,
    whole: Report,
    missed: dict[Period, tuple[Path, Report]],
    again: bool,
) -> list[tuple[Message, list[str]]]:
    """One for each set of units that someone asked for."""
    plant = site.plant
    audiences: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for address in sorted({recipient.address for recipient in plant.email.recipients}):
        if names := tuple(name for name in plant.units if address in plant.email.addresses(kind, name)):
            audiences[names].append(address)
    title = f"Shift {period.name} from {plant.local(period.start)}" if kind == "shift" else period.name
    messages = []
    for names, addresses in audiences.items():
        is_whole = len(names) == len(plant.units)
        report = whole if is_whole else _render(site, kind, period, [plant.unit(name) for name in names])
        body = [f"{title}.", report.verdict]
        if missed:
            body.append(f"The service missed {len(missed)} earlier reports. They are now in {path.parent}:")
            body.append(
                "\n".join(f"{file.name}: {old.headline}" if is_whole else file.name for file, old in missed.values())
            )
        key = f"{kind} {period.end.isoformat()} {', '.join(names)}" + (
            f" again {site.now.isoformat()}" if again else ""
        )
        message = Message(
            key, kind, site.now, f"{title}: {report.headline}", "\n\n".join(body) + "\n", path.name, report.pdf
        )
        messages.append((message, addresses))
    return messages
