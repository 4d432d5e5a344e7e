"""A model's content: its state and estimators, and the tables that describe it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import distributions
from io import BytesIO
from typing import Literal

import pandas as pd
from sqlalchemy import Connection, select, text

from db import tables
from db.frames import append_frame, read_frame
from db.registry import ModelRecord, Purpose
from models.common.contracts import SEED, Model
from models.common.estimators import Packed, pack, unpack
from models.common.findings import Correlation, Finding, Findings, ShapSample
from models.common.trees import read_lightgbm, read_xgboost
from plant.errors import UnloadableModel

FORMAT_VERSION = 2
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
    """Returns the installed version of each library that a fit depends on."""
    names = ["tuyere", "numpy", "pandas", "scikit-learn", "lightgbm", "skops", "xgboost", "xgboost-cpu"]
    return {name: found.version for name in names for found in distributions(name=name)}


def save_model(connection: Connection, model: Model, lineage: Lineage, *, record_only: bool = False) -> int:
    """Stores a model, and returns its number. With `record_only` it can never serve."""
    record = tables.models.insert().values(
        **vars(lineage),
        format_version=FORMAT_VERSION,
        recipe=model.recipe,
        state=None if record_only else model.state,
        trained_from=model.trained_from,
        trained_until=model.trained_until,
        training_rows=model.training_rows,
        seed=SEED,
        libraries=library_versions(),
    )
    model_id: int = connection.execute(record.returning(tables.models.c.id)).scalar_one()
    for name, estimator in () if record_only else model.estimators.items():
        connection.execute(tables.estimators.insert().values(model_id=model_id, name=name, **vars(pack(estimator))))
    return model_id


def load_model(connection: Connection, record: ModelRecord) -> Model:
    """Returns the model in the format in which it was stored. `tasks.serving` brings it up to date."""
    state = connection.scalar(select(tables.models.c.state).where(tables.models.c.id == record.id))
    if state is None:
        raise UnloadableModel(f"model {record.id} keeps only its record")
    stored = connection.execute(select(tables.estimators).where(tables.estimators.c.model_id == record.id))
    estimators = {row.name: _open(Packed(row.format, row.content)) for row in stored.all()}
    return Model(record.recipe, state, estimators, record.trained_from, record.trained_until, record.training_rows)


def _open(packed: Packed) -> object:
    """A booster is read without its library, which is slow to import. What cannot be read so is left to the library."""
    with suppress(LookupError, TypeError, ValueError):
        return {"xgboost": read_xgboost, "lightgbm": read_lightgbm}[packed.format](packed.content)
    return unpack(packed)


def save_table(connection: Connection, table: ModelTable, model_id: int, frame: pd.DataFrame, **constants: str) -> None:
    """Stores a model's rows of one table."""
    append_frame(connection, table, frame, model_id=model_id, **constants)


def load_table(connection: Connection, table: ModelTable, model_id: int | None) -> pd.DataFrame:
    """Returns a model's rows of one table. No model gives the columns and no rows."""
    return read_frame(connection, f"select * from {table} where model_id = :id", id=model_id).drop(columns="model_id")


def save_findings(connection: Connection, model_id: int, findings: Findings) -> None:
    """Stores each table, in place of one of the same kind that the model has."""
    for finding, frame in findings.items():
        content = frame.to_parquet(index=False, compression="zstd")
        tables.upsert(connection, tables.findings, model_id=model_id, name=finding.stored_name(), content=content)


def load_finding(connection: Connection, record: ModelRecord, finding: type[Finding]) -> pd.DataFrame | None:
    """Returns the model's own table, or else that of the search that chose its recipe, if either has one.

    A column that the table lacked when it was stored is blank.
    """
    stored = tables.findings.c
    query = select(stored.content).where(
        stored.name == finding.stored_name(), stored.model_id.in_([record.search_model_id, record.id])
    )
    content = connection.scalar(query.order_by(stored.model_id.desc()).limit(1))
    return None if content is None else pd.read_parquet(BytesIO(content)).reindex(columns=finding.columns())


def prune_models(connection: Connection, unit: str, keep: int) -> None:
    """Drops the bulk of old models. Records, metrics, windows and predictions stay.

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
    connection.execute(tables.estimators.delete().where(tables.estimators.c.model_id.in_(pruned)))
    bulky = tables.findings.c.name.in_([ShapSample.stored_name(), Correlation.stored_name()])
    connection.execute(tables.findings.delete().where(tables.findings.c.model_id.in_(pruned), bulky))
