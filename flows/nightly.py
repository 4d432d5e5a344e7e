"""The nightly run, and the hourly look for anything that an outage left undone."""

from db.engine import exclusive
from flows.forms import AsOf, OnlyIfDue
from flows.modelling import pull_units, retrain_units, score_units
from flows.reporting import report
from flows.run import Run, operational_flow, running
from flows.summary import Summary
from tasks.timetable import is_due, note_night_done


@operational_flow("nightly")
def nightly(as_of: AsOf = None, only_if_due: OnlyIfDue = False) -> Summary:
    """Pull, score, retrain, and issue any report that is due. Searches anew weekly and on drift."""
    with running("nightly", as_of) as run:
        _night(run, only_if_due=only_if_due)
        report(run, "shift", only_if_due=only_if_due)
        report(run, "monthly", only_if_due=True)
    return run.summary


@operational_flow("catch-up")
def catch_up() -> Summary:
    """Do, once, whatever the database shows as overdue: the nightly run, reports and undelivered email."""
    with running("catch-up") as run:
        if not _night(run, only_if_due=True) and (is_due(run.site, "shift") or is_due(run.site, "monthly")):
            pull_units(run, None, deep=False)
            score_units(run, None)
        report(run, "shift", only_if_due=True)
        report(run, "monthly", only_if_due=True)
    return run.summary


def _night(run: Run, *, only_if_due: bool) -> bool:
    with exclusive(run.site.engine, "nightly"):
        if only_if_due and not is_due(run.site, "nightly"):
            return False
        pull_units(run, None, deep=True)
        # Scoring comes first, because the new model may not predict the rows that it trains on.
        score_units(run, None)
        run.skipped.clear()
        retrain_units(run, None, search=False)
        score_units(run, None)
        note_night_done(run.site)
    return True
