"""Takes stored values back, those of an import or of a table read under wrong settings, and what rested on them."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, select

from db.imports import Import, Settings, SettingsChange, list_imports, mark_undone
from db.latest import END_OF_TIME
from db.stores import START_OF_TIME, Snapshot, store_of
from db.tables import among, champions, data_quality, models
from db.versions import SAME_WITHIN
from plant.config import Unit
from plant.records import Batch


@dataclass(frozen=True)
class Loss:
    """The stored values that were removed or replaced."""

    removed: int
    altered: int
    """Rows that remain, with other values or fewer."""
    first_at: datetime
    last_at: datetime
    share: float
    """Of its values, for the signal that lost most."""
    vanished: list[str | datetime]
    """The heats or hours of which nothing is left."""


def snapshot(
    connection: Connection, unit: Unit, since: datetime | None = None, until: datetime | None = None
) -> Snapshot:
    """Returns the unit's current values, of at least the period between these times."""
    return store_of(unit).snapshot(connection, unit, since or START_OF_TIME, until or END_OF_TIME)


def loss_between(before: Snapshot, after: Snapshot) -> Loss | None:
    """Returns what `before` held and `after` does not, or None if values were only added."""
    later = after.values.reindex(index=before.values.index, columns=before.values.columns)
    lost, share = np.zeros(len(later), bool), 0.0
    for name, old in before.values.items():
        new = later[name].astype(old.dtype) if later[name].notna().any() else None
        same = False if new is None else np.isclose(old, new, SAME_WITHIN, 0) if old.dtype == float else old == new
        differs = (old.notna() & ~np.asarray(same)).to_numpy()
        lost, share = lost | differs, max(share, differs.sum() / max(old.count(), 1))
    if not lost.any():
        return None
    removed = int((~before.values.index.isin(after.values.index)).sum())
    vanished = before.predicted_as.difference(after.predicted_as).tolist()
    return Loss(removed, int(lost.sum()) - removed, before.times[lost].min(), before.times[lost].max(), share, vanished)


def take_back(connection: Connection, unit: Unit, record: Import, now: datetime) -> None:
    """Leaves the observations as they would be had the import never run. Needs the unit's lock."""
    others = [other for other in list_imports(connection, unit) if other.number != record.number]
    since = store_of(unit).take_back(connection, unit, record, others)
    connection.execute(data_quality.delete().filter_by(unit=unit.name, import_number=record.number))
    mark_undone(connection, unit, record, since, now)


def clear_misread(connection: Connection, unit: Unit, batch: Batch, change: SettingsChange, former: Settings) -> None:
    """Erases what earlier pulls stored of the rows that a whole pull has read again, as far as the edit bears on it.

    The plant never changed these values, so the new ones must count as known from the start, and not as corrections.
    The batch has its `with_present_keys`. Needs the unit's lock.
    """
    given = batch.rows.columns[batch.rows.notna().any()]
    # A column that was set aside may yet be mended, so its stored values stay.
    set_aside = {remark.signal for remark in batch.remarks if remark.column_set_aside}
    misread = {*(given if change.keys else []), *change.signals} - set_aside
    store_of(unit).clear(connection, unit, batch, misread, former)


def delete_predictions(
    connection: Connection, unit: Unit, loss: Loss, withdrawn: list[int], made_from: datetime | None
) -> int:
    """Deletes the predictions and warnings that rested on the loss, with their advice, and returns how many.

    These are all for a heat or an hour that is gone, and the replays that used a withdrawn model or a lost value. Any
    other live row stays, as the record of what the plant was told.
    """
    # An older model may have made its replays before the loss came in, and only the champion would make them again.
    newer = select(models.c.id).where(models.c.created_at >= (made_from or START_OF_TIME))
    saw_loss, deleted = newer.union(select(champions.c.model_id)), 0
    for target in store_of(unit).PREDICTIONS:
        row = target.table.c
        tainted = among(row.model_id, withdrawn) | (row[target.time] >= loss.first_at) & row.model_id.in_(saw_loss)
        chosen = among(row[target.key[0]], loss.vanished) | (row.origin == "replay") & tainted
        deleted += connection.execute(target.table.delete().filter_by(unit=unit.name).where(chosen)).rowcount
    return deleted
