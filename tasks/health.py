"""The installation's state, as `tuyere status` shows it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from db import registry
from db.latest import latest_time
from db.operations import Outcome, outcomes
from db.outbox import undelivered
from db.registry import ModelRecord
from tasks.feeds import feed_fault
from tasks.outdated import outdated_imports
from tasks.site import Site
from tasks.timetable import NIGHT, is_due
from templates.sentences import say

OVERDUE_AFTER = timedelta(hours=3)
FAILED_MAIL_SHOWN_FOR = timedelta(days=7)
# Any other step, such as a check, is shown only while it fails.
ALWAYS_SHOWN = ("pull", "score", "retrain", "model pages", "shift report", "monthly report", NIGHT)


@dataclass(frozen=True)
class UnitHealth:
    name: str
    latest: datetime | None
    champion: ModelRecord | None


@dataclass(frozen=True)
class Health:
    units: list[UnitHealth]
    runs: list[Outcome]
    problems: list[str]


def check_health(site: Site) -> Health:
    """Returns each unit's data and champion, the last run of each step, and all that needs someone's attention."""
    plant, units, problems = site.plant, [], []
    with site.engine.connect() as connection:
        for unit in site.units():
            champion = registry.champion(connection, unit.name)
            units.append(UnitHealth(unit.name, latest_time(connection, unit, site.now), champion))
            if fault := feed_fault(connection, plant, unit, site.now):
                problems.append(f"{unit.name}: {fault.sentence}")
            problems += outdated_imports(connection, unit, only_misread=True)
            if champion is None:
                problems.append(f"{unit.name}: {say('service.no_model')}")
        # A unit, table or address that left the plant file cannot fail any longer. Feeds were judged above, as of now.
        runs = [
            run
            for run in outcomes(connection)
            if run.unit in ("", *plant.units)
            and (run.step != "pull" or plant.unit(run.unit).table)
            and (run.step in ALWAYS_SHOWN or (run.error and run.step != "feed"))
        ]
        addresses = {*plant.email.administrators, *(recipient.address for recipient in plant.email.recipients)}
        mail = undelivered(connection, site.now - FAILED_MAIL_SHOWN_FOR)
    problems += [f"{run.unit} {run.step}: {run.error}".strip() for run in runs if run.error]
    if any(run.step == NIGHT for run in runs) and is_due(site, "nightly", OVERDUE_AFTER):
        problems.append(say("service.night_overdue"))
    problems += [
        say("service.undelivered", mail=each) for each in mail if each.is_pending or each.recipient in addresses
    ]
    return Health(units, runs, problems)
