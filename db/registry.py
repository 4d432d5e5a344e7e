"""Model records, and the decisions about which of them serves. Light: `status` and `models` import it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, text

from plant.errors import InputError

type Action = Literal["promoted", "rejected", "kept", "held", "pinned", "unpinned", "rolled back"]
type Purpose = Literal["service", "as-of", "backtest", "validation"]


@dataclass(frozen=True)
class ModelRecord:
    """The part of a model that always opens."""

    id: int
    unit: str
    purpose: Purpose
    created_at: datetime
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
    select m.id, m.unit, m.purpose, m.created_at, m.recipe, s.id, s.search_reason, m.trained_from,
           m.trained_until, m.known_until, m.training_rows, m.history_rows, m.data_hash, m.settings_hash,
           m.state is not null, c.unit is not null, coalesce(c.pinned, false), d.action, d.reason
    from models m
    join models s on s.id = coalesce(m.search_model_id, m.id)
    left join champions c on c.model_id = m.id
    left join lateral (select * from decisions where model_id = m.id order by id desc limit 1) d on true
"""
_HAS_SERVED = "exists (select from decisions where model_id = m.id and action in ('promoted', 'pinned'))"


def _records(connection: Connection, clause: str, **parameters: Any) -> list[ModelRecord]:
    return [ModelRecord(*row) for row in connection.execute(text(f"{_RECORDS} {clause}"), parameters)]


def _first(connection: Connection, clause: str, **parameters: Any) -> ModelRecord | None:
    return next(iter(_records(connection, f"{clause} limit 1", **parameters)), None)


def record(connection: Connection, model_id: int) -> ModelRecord:
    found = _first(connection, "where m.id = :id", id=model_id)
    if found is None:
        raise InputError(f"There is no model {model_id}. `tuyere models` lists them.")
    return found


def service_models(connection: Connection, unit: str, limit: int) -> list[ModelRecord]:
    """The latest, newest first, and the champion however old."""
    latest = "select id from models where unit = :unit and purpose = 'service' order by id desc limit :limit"
    clause = f"where m.id in ({latest}) or c.unit = :unit order by m.id desc"
    return _records(connection, clause, unit=unit, limit=limit)


def champion(connection: Connection, unit: str) -> ModelRecord | None:
    return _first(connection, "where c.unit = :unit", unit=unit)


def model_known_at(connection: Connection, unit: str, moment: datetime) -> ModelRecord | None:
    """The champion, or else the freshest model fit to serve, that saw nothing later than `moment`."""
    return _first(
        connection,
        f"""where m.unit = :unit and m.known_until <= :moment and (m.purpose = 'as-of' or {_HAS_SERVED})
            order by c.unit is null, m.known_until desc, m.id desc""",
        unit=unit,
        moment=moment,
    )


def predecessor(connection: Connection, current: ModelRecord) -> ModelRecord | None:
    """The latest earlier champion that can still serve and was not itself rolled back."""
    return _first(
        connection,
        f"""where m.unit = :unit and m.id < :id and m.state is not null and {_HAS_SERVED}
              and d.action <> 'rolled back' order by m.id desc""",
        unit=current.unit,
        id=current.id,
    )


def decide(connection: Connection, unit: str, model_id: int, action: Action, reason: str, now: datetime) -> None:
    """Records a decision and carries it out."""
    values = {"unit": unit, "id": model_id, "action": action, "reason": reason, "now": now}
    connection.execute(
        text("insert into decisions values (default, :unit, :id, :now, :action, :reason)"),
        values,
    )
    if action in ("promoted", "pinned", "unpinned"):
        connection.execute(
            text(
                """insert into champions values (:unit, :id, :pinned)
                   on conflict (unit) do update set model_id = excluded.model_id, pinned = excluded.pinned"""
            ),
            {**values, "pinned": action == "pinned"},
        )


def validation_scores(connection: Connection, model_ids: list[int]) -> list[tuple[object, ...]]:
    """Segment, model, rows, RMSE, MAE, coverage, and RMSE over the best naive baseline's."""
    query = """select segment, model_id, rows, rmse, mae, coverage, rmse / nullif((
                   select min(rmse) from model_metrics naive where not served
                   and (naive.model_id, naive.stage, naive.segment) = (t.model_id, t.stage, t.segment)), 0)
               from model_metrics t where model_id = any(:ids) and stage = 'validation' and served order by 1, 2"""
    return [tuple(row) for row in connection.execute(text(query), {"ids": model_ids})]
