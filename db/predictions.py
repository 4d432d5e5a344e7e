"""Stores predictions of any kind, with their SHAP values and what hangs on them. A live row is never rewritten."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import pandas as pd
from sqlalchemy import Connection, Table, delete, select
from sqlalchemy.dialects.postgresql import insert

from db.engine import lock_until_commit
from db.frames import append_frame, read_frame
from db.tables import among, shap_layouts
from models.common.contracts import Predictions
from plant.config import Unit


@dataclass(frozen=True)
class Target:
    """A table whose rows have a `unit`, a `model_id` and an `origin`, which is live or replay."""

    table: Table
    time: str
    key: tuple[str, ...]
    """Identifies a row within its unit and origin."""


def with_shap(connection: Connection, predictions: Predictions) -> pd.DataFrame:
    """Returns the rows with their `shap` arrays, and the `shap_layout` under which the entries' names are stored."""
    shap, names = predictions.shap.fillna(0.0), list(predictions.shap.columns)
    layout = UUID(bytes=hashlib.sha256(json.dumps(names).encode()).digest()[:16])
    connection.execute(insert(shap_layouts).values(id=layout, names=names).on_conflict_do_nothing())
    arrays = pd.Series(shap.to_numpy(float).tolist(), shap.index, dtype=object)
    return predictions.rows.assign(shap_layout=str(layout), shap=arrays)


def add_rows(
    connection: Connection,
    unit: Unit,
    target: Target,
    rows: pd.DataFrame,
    model_id: int,
    live_from: datetime | None,
    only_gaps: bool,
) -> int:
    """Adds the rows that are not stored yet, and returns how many. Columns that the table lacks are left out.

    Rows from `live_from` on are live, the others replays. With `only_gaps`, no replay is added beside a live row.
    """
    if rows.empty:
        return 0
    lock_until_commit(connection, f"predictions {unit.name}")
    rows = rows.filter(target.table.columns.keys()).assign(origin="replay")
    if live_from is not None:
        rows.loc[rows[target.time] >= live_from, "origin"] = "live"
    columns, key = target.table.columns, list(target.key)
    query = select(*columns[*key, "origin"]).filter_by(unit=unit.name).where(among(columns[key[0]], set(rows[key[0]])))
    stored = read_frame(connection, query)
    if only_gaps:
        stored = pd.concat([stored, stored[stored["origin"] == "live"].assign(origin="replay")])
    new = rows[~pd.MultiIndex.from_frame(rows[stored.columns]).isin(pd.MultiIndex.from_frame(stored))]
    append_frame(connection, target.table.name, new, unit=unit.name, model_id=model_id)
    return len(new)


def delete_replays(connection: Connection, unit: Unit, target: Target, since: datetime) -> None:
    """Deletes the unit's replayed rows from `since` on."""
    lock_until_commit(connection, f"predictions {unit.name}")
    columns = target.table.columns
    chosen = (columns.unit == unit.name, columns.origin == "replay", columns[target.time] >= since)
    connection.execute(delete(target.table).where(*chosen))
