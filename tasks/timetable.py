"""When each job is due, by the plant file's times and what the database shows as done; and periods by name."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Literal

from db.operations import outcomes, record_outcome, reported_periods
from plant.config import Plant
from plant.errors import InputError
from plant.shifts import Period, instant, last_month, last_shift, shifts_ending
from tasks.site import Site

type ReportKind = Literal["shift", "monthly"]
type Job = Literal["nightly", "shift", "monthly"]

NIGHT = "nightly run"
FINISHED_BY = {"shift": last_shift, "monthly": last_month}
DAY = timedelta(days=1)


def times_of_day(plant: Plant, job: Job) -> list[time]:
    """Returns the plant times at which the job is due: every day, or for the monthly report on the first."""
    if job == "shift":
        delay = timedelta(minutes=plant.schedules.shift_report_delay_min)
        return [(datetime.combine(date.min, start) + delay).time() for start in plant.shifts.values()]
    return [plant.schedules.nightly if job == "nightly" else plant.schedules.monthly_report]


def _due_around(plant: Plant, job: Job, moment: datetime) -> list[datetime]:
    today = moment.astimezone(plant.zone).date()
    first = today.replace(day=1)
    days = [(first - DAY).replace(day=1), first] if job == "monthly" else [today - DAY, today, today + DAY]
    return [instant(day, at, plant.zone) for day in days for at in times_of_day(plant, job)]


def time_of_writing(plant: Plant, kind: ReportKind, period: Period) -> datetime:
    """Returns when the period's report is due."""
    return min(due for due in _due_around(plant, kind, period.end) if due >= period.end)


def is_due(site: Site, job: Job, grace: timedelta = timedelta()) -> bool:
    """Returns whether the job's latest time came at least `grace` ago, and it has not been done since."""
    plant, moment = site.plant, site.as_of - grace
    with site.engine.connect() as connection:
        if job == "nightly":
            latest = max(due for due in _due_around(plant, job, moment) if due <= moment)
            return not any(
                run.step == NIGHT and not run.error and run.finished_at >= latest for run in outcomes(connection)
            )
        period = FINISHED_BY[job](plant, moment)
        return period.end not in reported_periods(connection, job) and time_of_writing(plant, job, period) <= moment


def note_night_done(site: Site) -> None:
    """Records the nightly run, also after a unit failed, which is reported and tried again the next night."""
    if site.is_present:
        with site.engine.begin() as connection:
            record_outcome(connection, NIGHT, "", None, site.now)


def named_shift(site: Site, day: date | None, name: str | None) -> Period:
    """Returns the shift that began on this day. Without a day, it is the last finished one of any name given."""
    plant = site.plant
    names = [each for each in plant.shifts if not name or each.casefold() == name.strip().casefold()]
    if not names or (day and len(names) > 1):
        raise InputError(f"Name one of the plant's shifts: {', '.join(plant.shifts)}.")
    if day is None:
        return [shift for shift in shifts_ending(plant, site.as_of - 3 * DAY, site.as_of) if shift.name in names][-1]
    _check_year(site, day)
    start = instant(day, plant.shifts[names[0]], plant.zone)
    return shifts_ending(plant, start, start + 2 * DAY)[0]


def named_month(site: Site, month: str | None) -> Period:
    """Returns the month that is written as 2025-11, or else the last finished one."""
    if not month:
        return last_month(site.plant, site.as_of)
    try:
        first = datetime.strptime(month.strip(), "%Y-%m").date()
    except ValueError:
        raise InputError(f"{month!r} is not a month. Write it as 2025-11.") from None
    _check_year(site, first)
    return last_month(site.plant, instant(first + 32 * DAY, time(12), site.plant.zone))


def _check_year(site: Site, day: date) -> None:
    if not 1970 <= day.year <= site.now.year + 1:
        raise InputError(f"There is no data from the year {day.year}. Check the year.")


def as_reported(site: Site, kind: ReportKind, period: Period) -> Site:
    """Returns the site as of which to write the period's report: for an earlier period, the time when it was due."""
    if period.end > site.as_of:
        raise InputError(f"That period ends at {site.plant.local(period.end)}, so it has no report yet.")
    if not site.is_present or period == FINISHED_BY[kind](site.plant, site.now):
        return site
    return replace(site, as_of=min(time_of_writing(site.plant, kind, period), site.now))
