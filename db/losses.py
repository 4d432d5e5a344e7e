"""What an undo or a new reading of a table took away, and the predictions and advice that rested on it."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, text

from db.latest import END_OF_TIME
from db.stores import START_OF_TIME, Snapshot, store_of
from db.versions import SAME_WITHIN
from plant.config import Unit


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


def delete_predictions(
    connection: Connection, unit: Unit, loss: Loss, withdrawn: list[int], made_from: datetime | None
) -> int:
    """Deletes the predictions, warnings and advice that rested on the loss, and returns how many rows that was.

    These are all for a heat or an hour that is gone, and the replays that used a withdrawn model or a lost value. Any
    other live row stays, as the record of what the plant was told.
    """
    key, late = store_of(unit).PREDICTED_BY, store_of(unit).PREDICTED_FROM
    # An older model may have made its replays before the loss came in, and only the champion would make them again.
    saw_loss = """model_id in (select id from models where unit = :unit and created_at >= :made_from
                               union select model_id from champions where unit = :unit)"""
    tables = text(
        """select table_name from information_schema.columns
           where table_schema = current_schema() and column_name in ('unit', 'origin', 'model_id', :key)
           group by 1 having count(*) = 4"""
    )
    condition = f"{key} = any(:vanished) or origin = 'replay' and (model_id = any(:withdrawn) or {late} and {saw_loss})"
    values = {"unit": unit.name, "first": loss.first_at, "vanished": loss.vanished, "withdrawn": withdrawn}
    return sum(
        connection.execute(
            text(f"delete from {table} where unit = :unit and ({condition})"),
            {**values, "made_from": made_from or START_OF_TIME},
        ).rowcount
        for table in connection.scalars(tables, {"key": key}).all()
    )
