"""Stores and reads a converter's predictions."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import read_frame
from db.predictions import Target, add_rows, delete_replays, with_shap
from db.tables.converter import phosphorus_predictions
from models.common.contracts import Predictions
from plant.config import Converter

HEATS = Target(phosphorus_predictions, "tapped_at", ("heat_id",))
_STORED_NAMES = {"time": "tapped_at", "segment": "regime"} | {
    name: f"{name}_ppm" for name in ("predicted", "lower", "upper", "baseline")
}


def store(
    connection: Connection,
    unit: Converter,
    predictions: Predictions,
    model_id: int,
    live_from: datetime | None,
    only_gaps: bool,
) -> int:
    """Stores predictions, and returns how many were new."""
    rows = with_shap(connection, predictions).rename(columns=_STORED_NAMES)
    return add_rows(connection, unit, HEATS, rows, model_id, live_from, only_gaps)


def delete(connection: Connection, unit: Converter, since: datetime) -> None:
    """Deletes the replayed predictions from `since` on."""
    delete_replays(connection, unit, HEATS, since)


def first_unpredicted_tap(connection: Connection, unit: Converter, after: datetime, until: datetime) -> datetime | None:
    """Returns the earliest tap in (after, until] that has no prediction."""
    query = """select min(tapped_at) from heats h where unit = :unit and tapped_at > :after and tapped_at <= :until
               and not exists (select from phosphorus_predictions p where (p.unit, p.heat_id) = (h.unit, h.heat_id))"""
    first: datetime | None = connection.scalar(text(query), {"unit": unit.name, "after": after, "until": until})
    return first


def scored(connection: Connection, unit: Converter, since: datetime, *, replays: bool) -> pd.DataFrame:
    """Returns the predictions of heats tapped from `since` on, as `UnitKind.scored` describes them."""
    query = """select tapped_at as time, regime as segment, predicted_ppm as predicted, lower_ppm as lower,
                   upper_ppm as upper, baseline_ppm as baseline, actual_ppm as actual, limit_ppm, chance_over_limit
               from tuyere.phosphorus_predictions
               where converter = :unit and tapped_at >= :since
                 and case when :replays then origin = 'replay' else preferred end
               order by 1, 2"""
    return read_frame(connection, query, unit=unit.name, since=since, replays=replays)


def heat_predictions(connection: Connection, unit: str, heat_ids: list[str]) -> pd.DataFrame:
    """Returns at most one row a heat. They are chosen by key, because a tap time can be corrected later."""
    return read_frame(
        connection,
        """select heat_id, regime, predicted_ppm, lower_ppm, upper_ppm, baseline_ppm, chance_over_limit,
                  unfamiliar, reasons, origin
           from tuyere.phosphorus_predictions where converter = :unit and heat_id = any(:ids) and preferred""",
        unit=unit,
        ids=heat_ids,
    ).astype({"heat_id": str})
