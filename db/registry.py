"""Model records, and the decisions about which of them serves. Light: `status` and `models` import it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, text

from db.engine import lock_until_commit
from db.tables import champions, decisions, upsert
from plant.errors import InputError

type Action = Literal["promoted", "rejected", "kept", "held", "pinned", "unpinned", "rolled back", "withdrawn"]
type Purpose = Literal["service", "as-of", "backtest", "validation"]


@dataclass(frozen=True)
class ModelRecord:
    """The part of a model that always opens."""

    id: int
    unit: str
    purpose: Purpose
    created_at: datetime
    format_version: int
    recipe: dict[str, Any]
    search_model_id: int
    """The model that holds the metrics and findings of the search that chose this recipe."""
    search_reason: str
    trained_from: datetime
    trained_until: datetime
    known_until: datetime
    training_rows: int
    history_rows: int
    data_hash: str
    settings_hash: str
    has_estimators: bool
    is_champion: bool
    pinned: bool
    decision: str | None
    decision_reason: str | None


_RECORDS = """
    select m.id, m.unit, m.purpose, m.created_at, m.format_version, m.recipe, s.id as search_model_id, s.search_reason,
           m.trained_from, m.trained_until, m.known_until, m.training_rows, m.history_rows, m.data_hash,
           m.settings_hash, m.state is not null as has_estimators, c.unit is not null as is_champion,
           coalesce(c.pinned, false) as pinned, d.action as decision, d.reason as decision_reason
    from models m
    join models s on s.id = coalesce(m.search_model_id, m.id)
    left join champions c on c.model_id = m.id
    left join lateral (select * from decisions where model_id = m.id order by id desc limit 1) d on true
"""
_HAS_SERVED = "exists (select from decisions where model_id = m.id and action in ('promoted', 'pinned'))"
_STANDS = "d.action is distinct from 'withdrawn'"


def _records(connection: Connection, clause: str, **parameters: Any) -> list[ModelRecord]:
    return [ModelRecord(**row) for row in connection.execute(text(f"{_RECORDS} {clause}"), parameters).mappings()]


def _first(connection: Connection, clause: str, **parameters: Any) -> ModelRecord | None:
    return next(iter(_records(connection, f"{clause} limit 1", **parameters)), None)


def record(connection: Connection, model_id: int) -> ModelRecord:
    """Returns the record of a model that must exist."""
    found = _first(connection, "where m.id = :id", id=model_id)
    if found is None:
        raise InputError(f"There is no model {model_id}.", "`tuyere models` lists them.")
    return found


def service_models(connection: Connection, unit: str, limit: int) -> list[ModelRecord]:
    """Returns the latest models, newest first, and the champion however old."""
    latest = "select id from models where unit = :unit and purpose = 'service' order by id desc limit :limit"
    clause = f"where m.id in ({latest}) or c.unit = :unit order by m.id desc"
    return _records(connection, clause, unit=unit, limit=limit)


def latest_fit(connection: Connection, unit: str) -> ModelRecord | None:
    """Returns the latest model of the nightly runs, whether it serves or not, unless it was withdrawn."""
    clause = f"where m.unit = :unit and m.purpose = 'service' and {_STANDS} order by m.id desc"
    return _first(connection, clause, unit=unit)


def champion(connection: Connection, unit: str) -> ModelRecord | None:
    """Returns the model that serves now."""
    return _first(connection, "where c.unit = :unit", unit=unit)


def model_known_at(connection: Connection, unit: str, moment: datetime) -> ModelRecord | None:
    """Returns the champion, or else the freshest model fit to serve, that saw nothing later than `moment`."""
    if (serving := champion(connection, unit)) and serving.known_until <= moment:
        return serving
    known = f"m.unit = :unit and m.known_until <= :moment and (m.purpose = 'as-of' or {_HAS_SERVED}) and {_STANDS}"
    return _first(connection, f"where {known} order by m.known_until desc, m.id desc", unit=unit, moment=moment)


def predecessor(connection: Connection, current: ModelRecord) -> ModelRecord | None:
    """Returns the latest earlier champion that can still serve and was not itself rolled back."""
    able = f"m.state is not null and {_HAS_SERVED} and d.action not in ('rolled back', 'withdrawn')"
    clause = f"where m.unit = :unit and m.id < :id and {able} order by m.id desc"
    return _first(connection, clause, unit=current.unit, id=current.id)


def decide(connection: Connection, unit: str, model_id: int, action: Action, reason: str, now: datetime) -> None:
    """Records a decision and carries it out."""
    connection.execute(
        decisions.insert().values(unit=unit, model_id=model_id, decided_at=now, action=action, reason=reason)
    )
    if action in ("promoted", "pinned", "unpinned"):
        upsert(connection, champions, unit=unit, model_id=model_id, pinned=action == "pinned")


def withdraw_models(
    connection: Connection, unit: str, *, made_from: datetime | None, trained_past: datetime, reason: str, now: datetime
) -> list[int]:
    """Bars the models that rested on data that was taken back from ever serving again, and returns their numbers.

    If the champion is among them, the latest earlier one that can serve takes over. Without one the unit has none.
    """
    lock_until_commit(connection, f"champion {unit}")
    serving = champion(connection, unit)
    clause = f"where m.unit = :unit and m.trained_until >= :past and {_STANDS} order by m.id"
    trained = _records(connection, clause, unit=unit, past=trained_past)
    withdrawn = [model.id for model in trained if made_from is None or model.created_at >= made_from]
    for model_id in withdrawn:
        decide(connection, unit, model_id, "withdrawn", reason, now)
    if serving and serving.id in withdrawn:
        connection.execute(champions.delete().where(champions.c.unit == unit))
        if earlier := predecessor(connection, serving):
            decide(connection, unit, earlier.id, "promoted", reason, now)
    return withdrawn


@dataclass(frozen=True)
class Validation:
    """A model's errors in one segment of its validation, beside the best naive baseline's."""

    segment: str
    model_id: int
    rows: int
    rmse: float | None
    mae: float | None
    coverage: float | None
    naive_rmse: float | None
    naive_mae: float | None


def validations(connection: Connection, model_ids: list[int]) -> list[Validation]:
    """Returns the models' scores, by segment and then by model."""
    query = """select segment, model_id, rows, rmse, mae, coverage, naive_rmse, naive_mae
               from model_metrics t, lateral (
                   select min(rmse) as naive_rmse, min(mae) as naive_mae from model_metrics n
                   where not n.served and (n.model_id, n.stage, n.segment) = (t.model_id, t.stage, t.segment)) naive
               where model_id = any(:ids) and stage = 'validation' and served order by 1, 2"""
    return [Validation(**row) for row in connection.execute(text(query), {"ids": model_ids}).mappings()]
