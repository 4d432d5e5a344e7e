"""A unit's history as the models get it, and the few things that differ between the two kinds of unit."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.heats import load_heats
from db.model_store import library_versions
from db.operations import latest_time
from db.quarantine import Quarantine, quarantines
from db.readings import load_readings
from models.common.contracts import System
from models.permeability.hours import NOT_SIGNALS, hourly
from plant.config import Converter, Furnace
from plant.errors import NotEnoughData
from plant.records import Heats, Readings

type History = Readings | Heats
type AnyUnit = Furnace | Converter

INSTANT = timedelta(microseconds=1)
# Changing one of these can change which recipe is best.
SEARCH_SETTINGS = {"signals", "fluxes", "force_in", "force_out", "training_days", "exclusions"}


def system_of(unit: AnyUnit) -> System[Any, Any]:
    # Imported on use, so that a plant with one kind of unit never loads the other's libraries.
    if isinstance(unit, Furnace):
        from models.permeability import system as permeability

        return permeability
    from models.phosphorus import system as phosphorus

    return phosphorus


def load_history(
    connection: Connection, unit: AnyUnit, since: datetime, until: datetime, known_by: datetime | None = None
) -> History:
    """Rows in [since, until] with the corrections known by `known_by`, less any quarantined values."""
    history: History
    if isinstance(unit, Furnace):
        history = load_readings(connection, unit, since, until, known_by)
    else:
        history = load_heats(connection, unit, since, until, known_by)
    for quarantine in quarantines(connection, unit, known_by or until):
        history = _hide(history, quarantine)
    return history


def training_history(connection: Connection, unit: AnyUnit, known_by: datetime) -> History:
    """The training window counts back from the unit's latest row, so that old data works."""
    latest = latest_time(connection, unit, known_by)
    if latest is None:
        remedy = "Choose a later time" if latest_time(connection, unit) else f"Run `tuyere import {unit.name} FILE…`"
        raise NotEnoughData(f"there is no data to train on. {remedy}.")
    return load_history(connection, unit, latest - timedelta(days=unit.training_days), known_by)


def _hide(history: History, quarantine: Quarantine) -> History:
    if isinstance(history, Heats) and quarantine.signal == "p_ppm":
        tapped_at = history.labs["heat_id"].map(history.inputs.set_index("heat_id")["tapped_at"])
        return Heats(history.inputs, history.labs[~quarantine.covers(tapped_at, history.labs["p_ppm"])])
    frame = history.inputs if isinstance(history, Heats) else history
    if quarantine.signal in frame:
        times = frame["tapped_at"] if isinstance(history, Heats) else frame.index.to_series()
        values = frame[quarantine.signal]
        frame = frame.assign(**{quarantine.signal: values.mask(quarantine.covers(times, values))})
    return Heats(frame, history.labs) if isinstance(history, Heats) else frame


def raw_signals(history: History) -> pd.DataFrame:
    """Every stored value by time, a heat's P among them."""
    if isinstance(history, Heats):
        signals = history.inputs.assign(p_ppm=history.latest_p_ppm())
        return signals.drop(columns=["heat_id", "grade"]).set_index("tapped_at")
    return history


def working_signals(history: History, unit: AnyUnit) -> pd.DataFrame:
    """What the checks look at: heats, or a furnace's running hours."""
    if isinstance(history, Heats) or not isinstance(unit, Furnace):
        return raw_signals(history)
    hours = hourly(history, unit)
    return hours[hours["state"] == "running"].drop(columns=NOT_SIGNALS)


def known_until(history: History) -> datetime:
    if isinstance(history, Heats):
        return max([history.inputs["tapped_at"].max(), *history.labs["known_at"].tail(1)])  # type: ignore[no-any-return]
    return history.index[-1]  # type: ignore[no-any-return]


def data_hash(history: History, unit: AnyUnit) -> str:
    """Equal hashes mean that a refit would give the same model."""
    digest = hashlib.sha256(f"{unit.model_dump_json()} {library_versions()}".encode())
    for frame in (history.inputs, history.labs) if isinstance(history, Heats) else (history,):
        digest.update(pd.util.hash_pandas_object(frame).to_numpy().tobytes())
    return digest.hexdigest()


def settings_hash(history: History, unit: AnyUnit) -> str:
    """Changes with the settings that a search depends on, and when a signal comes or goes."""
    present = list(raw_signals(history).dropna(axis=1, how="all"))
    settings = unit.model_dump(mode="json", include=SEARCH_SETTINGS)
    return hashlib.sha256(json.dumps([settings, present], sort_keys=True).encode()).hexdigest()
