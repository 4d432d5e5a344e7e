"""Notices that the hourly or the nightly run has stopped coming, which no run can report itself."""

from datetime import datetime, timedelta

from db.operations import last_finished
from tasks.mail import deliver, note_outcome
from tasks.site import Site
from tasks.timetable import NIGHT
from templates.sentences import say

# For each job, the step that shows it to have ended, and how long it may go without. A day has one night.
WATCHED = {"hourly": ("score flow", timedelta(hours=3)), "nightly": (NIGHT, timedelta(hours=36))}


def report_stall(site: Site, serving_since: datetime) -> bool:
    """Tells the administrators if no hourly or nightly run has ended for too long, and returns whether it did."""
    for job, (step, patience) in WATCHED.items():
        with site.engine.begin() as connection:
            latest = max(serving_since, last_finished(connection, step) or serving_since)
            if site.now - latest < patience:
                continue
            # The job's next run records the same step, and so clears the alert.
            note_outcome(connection, site, step, "", say("service.stalled", job=job, since=site.plant.local(latest)))
        deliver(site)
        return True
    return False
