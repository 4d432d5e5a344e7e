"""A unit's history as the models get it, and the hashes that tell whether it has changed."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.latest import latest_time
from db.model_store import library_versions
from db.quarantine import quarantines
from plant.errors import NotEnoughData
from tasks.units.contract import UnitKind

SEARCH_SETTINGS = {"signals", "fluxes", "force_in", "force_out", "training_days", "exclusions"}
"""Changing one of these can change which recipe is best."""


def load_history[History](
    connection: Connection,
    kind: UnitKind[Any, History],
    since: datetime,
    until: datetime,
    known_by: datetime | None = None,
) -> History:
    """Returns the rows in [since, until] with the corrections known by `known_by`, less any quarantined values."""
    history = kind.load(connection, since, until, known_by)
    for quarantine in quarantines(connection, kind.unit, known_by or until):
        history = kind.without(history, quarantine)
    return history


def training_history[History](connection: Connection, kind: UnitKind[Any, History], known_by: datetime) -> History:
    """Returns the training window. It counts back from the unit's latest row, so that old data works."""
    unit = kind.unit
    latest = latest_time(connection, unit, known_by)
    if latest is None:
        if latest_time(connection, unit):
            raise NotEnoughData("there is no data to train on. Choose a later time.")
        raise NotEnoughData("there is no data to train on.", f"Run `tuyere import {unit.name} FILE…`.")
    return load_history(connection, kind, latest - timedelta(days=unit.training_days), known_by)


def data_hash[History](kind: UnitKind[Any, History], history: History) -> str:
    """Returns a hash that stays the same as long as a refit would give the same model."""
    digest = hashlib.sha256(f"{kind.unit.model_dump_json()} {library_versions()}".encode())
    for frame in kind.frames(history):
        if not frame.empty:
            digest.update(pd.util.hash_pandas_object(frame).to_numpy().tobytes())
    return digest.hexdigest()


def settings_hash[History](kind: UnitKind[Any, History], history: History) -> str:
    """Returns a hash that changes with the settings that a search depends on, and when a signal comes or goes."""
    present = list(kind.raw_signals(history).dropna(axis=1, how="all"))
    settings = kind.unit.model_dump(mode="json", include=SEARCH_SETTINGS)
    return hashlib.sha256(json.dumps([settings, present], sort_keys=True).encode()).hexdigest()
