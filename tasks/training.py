"""A retrain's two ends: deciding what to fit, and storing and promoting the result."""

from dataclasses import replace
from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.engine import lock_until_commit
from db.model_store import Lineage, load_model, load_table, prune_models, save_findings, save_model, save_table
from db.predictions import store_predictions, target_of
from db.registry import Action, ModelRecord
from models.common.drift import needs_search
from models.common.promotion import sanity_failure
from plant.errors import UnloadableModel
from tasks.checking import measure_all_drift, quarantine_bad_data, record_sensor_faults
from tasks.fitting import Fit, Order, fit, lineage_of
from tasks.history import (
    INSTANT,
    AnyUnit,
    History,
    data_hash,
    known_until,
    raw_signals,
    settings_hash,
    training_history,
    working_signals,
)
from tasks.mail import note_outcome
from tasks.site import Site

# Drift lasts, and a search a night would chase it.
DRIFT_SEARCH_GAP = timedelta(days=3)
GROWTH_FOR_SEARCH = 1.25


def plan_retrain(site: Site, unit: AnyUnit, *, search: bool = False) -> Order | str:
    """What to fit, or the reason to fit nothing."""
    with site.engine.begin() as connection:
        history = training_history(connection, unit, site.as_of)
        signals = working_signals(history, unit)
        incumbent = registry.model_known_at(connection, unit.name, site.as_of)
        latest = next(iter(registry.service_models(connection, unit.name, 1)), None) if site.is_present else incumbent
        if site.is_present:
            record_sensor_faults(connection, site, unit, signals)
            if incumbent and (refusal := _check_data(connection, site, unit, history, signals, incumbent)):
                return refusal
        if latest and not search and latest.data_hash == data_hash(history, unit) and _loads(connection, latest):
            return f"nothing has changed since model {latest.id}"
        drift = measure_all_drift(connection, site, unit, signals)
        # While a model is pinned, its challengers carry the recipe on.
        basis = latest if latest and latest.decision == "held" else incumbent
        windows = load_table(connection, "windows", basis.id if basis else None)
        if basis is None:
            return Order(unit, history, search_because="first run", previous_windows=windows, drift=drift)
        order = Order(unit, history, basis.recipe, basis.search_model_id, "", windows, drift)
        if search or (latest and latest.decision == "rejected"):
            return replace(order, search_because="on request" if search else "the last refit was rejected")
        return replace(
            order, search_because=_search_trigger(site, order, registry.record(connection, basis.search_model_id))
        )


def _check_data(
    connection: Connection, site: Site, unit: AnyUnit, history: History, signals: pd.DataFrame, champion: ModelRecord
) -> str:
    problems = quarantine_bad_data(connection, site, unit, history, signals, champion)
    reason = problems and (
        f"the new data failed its checks, so model {champion.id} stays. {problems} Later retrains leave these values "
        "out. Correct them at the source, or declare the unit in the plant file."
    )
    note_outcome(connection, site, "data checks", unit.name, reason or None)
    if reason:
        registry.decide(connection, unit.name, champion.id, "kept", reason, site.now)
    return reason


def _loads(connection: Connection, record: ModelRecord) -> bool:
    try:
        load_model(connection, record)
    except UnloadableModel:
        return False
    return True


def _search_trigger(site: Site, order: Order, searched: ModelRecord) -> str:
    age = known_until(order.history) - searched.known_until
    if settings_hash(order.history, order.unit) != searched.settings_hash:
        return "the signals or their settings changed"
    # Half a day of slack keeps the search on the same night of the week.
    if age >= timedelta(days=site.plant.schedules.search_every_days, hours=-12):
        return "scheduled"
    if len(raw_signals(order.history)) > GROWTH_FOR_SEARCH * searched.history_rows:
        return "the history has grown"
    return "drift" if age >= DRIFT_SEARCH_GAP and needs_search(order.drift) else ""


def store_retrain(site: Site, order: Order, result: Fit) -> str:
    """Stores the model, its validation and the decision about it, all or nothing."""
    unit = order.unit
    lineage = lineage_of(site, order, result, "service" if site.is_present else "as-of")
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {unit.name}")
        model_id = save_fit(connection, order, result, lineage)
        action: Action | None = None
        reason = f"Fitted as of {site.plant.local(site.as_of)}; the champion is unchanged."
        if site.is_present:
            action, reason = _judge(registry.champion(connection, unit.name), result)
            registry.decide(connection, unit.name, model_id, action, reason, site.now)
            note_outcome(connection, site, "sanity checks", unit.name, reason if action == "rejected" else None)
        if action != "rejected":
            _fill_gaps(connection, unit, result, replace(lineage, search_model_id=lineage.search_model_id or model_id))
        prune_models(connection, unit.name, site.plant.keep_models)
    summary = result.training.model.recipe["summary"]
    return f"model {model_id} {action or 'stored'}: {summary}. {reason} Operating windows: {len(result.windows)}."


def save_fit(connection: Connection, order: Order, result: Fit, lineage: Lineage) -> int:
    training, is_replay = result.training, lineage.purpose == "backtest"
    model_id = save_model(connection, training.model, lineage, record_only=is_replay)
    save_table(connection, "model_metrics", model_id, training.metrics, stage="validation")
    save_table(connection, "shap_summaries", model_id, training.shap_summary)
    save_table(connection, "windows", model_id, result.windows)
    save_table(connection, "drift", model_id, order.drift)
    if result.search:
        save_table(connection, "model_metrics", model_id, result.search.candidates, stage="search")
    if not is_replay:
        save_findings(connection, model_id, (result.search.findings if result.search else {}) | training.findings)
    return model_id


def _judge(champion: ModelRecord | None, result: Fit) -> tuple[Action, str]:
    searched = result.search.reason if result.search else "Refit of the same recipe; data and sanity checks passed."
    if champion is None:
        return "promoted", f"First model. {searched}"
    if failure := sanity_failure(result.training):
        return "rejected", f"Model {champion.id} stays: {failure}"
    if champion.pinned:
        return "held", f"Model {champion.id} is pinned."
    return "promoted", searched


def _fill_gaps(connection: Connection, unit: AnyUnit, result: Fit, lineage: Lineage) -> None:
    """Validation predictions come from fits on earlier rows, not from the new model, so they get their own record."""
    validation = result.training.validation
    if validation.rows.empty:
        return
    folds = replace(result.training.model, trained_until=validation.rows[target_of(unit).time].min() - INSTANT)
    with connection.begin_nested() as attempt:
        folds_id = save_model(connection, folds, replace(lineage, purpose="validation"), record_only=True)
        if not store_predictions(connection, unit, validation, folds_id):
            attempt.rollback()


def refit_in_place(site: Site, unit: AnyUnit, broken: ModelRecord, cause: UnloadableModel) -> ModelRecord:
    """Fits a model's recipe again on the data that it saw, after its estimators stopped loading."""
    with site.engine.connect() as connection:
        history = training_history(connection, unit, broken.known_until)
        windows = load_table(connection, "windows", broken.id)
    order = Order(unit, history, broken.recipe, broken.search_model_id)
    result = replace(fit(order), windows=windows)
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {unit.name}")
        takes_over = site.is_present and registry.record(connection, broken.id).is_champion
        model_id = save_fit(
            connection, order, result, lineage_of(site, order, result, "service" if takes_over else "as-of")
        )
        if takes_over:
            reason = f"Refit of model {broken.id}, because {cause}"
            registry.decide(
                connection, unit.name, model_id, "pinned" if broken.pinned else "promoted", reason, site.now
            )
        return registry.record(connection, model_id)


def retrain(site: Site, unit: AnyUnit, *, search: bool = False) -> str:
    """All three parts in this process."""
    order = plan_retrain(site, unit, search=search)
    return order if isinstance(order, str) else store_retrain(site, order, fit(order))
