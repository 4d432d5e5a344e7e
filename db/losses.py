"""What an undo or a new reading of a table took away, and the predictions and advice that rested on it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, text

from db.heats import load_heats
from db.latest import END_OF_TIME
from db.readings import load_readings
from db.versions import SAME_WITHIN
from plant.config import Converter, Furnace, Unit
from plant.hours import hour_ends

START_OF_TIME = datetime.fromisoformat("0002-01-01T00:00Z")


@dataclass(frozen=True)
class Snapshot:
    """A unit's current values, by reading time or by heat."""

    values: pd.DataFrame
    times: pd.DatetimeIndex
    predicted_as: "pd.Index[Any]"
    """The heat or hour under which each row's predictions stand."""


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
    """Returns a furnace's values between these times, or all of a converter's, since a correction can move a heat."""
    if isinstance(unit, Furnace):
        readings = load_readings(connection, unit, since or START_OF_TIME, until or END_OF_TIME, END_OF_TIME).dropna(
            how="all"
        )
        times = pd.DatetimeIndex(readings.index)
        return Snapshot(readings, times, hour_ends(times, unit))
    assert isinstance(unit, Converter)
    heats = load_heats(connection, unit, START_OF_TIME, END_OF_TIME)
    values = heats.inputs.assign(p_ppm=heats.latest_p_ppm()).set_index("heat_id").join(heats.categories)
    return Snapshot(values.replace("", None), pd.DatetimeIndex(values["tapped_at"]), values.index)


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
    key = "issued_at" if isinstance(unit, Furnace) else "heat_id"
    late = (
        "issued_at >= :first"
        if isinstance(unit, Furnace)
        else ("heat_id in (select heat_id from heats where unit = :unit and tapped_at >= :first)")
    )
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
