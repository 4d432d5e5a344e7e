"""The nightly run, and the hourly look for anything that an outage left undone."""

from db.engine import exclusive
from flows.forms import AsOf, OnlyIfDue
from flows.modelling import pull_units, retrain_units, score_units
from flows.reporting import report, report_if_due
from flows.run import Run, running, watched_flow
from flows.summary import Summary
from tasks.filing import next_revision
from tasks.timetable import is_due, named_month, named_shift, note_night_done
from templates.sentences import say


@watched_flow("nightly")
def nightly(as_of: AsOf = None, only_if_due: OnlyIfDue = False) -> Summary:
    """The night's work: pull, score, retrain and report. Started by hand, it files the reports but emails none."""
    with running("nightly", as_of) as run:
        _night(run, only_if_due=only_if_due)
        if only_if_due:
            report_if_due(run, "shift")
            report_if_due(run, "monthly")
        else:
            report(run, "shift", named_shift(run.site, None, None))
            if next_revision(run.site, "monthly", month := named_month(run.site, None)) == 1:
                report(run, "monthly", month)
        run.send_email()
    return run.summary


@watched_flow("catch-up")
def catch_up() -> Summary:
    """Do, once, whatever an outage left undone: the nightly run, scheduled reports and undelivered email."""
    with running("catch-up") as run:
        if not _night(run, only_if_due=True) and (is_due(run.site, "shift") or is_due(run.site, "monthly")):
            pull_units(run, None, deep=False)
            score_units(run, None)
        report_if_due(run, "shift")
        report_if_due(run, "monthly")
        run.send_email()
    return run.summary


def _night(run: Run, *, only_if_due: bool) -> bool:
    # Scheduled runs do not queue up behind a long night, where they would fill the runner's slots.
    with exclusive(run.site.engine, "nightly", wait=not only_if_due) as is_ours:
        if not is_ours:
            run.summary.verdicts.append(say("service.night_under_way"))
        if not is_ours or (only_if_due and not is_due(run.site, "nightly")):
            return False
        pull_units(run, None, deep=True)
        # Scoring comes first, because the new model may not predict the rows that it trains on.
        score_units(run, None)
        # A warning must not wait for the retrain.
        run.send_email()
        run.skipped.clear()
        run.summary.shell_advice.clear()
        retrain_units(run, None, search=False)
        score_units(run, None)
        note_night_done(run.site)
    return True
