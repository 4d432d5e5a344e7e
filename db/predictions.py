"""Stores predictions, their SHAP values and warnings. A live row is never rewritten."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import pandas as pd
from sqlalchemy import Connection, text

from db.engine import lock_until_commit
from db.frames import append_frame, read_frame
from models.common.contracts import Predictions
from plant.config import Furnace, Unit


@dataclass(frozen=True)
class Target:
    table: str
    time: str
    key: tuple[str, ...]
    """Identifies a row within its unit and origin."""
    values: tuple[str, ...]


FORECASTS = Target(
    "permeability_predictions",
    "issued_at",
    ("issued_at", "horizon_h"),
    ("target_time", "predicted", "lower", "upper", "baseline", "band_low", "band_high", "chance_low", "chance_high"),
)
HEATS = Target(
    "phosphorus_predictions",
    "tapped_at",
    ("heat_id",),
    (
        *("tapped_at", "regime", "predicted_ppm", "lower_ppm", "upper_ppm", "baseline_ppm", "limit_ppm"),
        *("chance_over_limit", "unfamiliar", "reasons"),
    ),
)
WARNINGS = Target("warnings", "issued_at", ("issued_at", "kind"), ("chance", "message"))


def target_of(unit: Unit) -> Target:
    return FORECASTS if isinstance(unit, Furnace) else HEATS


def store_predictions(
    connection: Connection,
    unit: Unit,
    predictions: Predictions,
    model_id: int,
    *,
    live_from: datetime | None = None,
    only_gaps: bool = True,
) -> int:
    """Rows from `live_from` on are live, the others replays. Says how many were new.

    With `only_gaps`, a replay is left out where a live row stands.
    """
    lock_until_commit(connection, f"predictions {unit.name}")
    target = target_of(unit)
    added = 0
    if not predictions.rows.empty:
        shap = predictions.shap.fillna(0.0)
        rows = predictions.rows[[*target.key, *target.values]].assign(
            shap_layout=_layout(connection, list(shap.columns)),
            shap=pd.Series(shap.to_numpy(float).tolist(), shap.index, dtype=object),
        )
        added = _insert(connection, unit, target, rows, model_id, live_from, only_gaps)
    if not predictions.warnings.empty:
        warnings = predictions.warnings[[*WARNINGS.key, *WARNINGS.values]]
        _insert(connection, unit, WARNINGS, warnings, model_id, live_from, only_gaps)
    return added


def _layout(connection: Connection, names: list[str]) -> str:
    layout = UUID(bytes=hashlib.sha256(json.dumps(names).encode()).digest()[:16])
    statement = text("insert into shap_layouts values (:id, :names) on conflict do nothing")
    connection.execute(statement, {"id": layout, "names": names})
    return str(layout)


def _insert(
    connection: Connection,
    unit: Unit,
    target: Target,
    rows: pd.DataFrame,
    model_id: int,
    live_from: datetime | None,
    only_gaps: bool,
) -> int:
    origin = pd.Series("replay", rows.index)
    if live_from is not None:
        origin[rows[target.time] >= live_from] = "live"
    connection.execute(text(f"create temporary table arriving (like {target.table})"))
    append_frame(connection, "arriving", rows.assign(origin=origin), unit=unit.name, model_id=model_id)
    same_row = " and ".join(f"old.{column} = new.{column}" for column in ("unit", *target.key))
    # A warning belongs to its hour's forecast: once that stands, a later model adds no warnings to it.
    settled = f"""and not exists (
        select from {FORECASTS.table} old where (old.unit, old.issued_at) = (new.unit, new.issued_at)
        and old.model_id <> new.model_id and old.horizon_h > 0
        and (old.origin = new.origin or :only_gaps and old.origin = 'live'))"""
    added = connection.execute(
        text(
            f"""insert into {target.table} select * from arriving new
                where not exists (
                    select from {target.table} old
                    where {same_row} and (old.origin = new.origin or :only_gaps and old.origin = 'live'))
                {settled if target is WARNINGS else ""}"""
        ),
        {"only_gaps": only_gaps},
    ).rowcount
    connection.execute(text("drop table arriving"))
    return added


def delete_replays(connection: Connection, unit: Unit, since: datetime) -> None:
    lock_until_commit(connection, f"predictions {unit.name}")
    for target in (target_of(unit), WARNINGS):
        connection.execute(
            text(f"delete from {target.table} where unit = :unit and origin = 'replay' and {target.time} >= :since"),
            {"unit": unit.name, "since": since},
        )


def latest_prediction_time(connection: Connection, unit: Unit, until: datetime) -> datetime | None:
    target = target_of(unit)
    query = text(f"select max({target.time}) from {target.table} where unit = :unit and {target.time} <= :until")
    latest: datetime | None = connection.scalar(query, {"unit": unit.name, "until": until})
    return latest


def first_unpredicted_tap(connection: Connection, unit: Unit, after: datetime, until: datetime) -> datetime | None:
    query = """select min(tapped_at) from heats h where unit = :unit and tapped_at > :after and tapped_at <= :until
               and not exists (select from phosphorus_predictions p where (p.unit, p.heat_id) = (h.unit, h.heat_id))"""
    first: datetime | None = connection.scalar(text(query), {"unit": unit.name, "after": after, "until": until})
    return first


def scored_predictions(connection: Connection, unit: Unit, since: datetime, *, replays: bool = False) -> pd.DataFrame:
    """time, segment, predicted, lower, upper, baseline, actual: each prediction once, or else the replays alone."""
    if isinstance(unit, Furnace):
        query = """select issued_at as time, horizon_h || ' h' as segment, predicted, lower, upper, baseline, actual
                   from tuyere.permeability_predictions where furnace = :unit and issued_at >= :since"""
    else:
        query = """select tapped_at as time, regime as segment, predicted_ppm as predicted, lower_ppm as lower,
                       upper_ppm as upper, baseline_ppm as baseline, actual_ppm as actual, limit_ppm, chance_over_limit
                   from tuyere.phosphorus_predictions where converter = :unit and tapped_at >= :since"""
    chosen = "origin = 'replay'" if replays else "preferred"
    return read_frame(connection, f"{query} and {chosen} order by 1, 2", unit=unit.name, since=since)


def stored_warnings(connection: Connection, unit: Unit, since: datetime) -> pd.DataFrame:
    query = (
        "select issued_at, kind, message, origin from warnings where unit = :unit and issued_at >= :since order by 1, 2"
    )
    return read_frame(connection, query, unit=unit.name, since=since)
