"""What is overdue, by the plant file's times and what the database shows as done."""

from datetime import datetime, timedelta
from typing import Literal

from db.operations import outcomes, record_outcome, reported_periods
from plant.shifts import instant, last_month, last_shift
from tasks.site import Site

type Job = Literal["nightly", "shift", "monthly"]
NIGHT = "nightly run"


def is_due(site: Site, job: Job, grace: timedelta = timedelta()) -> bool:
    """Whether the job's latest time came at least `grace` ago, and it has not been done since."""
    plant, schedules, moment = site.plant, site.plant.schedules, site.as_of - grace
    with site.engine.connect() as connection:
        if job == "nightly":
            done = [outcome.finished_at for outcome in outcomes(connection) if outcome.step == NIGHT]
            return not done or done[0] < _last_night(site, moment)
        reported = reported_periods(connection, job)
    if job == "shift":
        end = last_shift(plant, moment).end
        due_at = end + timedelta(minutes=schedules.shift_report_delay_min)
    else:
        end = last_month(plant, moment).end
        due_at = instant(end.astimezone(plant.zone).date(), schedules.monthly_report, plant.zone)
    return end not in reported and moment >= due_at


def note_night_done(site: Site) -> None:
    """Also after a unit failed, which is reported and tried again the next night."""
    if site.is_present:
        with site.engine.begin() as connection:
            record_outcome(connection, NIGHT, "", None, site.now)


def _last_night(site: Site, moment: datetime) -> datetime:
    today = moment.astimezone(site.plant.zone).date()
    nights = (instant(today - timedelta(days=back), site.plant.schedules.nightly, site.plant.zone) for back in (0, 1))
    return max(night for night in nights if night <= moment)
