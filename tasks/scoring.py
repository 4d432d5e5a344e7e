"""Predicts every hour or heat that has no prediction yet."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.model_store import load_model
from db.operations import latest_time
from db.predictions import first_unpredicted_tap, latest_prediction_time, store_predictions
from db.registry import ModelRecord
from models.common.contracts import Model, Predictions
from plant.config import Furnace
from plant.errors import NotEnoughData, UnloadableModel
from plant.hours import hour_ends
from tasks.history import INSTANT, AnyUnit, load_history, system_of
from tasks.mail import note_outcome, queue_warning
from tasks.site import Site, log

HOUR = timedelta(hours=1)
# Hours whose readings came late are filled this far back; the nightly validation fills the rest.
LATE_HOURS = timedelta(hours=12)
# A heat counts as live when the hourly run after its tap, or the next, predicts it.
LIVE_HEATS = timedelta(hours=2)


def serving_model(site: Site, unit: AnyUnit) -> tuple[ModelRecord, Model]:
    """The champion, or as of a past time the model known then. One that no longer loads is refitted."""
    with site.engine.connect() as connection:
        record = registry.model_known_at(connection, unit.name, site.as_of)
        if record is None:
            option = "" if site.is_present else f' --as-of "{site.plant.local(site.as_of)}"'
            raise NotEnoughData(f"there is no model yet. Run `tuyere run retrain{option}`.")
        try:
            return record, load_model(connection, record)
        except UnloadableModel as error:
            cause = error
    from tasks.training import refit_in_place

    log.info("%s: refitting, because %s", unit.name, cause)
    record = refit_in_place(site, unit, record, cause)
    with site.engine.connect() as connection:
        return record, load_model(connection, record)


def score(site: Site, unit: AnyUnit) -> str:
    with site.engine.begin() as connection:
        latest = latest_time(connection, unit, site.as_of)
        staleness = site.plant.staleness(unit, latest, site.as_of)
        if latest:
            note_outcome(connection, site, "feed", unit.name, staleness or None)
    if latest is None:
        raise NotEnoughData(f"there is no data. Run `tuyere import {unit.name} FILE…`.")
    record, model = serving_model(site, unit)
    system = system_of(unit)
    added = 0
    with site.engine.begin() as connection:
        since = _unscored_since(connection, site, unit, record)
        if since is not None and since <= latest:
            history = load_history(connection, unit, since - system.LOOKBACK, site.as_of)
            predictions = _untrained(system.predict(model, history, unit, since), record)
            live_from = _live_from(site, unit, latest) if site.is_present and not staleness else None
            added = store_predictions(connection, unit, predictions, record.id, live_from=live_from)
        if isinstance(unit, Furnace) and site.is_present:
            if staleness:
                _store_no_forecast(connection, site, unit, record, staleness)
            else:
                queue_warning(connection, site, unit, latest)
    return f"{added} new predictions from model {record.id}. {staleness}".rstrip()


def _unscored_since(connection: Connection, site: Site, unit: AnyUnit, record: ModelRecord) -> datetime | None:
    if not isinstance(unit, Furnace):
        return first_unpredicted_tap(connection, unit, record.trained_until, site.as_of)
    scored_until = latest_prediction_time(connection, unit, site.as_of) or record.trained_until
    return max(record.trained_until, scored_until - LATE_HOURS)


def _untrained(predictions: Predictions, record: ModelRecord) -> Predictions:
    """The last training hour can be forecast from, but its own index was trained on."""
    if "target_time" not in predictions.rows:
        return predictions
    later = predictions.rows["target_time"] > record.trained_until
    return replace(predictions, rows=predictions.rows[later], shap=predictions.shap[later])


def _live_from(site: Site, unit: AnyUnit, latest: datetime) -> datetime:
    """Only the newest hour is forecast live: for any earlier one, the next hour is known already."""
    return latest - HOUR + INSTANT if isinstance(unit, Furnace) else site.now - LIVE_HEATS


def _store_no_forecast(connection: Connection, site: Site, unit: Furnace, record: ModelRecord, staleness: str) -> None:
    hour = hour_ends(pd.DatetimeIndex([site.now - HOUR + INSTANT]), unit)
    warning = pd.DataFrame(
        {"issued_at": hour, "kind": "no_forecast", "chance": None, "message": f"No forecast. {staleness}"}
    )
    store_predictions(
        connection, unit, Predictions(pd.DataFrame(), pd.DataFrame(), warning), record.id, live_from=hour[0]
    )
