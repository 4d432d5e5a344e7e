"""The year's reports and email, counted in the folder and the inbox and not in the service's own records."""

from datetime import timedelta

import pandas as pd

from benchmarks.year.calendar import START
from benchmarks.year.rows import select
from benchmarks.year.works import ADMINISTRATOR, Inbox
from plant.shifts import last_month, shifts_ending
from tasks.site import Site

ALERTS = {"feed": [("BF1", "stale"), ("BOF1", "stale")], "link": [("BF1", "feed is dead")]}
"""For each outage that the administrators must hear of, the units and the words of their emails."""


def reports(site: Site, inbox: Inbox) -> pd.DataFrame:
    """Returns, for each kind of report, how many fell due and what became of them."""
    plant, schedules, due = site.plant, site.plant.schedules, []
    for shift in shifts_ending(plant, START, site.now):
        name = f"shift-{shift.start.astimezone(plant.zone):%Y-%m-%d-%H%M}"
        due_at = shift.end + timedelta(minutes=schedules.shift_report_delay_min)
        due.append(("shift", name, f"from {plant.local(shift.start)}:", due_at))
    month = last_month(plant, site.now)
    while month.end > START:
        name = f"monthly-{month.start.astimezone(plant.zone):%Y-%m}"
        due.append(("monthly", name, f"{month.name}:", month.end + timedelta(hours=schedules.monthly_report.hour)))
        month = last_month(plant, month.start)
    counts = []
    for kind, name, title, due_at in due:
        files = len(list(site.settings.reports_folder.glob(f"{name}*.pdf")))
        emails = sum(title in email.subject for email in inbox.emails)
        counts.append(
            {
                "kind": kind,
                "due": 1,
                "due in an outage": inbox.calendar.is_down("service", due_at),
                "not filed": not files,
                "filed twice": files > 1,
                "emailed": emails > 0,
                "emailed twice": emails > 1,
                "neither emailed nor named in an email": not emails
                and not any(name in email.text for email in inbox.emails),
            }
        )
    is_due = [due_at <= site.now for *_, due_at in due]
    return pd.DataFrame(counts)[is_due].groupby("kind", as_index=False).sum()


def warnings(site: Site, inbox: Inbox) -> pd.DataFrame:
    """Returns how many of the furnace's warnings were queued, and how many arrived."""
    query = "select subject, status from tuyere.report_deliveries where kind = 'warning' and created_at >= :start"
    queued = select(site, query)
    subjects = tuple(queued["subject"])
    arrived = pd.Series([email.identity for email in inbox.emails if email.subject.endswith(subjects)])
    counts = {"queued": len(queued), "arrived": arrived.nunique(), "arrived twice": arrived.duplicated().sum()}
    return pd.DataFrame([counts | {"given up": (queued["status"] == "failed").sum()}])


def alerts(site: Site, inbox: Inbox) -> pd.DataFrame:
    """Returns each alert that was owed with the emails that it got, and then any email that was not owed."""
    unexplained, rows = [email for email in inbox.emails if email.recipient == ADMINISTRATOR], []
    for part, owed in ALERTS.items():
        for start, end in (outage for outage in inbox.calendar.outages(part) if outage[0] < site.now):
            for unit, words in owed:
                during = (email for email in unexplained if start <= email.at <= end)
                told = [email for email in during if f"{unit} feed" in email.subject and words in email.text]
                unexplained = [email for email in unexplained if email not in told]
                rows.append((f"{start:%F %H:%M}", f"{unit}: {words}", 1, len(told)))
    # A warning that outlasts its four hours in the queue is given up. The administrators hear of that once a week.
    query = """select min(last_attempt_at) as at from tuyere.report_deliveries
               where status = 'failed' and kind = 'warning' group by date_trunc('week', last_attempt_at)"""
    for at in select(site, query)["at"]:
        told = [each for each in unexplained if "does not reach" in each.subject and abs(each.at - at).days < 3]
        unexplained = [email for email in unexplained if email not in told]
        rows.append((f"{at:%F %H:%M}", "a warning was given up", 1, len(told)))
    rows += [(f"{each.at:%F %H:%M}", f"{each.subject}: {each.text.splitlines()[0]:.120}", 0, 1) for each in unexplained]
    return pd.DataFrame(rows, columns=["when", "about", "owed", "arrived"])
