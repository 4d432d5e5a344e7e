"""The installation's state, as `tuyere status` shows it."""

from dataclasses import dataclass, field
from datetime import timedelta

from db import registry
from db.latest import latest_time
from db.operations import outcomes
from db.outbox import undelivered
from tasks.feeds import feed_fault
from tasks.site import Site
from tasks.timetable import NIGHT, is_due

OVERDUE_AFTER = timedelta(hours=3)
FAILED_MAIL_SHOWN_FOR = timedelta(days=7)


@dataclass
class Health:
    units: list[tuple[object, ...]] = field(default_factory=list)
    """Unit, latest data, champion, trained until, recipe."""
    runs: list[tuple[object, ...]] = field(default_factory=list)
    """Step, unit, when it last ran, outcome."""
    problems: list[str] = field(default_factory=list)


def check_health(site: Site) -> Health:
    health, plant = Health(), site.plant
    with site.engine.connect() as connection:
        for unit in site.units():
            latest = latest_time(connection, unit, site.now)
            if fault := feed_fault(connection, plant, unit, site.now):
                health.problems.append(f"{unit.name}: {fault.sentence}")
            row: tuple[object, ...] = (unit.name, latest and plant.local(latest))
            if champion := registry.champion(connection, unit.name):
                name = f"{champion.id} (pinned)" if champion.pinned else champion.id
                row += (name, plant.local(champion.trained_until), champion.recipe["summary"])
            else:
                health.problems.append(f"{unit.name}: There is no model. Run `tuyere run retrain`.")
            health.units.append(row)
        # A unit or table that left the plant file cannot fail any longer.
        steps = [
            outcome
            for outcome in outcomes(connection)
            if outcome.unit in ("", *plant.units) and (outcome.step != "pull" or plant.unit(outcome.unit).table)
        ]
        mail = undelivered(connection, site.now - FAILED_MAIL_SHOWN_FOR)
    for outcome in steps:
        if outcome.step != "feed" and (outcome.error or not outcome.step.endswith((" flow", " checks"))):
            health.runs.append(
                (outcome.step, outcome.unit, plant.local(outcome.finished_at), "failed" if outcome.error else "ok")
            )
            if outcome.error:
                health.problems.append(f"{outcome.unit} {outcome.step}: {outcome.error}".strip())
    if any(outcome.step == NIGHT for outcome in steps) and is_due(site, "nightly", OVERDUE_AFTER):
        health.problems.append("The nightly run is overdue. Is `tuyere serve` running?")
    health.problems += [
        f"Undelivered to {recipient}: {subject} ({cause or 'not tried yet'})" for recipient, subject, cause in mail
    ]
    return health
