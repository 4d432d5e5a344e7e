"""Lists imports and takes them back, with the models, predictions and advice that rested on them."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.imports import Import, list_imports
from db.observations import lock_observations
from db.quarantine import lift_quarantines
from db.undo import Loss, delete_predictions, loss_between, snapshot, take_back
from plant.config import Unit
from plant.errors import InputError
from tasks.answers import Answer
from tasks.outdated import outdated_imports
from tasks.site import Site
from tasks.trials import store_trials
from tasks.units import kind_of
from templates.sentences import say

COLUMNS = ["unit", "number", "imported_at", "files", "added", "changed", "first_at", "last_at", "state"]
HEADERS = {
    "number": "No.",
    "imported_at": "Made",
    "files": "Files",
    "added": "Added",
    "changed": "Changed",
    "state": "State",
}


def imports_of(site: Site, only: str | None) -> Answer:
    """Returns every import of one unit or of all, and says which must be made again."""
    rows, notes = [], []
    with site.engine.connect() as connection:
        for unit in site.units(only):
            notes += outdated_imports(connection, unit)
            for record in list_imports(connection, unit, undone=True):
                state = "undone" if record.undone_at else "outdated" if record.outdated_by(unit) else "stored"
                rows.append({**vars(record), "unit": unit.name, "files": ", ".join(record.files), "state": state})
    table = pd.DataFrame(rows, columns=COLUMNS)
    for name in ("imported_at", "first_at", "last_at"):
        table[name] = pd.to_datetime(table[name], utc=True).dt.tz_convert(site.plant.zone)
    shown = {str(name): own[list(HEADERS)].rename(columns=HEADERS) for name, own in table.groupby("unit", sort=False)}
    return Answer(say("data.imports", count=len(table)), table, shown, notes)


def undo_import(site: Site, unit: Unit, number: int | None) -> list[str]:
    """Takes back an import, by default the unit's latest, and returns sentences on all that went with it."""
    with site.engine.begin() as connection:
        lock_observations(connection, unit)
        record = _chosen(list_imports(connection, unit, undone=True), unit, number)
        before = snapshot(connection, unit, record.first_at, record.last_at)
        take_back(connection, unit, record, site.now)
        loss = loss_between(before, snapshot(connection, unit, record.first_at, record.last_at))
        if record.first_at:
            kind_of(unit).derive(connection, record.first_at)
        lines = [say("data.undone", unit=unit.name, record=record, loss=loss, table=unit.table)]
        if loss:
            reason = say("data.withdrawn_by_undo", number=record.number)
            lines += forget(connection, site, unit, loss, reason, made_from=record.imported_at)
        store_trials(connection, site, kind_of(unit))
    return lines


def _chosen(records: list[Import], unit: Unit, number: int | None) -> Import:
    standing = [record for record in records if record.undone_at is None]
    found = [record for record in standing if number in (None, record.number)]
    if not found:
        undone = number in [record.number for record in records]
        numbers = [str(record.number) for record in reversed(standing)]
        raise InputError(say("data.no_import", unit=unit.name, number=number, undone=undone, numbers=numbers))
    return found[-1]


def forget(
    connection: Connection, site: Site, unit: Unit, loss: Loss, reason: str, made_from: datetime | None
) -> list[str]:
    """Withdraws what was made of lost values since `made_from`, or at any time, and returns sentences that say so."""
    former = registry.champion(connection, unit.name)
    withdrawn = registry.withdraw_models(
        connection, unit.name, made_from=made_from, trained_past=loss.first_at, reason=reason, now=site.now
    )
    deleted = delete_predictions(connection, unit, loss, withdrawn, made_from)
    lift_quarantines(connection, unit, loss.first_at, loss.last_at)
    champion = registry.champion(connection, unit.name)
    dethroned = former is not None and former.id in withdrawn
    return [
        say("data.models_withdrawn", unit=unit.name, models=withdrawn, dethroned=dethroned, champion=champion),
        say("data.predictions_deleted", count=deleted),
    ]
