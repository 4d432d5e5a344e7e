"""Notices that the hourly run has stopped coming, which no run can report itself."""

from datetime import datetime, timedelta

from db.operations import outcomes
from tasks.mail import deliver, note_outcome
from tasks.site import Site

STALLED_AFTER = timedelta(hours=3)
# Every hourly run records this step, however it ends, and so clears the alert.
HOURLY_STEP = "score flow"


def report_stall(site: Site, serving_since: datetime) -> bool:
    """Tells the administrators, and says so, if no hourly run has ended for too long."""
    with site.engine.begin() as connection:
        ends = [outcome.finished_at for outcome in outcomes(connection) if outcome.step == HOURLY_STEP]
        latest = max([serving_since, *ends])
        if site.now - latest < STALLED_AFTER:
            return False
        error = f"No hourly run has finished since {site.plant.local(latest)}. See the output of `tuyere serve`."
        note_outcome(connection, site, HOURLY_STEP, "", error)
    deliver(site)
    return True
