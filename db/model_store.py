"""A model's content: its state and estimators, and the tables that describe it."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from typing import Literal

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import append_frame, read_frame
from db.registry import ModelRecord, Purpose
from models.common.contracts import SEED, Findings, Model
from models.common.estimators import Packed, pack, unpack
from plant.errors import UnloadableModel

FORMAT_VERSION = 1
type ModelTable = Literal["model_metrics", "shap_summaries", "windows", "drift"]


@dataclass(frozen=True)
class Lineage:
    """Where a model came from."""

    unit: str
    purpose: Purpose
    created_at: datetime
    known_until: datetime
    history_rows: int
    data_hash: str
    settings_hash: str
    search_model_id: int | None
    """None when the model's own search chose its recipe."""
    search_reason: str


@cache
def library_versions() -> dict[str, str]:
    names = ["tuyere", "numpy", "pandas", "scikit-learn", "lightgbm", "skops", "xgboost", "xgboost-cpu"]
    return {name: found.version for name in names for found in distributions(name=name)}


def save_model(connection: Connection, model: Model, lineage: Lineage, *, record_only: bool = False) -> int:
    model_id: int = connection.execute(
        text(
            """insert into models (unit, purpose, created_at, format_version, recipe, state, search_model_id,
                   search_reason, trained_from, trained_until, known_until, training_rows, history_rows, data_hash,
                   settings_hash, seed, libraries)
               values (:unit, :purpose, :created_at, :format_version, :recipe, :state, :search_model_id,
                   :search_reason, :trained_from, :trained_until, :known_until, :training_rows, :history_rows,
                   :data_hash, :settings_hash, :seed, :libraries)
               returning id"""
        ),
        {
            **vars(lineage),
            "format_version": FORMAT_VERSION,
            "recipe": json.dumps(model.recipe, allow_nan=False),
            "state": None if record_only else json.dumps(model.state, allow_nan=False),
            "trained_from": model.trained_from,
            "trained_until": model.trained_until,
            "training_rows": model.training_rows,
            "seed": SEED,
            "libraries": json.dumps(library_versions()),
        },
    ).scalar_one()
    for name, estimator in () if record_only else model.estimators.items():
        connection.execute(
            text("insert into estimators values (:id, :name, :format, :content)"),
            {"id": model_id, "name": name, **vars(pack(estimator))},
        )
    return model_id


def load_model(connection: Connection, record: ModelRecord) -> Model:
    key = {"id": record.id}
    state = connection.scalar(text("select state from models where id = :id"), key)
    if state is None:
        raise UnloadableModel(f"model {record.id} keeps only its record")
    stored = connection.execute(text("select name, format, content from estimators where model_id = :id"), key)
    estimators = {name: unpack(Packed(kind, content)) for name, kind, content in stored.all()}
    return Model(record.recipe, state, estimators, record.trained_from, record.trained_until, record.training_rows)


def save_table(connection: Connection, table: ModelTable, model_id: int, frame: pd.DataFrame, **constants: str) -> None:
    append_frame(connection, table, frame, model_id=model_id, **constants)


def load_table(connection: Connection, table: ModelTable, model_id: int | None) -> pd.DataFrame:
    """No model gives the columns and no rows."""
    return read_frame(connection, f"select * from {table} where model_id = :id", id=model_id).drop(columns="model_id")


def save_findings(connection: Connection, model_id: int, findings: Findings) -> None:
    for name, frame in findings.items():
        connection.execute(
            text("insert into findings values (:id, :name, :content) on conflict do nothing"),
            {"id": model_id, "name": name, "content": frame.to_parquet(index=False, compression="zstd")},
        )


def load_findings(connection: Connection, record: ModelRecord) -> Findings:
    """The model's own findings, over those of the search that chose its recipe."""
    stored = connection.execute(
        text("select name, content from findings where model_id in (:search, :id) order by model_id"),
        {"search": record.search_model_id, "id": record.id},
    )
    return {name: pd.read_parquet(BytesIO(content)) for name, content in stored}


def prune_models(connection: Connection, unit: str, keep: int) -> int:
    """Drops the bulk of old models, and says of how many. Records, metrics, windows and predictions stay.

    The champion, the latest `keep` that served or may serve, and the last of each month keep everything.
    """
    pruned = connection.scalars(
        text(
            """with ranked as (
                   select id, row_number() over (partition by purpose, rejected order by id desc) as newness,
                          purpose = 'service' and not rejected and id = max(id) over (
                              partition by purpose, rejected, date_trunc('month', created_at)) as ends_month
                   from (select id, purpose, created_at,
                                exists (select from decisions where model_id = m.id and action = 'rejected') as rejected
                         from models m where unit = :unit) m)
               update models set state = null
               where state is not null and id not in (select model_id from champions)
                 and id in (select id from ranked where newness > :keep and not ends_month)
               returning id"""
        ),
        {"unit": unit, "keep": keep},
    ).all()
    ids = {"ids": list(pruned)}
    connection.execute(text("delete from estimators where model_id = any(:ids)"), ids)
    connection.execute(
        text("delete from findings where model_id = any(:ids) and name in ('shap_sample', 'correlation')"), ids
    )
    return len(pruned)
