"""The flows that issue reports."""

from functools import partial

from flows.forms import AsOf, OnlyIfDue, Resend
from flows.modelling import pull_units, score_units
from flows.run import Run, operational_flow, running
from flows.summary import Summary
from tasks import steps
from tasks.reporting import Kind
from tasks.timetable import is_due


@operational_flow("shift-report")
def shift_report(as_of: AsOf = None, resend: Resend = False, only_if_due: OnlyIfDue = False) -> Summary:
    """Render and email the report of the last finished shift."""
    with running("shift-report", as_of) as run:
        # The last heats and lab results of a shift can come after the hourly pull.
        for unit in run.site.units():
            if unit.table and run.site.is_present:
                pull_units(run, unit.name, deep=False)
                score_units(run, unit.name)
        report(run, "shift", resend=resend, only_if_due=only_if_due)
    return run.summary


@operational_flow("monthly-report")
def monthly_report(as_of: AsOf = None, resend: Resend = False, only_if_due: OnlyIfDue = False) -> Summary:
    """Render and email the report of the last finished month."""
    with running("monthly-report", as_of) as run:
        report(run, "monthly", resend=resend, only_if_due=only_if_due)
    return run.summary


def report(run: Run, kind: Kind, *, resend: bool = False, only_if_due: bool) -> None:
    if only_if_due and not is_due(run.site, kind):
        return
    if kind == "monthly":
        for unit in run.site.units():
            run.attempt("model pages", unit.name, partial(steps.prepare_model_pages, run.site, unit))
    if issued := run.attempt(f"{kind} report", "", partial(steps.issue_report, run.site, kind, resend=resend)):
        path, notes = issued
        run.summary.paths.append(path)
        run.summary.notes += notes
