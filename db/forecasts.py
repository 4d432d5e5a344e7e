"""Stores and reads a furnace's forecasts and warnings."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, exists, func, select

from db import tables
from db.engine import lock_until_commit
from db.frames import read_frame
from db.predictions import Target, add_rows, delete_replays, with_shap
from models.common.contracts import Predictions
from plant.config import Furnace

FORECASTS = Target(tables.permeability_predictions, "issued_at", ("issued_at", "horizon_h"))
WARNINGS = Target(tables.warnings, "issued_at", ("issued_at", "kind"))
_forecast = FORECASTS.table.columns


def store(
    connection: Connection,
    unit: Furnace,
    predictions: Predictions,
    model_id: int,
    live_from: datetime | None,
    only_gaps: bool,
) -> int:
    """Stores forecasts with their warnings, and returns how many forecasts were new."""
    lock_until_commit(connection, f"predictions {unit.name}")
    raised = predictions.warnings
    if len(raised):
        # A warning belongs to its hour's forecast: once that stands, a later model adds no warnings to it.
        others = select(_forecast.issued_at).where(
            _forecast.unit == unit.name,
            _forecast.issued_at >= raised["issued_at"].min(),
            _forecast.model_id != model_id,
            _forecast.horizon_h > 0,
            _forecast.origin.in_(["live", "replay"] if only_gaps else ["replay"]),
        )
        raised = raised[~raised["issued_at"].isin(read_frame(connection, others)["issued_at"])]
    add_rows(connection, unit, WARNINGS, raised, model_id, live_from, only_gaps)
    rows = with_shap(connection, predictions).rename(columns={"time": "issued_at"})
    return add_rows(connection, unit, FORECASTS, rows, model_id, live_from, only_gaps)


def delete(connection: Connection, unit: Furnace, since: datetime) -> None:
    """Deletes the replayed forecasts and warnings from `since` on."""
    for target in (FORECASTS, WARNINGS):
        delete_replays(connection, unit, target, since)


def latest_issue(connection: Connection, unit: Furnace, until: datetime) -> datetime | None:
    """Returns the latest hour up to `until` that has a forecast."""
    query = select(func.max(_forecast.issued_at)).where(_forecast.unit == unit.name, _forecast.issued_at <= until)
    latest: datetime | None = connection.scalar(query)
    return latest


def scored(connection: Connection, unit: Furnace, since: datetime, *, replays: bool) -> pd.DataFrame:
    """Returns the forecasts issued from `since` on, as `UnitKind.scored` describes them."""
    query = """select issued_at as time, horizon_h || ' h' as segment, predicted, lower, upper, baseline, actual
               from tuyere.permeability_predictions
               where furnace = :unit and issued_at >= :since
                 and case when :replays then origin = 'replay' else preferred end
               order by 1, 2"""
    return read_frame(connection, query, unit=unit.name, since=since, replays=replays)


def forecasts(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Returns those issued in (after, until], each once, and without `actual`, which holds later corrections."""
    query = """select issued_at, target_time, horizon_h, predicted, lower, upper, baseline, band_low, band_high,
                      chance_low, chance_high, origin
               from tuyere.permeability_predictions
               where furnace = :unit and issued_at > :after and issued_at <= :until and preferred
               order by issued_at, horizon_h"""
    return read_frame(connection, query, unit=unit, after=after, until=until).astype({"horizon_h": int})


def warnings(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Returns those issued in (after, until], each once."""
    query = """select issued_at, kind, chance, message, origin, value, reference from tuyere.warnings
               where furnace = :unit and issued_at > :after and issued_at <= :until and preferred
               order by issued_at, kind"""
    return read_frame(connection, query, unit=unit, after=after, until=until)


def any_queued(connection: Connection, keys: list[str]) -> bool:
    """Returns whether an email has been queued under one of the keys."""
    return bool(connection.scalar(select(exists().where(tables.messages.c.key.in_(keys)))))
