"""Stores and reads a converter's predictions."""

from datetime import datetime

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select, text

from db.charges import review_advice
from db.frames import read_frame
from db.model_store import FORMAT_VERSION
from db.predictions import Target, add_rows, delete_replays, with_shap
from db.registry import model_known_at
from db.tables import models, phosphorus_predictions
from db.views.chances import STEPS_PER_PPM
from models.common.contracts import Floats, Json, Predictions
from plant.config import Converter

HEATS = Target(phosphorus_predictions, "tapped_at", ("heat_id",))
STORED_NAMES = {"time": "tapped_at", "segment": "regime"} | {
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
    rows = with_shap(connection, predictions).rename(columns=STORED_NAMES)
    for name in ("quantiles", "turndown_quantiles"):
        if f"{name}_ppm" in rows:
            rows[name] = rows[f"{name}_ppm"].map(_as_stored)
    review_advice(connection, unit, rows.get("heat_id", ()))
    return add_rows(connection, unit, HEATS, rows, model_id, live_from, only_gaps)


def _as_stored(quantiles_ppm: Floats) -> str:
    """Rounded up, which leaves a quantile on the same side of any limit in whole steps. Text is quickest to copy."""
    steps = np.ceil(STEPS_PER_PPM * quantiles_ppm).clip(0, np.iinfo(np.int16).max).astype(int)
    return f"{{{','.join(map(str, steps.tolist()))}}}"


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
    query = """select heat_key as heat_id, regime, predicted_ppm, lower_ppm, upper_ppm, baseline_ppm, expected_ppm,
                      chance_over_limit, chance_at_turndown, unfamiliar, reasons, origin, model_id::float8
               from tuyere.phosphorus_predictions where converter = :unit and heat_key = any(:ids) and preferred"""
    return read_frame(connection, query, unit=unit, ids=heat_ids).astype({"heat_id": str})


def model_state(connection: Connection, unit: Converter, as_of: datetime) -> Json | None:
    """Returns what the model known at that time learned, if there is one of today's format."""
    record = model_known_at(connection, unit.name, as_of)
    if record is None or record.format_version != FORMAT_VERSION:
        return None
    return connection.scalar(select(models.c.state).where(models.c.id == record.id)) or None


def heats_on_record(connection: Connection, unit: Converter, until: datetime) -> tuple[int, list[tuple[str, datetime]]]:
    """Returns how many heats were tapped by then, and the number and tap time of the first and the last."""
    query = """select heat_id, tapped_at, count(*) over () as heats from tuyere.heats
               where converter = :unit and tapped_at <= :until order by tapped_at {} limit 1"""
    chosen = {"unit": unit.name, "until": until}
    ends = [row for order in ("asc", "desc") for row in connection.execute(text(query.format(order)), chosen)]
    return ends[0].heats if ends else 0, [(row.heat_id, row.tapped_at) for row in ends]
