"""A retrain's two ends: deciding what to fit, and storing and promoting the result."""

from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection

from db import registry
from db.engine import lock_until_commit
from db.model_store import Lineage, prune_models, save_findings, save_model, save_table
from db.registry import Action, ModelRecord, Validation
from models.common.contracts import INSTANT
from models.common.promotion import SearchTrigger, promotion, search_trigger
from plant.config import Unit
from plant.errors import UnloadableModel
from tasks.checking import Blocked, check_data
from tasks.drift import measure_all_drift
from tasks.fitting import FitRequest, FitResult, fit, lineage_of
from tasks.history import data_hash, settings_hash, training_history
from tasks.mail import note_outcome
from tasks.serving import open_model, recipe_of
from tasks.site import Site
from tasks.trials import store_trials
from tasks.units import AnyKind, kind_of
from tasks.windows import load_windows, worded
from templates.sentences import say


@dataclass(frozen=True)
class Unchanged:
    """A refit would give the same model."""

    model_id: int

    @property
    def sentence(self) -> str:
        return say("models.unchanged", model_id=self.model_id)


@dataclass(frozen=True)
class Retrained:
    model_id: int
    action: Action | None
    """None for a fit as of a past time, on which nothing is decided."""
    reason: str
    summary: str
    windows: int
    error_unit: str
    errors: Validation | None
    last_errors: Validation | None
    """Of the model that served before."""

    @property
    def sentence(self) -> str:
        return say("models.retrained", outcome=self)


def plan_retrain(site: Site, unit: Unit, *, search: bool = False) -> FitRequest | Unchanged | Blocked:
    """Returns what to fit, or why nothing is fitted."""
    kind = kind_of(unit)
    with site.engine.begin() as connection:
        history = training_history(connection, kind, site.as_of)
        signals = kind.working_signals(history)
        incumbent = registry.model_known_at(connection, unit.name, site.as_of)
        latest = registry.latest_fit(connection, unit.name) if site.is_present else incumbent
        if site.is_present and (blocked := check_data(connection, site, kind, history, signals, incumbent)):
            return blocked
        if latest and not search and latest.data_hash == data_hash(kind, history) and _opens(connection, kind, latest):
            return Unchanged(latest.id)
        drift = measure_all_drift(connection, site, kind, signals)
        # While a model is pinned, its challengers carry the recipe on.
        basis = latest if latest and latest.decision == "held" else incumbent
        windows = load_windows(connection, basis)
        if basis is None:
            return FitRequest(kind, history, None, None, SearchTrigger.FIRST_RUN, windows, drift)
        searched = registry.record(connection, basis.search_model_id)
    trigger = search_trigger(
        settings_changed=settings_hash(kind, history) != searched.settings_hash,
        age=kind.known_until(history) - searched.known_until,
        every=timedelta(days=site.plant.schedules.search_every_days),
        growth=len(kind.raw_signals(history)) / searched.history_rows,
        drifted=bool((drift["status"] == "drifted").any()),
    )
    if search or (latest and latest.decision == "rejected"):
        trigger = SearchTrigger.REQUESTED if search else SearchTrigger.REFIT_REJECTED
    return FitRequest(kind, history, recipe_of(kind, basis), basis.search_model_id, trigger, windows, drift)


def _opens(connection: Connection, kind: AnyKind, record: ModelRecord) -> bool:
    try:
        open_model(connection, kind, record)
    except UnloadableModel:
        return False
    return True


def store_retrain(site: Site, request: FitRequest, result: FitResult) -> Retrained:
    """Stores the model, its validation and the decision about it, all or nothing, and returns that decision."""
    kind, name = request.kind, request.kind.unit.name
    lineage = lineage_of(site, request, result, "service" if site.is_present else "as-of")
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {name}")
        last = registry.model_known_at(connection, name, site.as_of)
        model_id = save_fit(connection, request, result, lineage)
        action: Action | None = None
        reason = say("models.as_of", moment=site.plant.local(site.as_of))
        if site.is_present:
            champion = registry.champion(connection, name)
            verdict = promotion(result.training, has_champion=bool(champion), pinned=bool(champion and champion.pinned))
            action, champion_id = verdict.action, champion and champion.id
            reason = say(
                "models.decision", promotion=verdict, champion_id=champion_id, search_reason=lineage.search_reason
            )
            registry.decide(connection, name, model_id, action, reason, site.now)
            note_outcome(connection, site, "sanity checks", name, reason if action == "rejected" else None)
        if action != "rejected":
            _fill_gaps(connection, kind, result, replace(lineage, search_model_id=lineage.search_model_id or model_id))
        store_trials(connection, site, kind, keep_closed=result.search is None)
        prune_models(connection, name, site.plant.keep_models)
        validations = registry.validations(connection, [model_id, *([last.id] if last else [])])
    kind.catch_up(site)
    errors = {each.model_id: each for each in validations if each.segment == kind.headline_segment}
    summary, last_errors = result.training.model.recipe["summary"], errors.get(last.id) if last else None
    return Retrained(
        model_id, action, reason, summary, len(result.windows), kind.error_unit, errors.get(model_id), last_errors
    )


def save_fit(connection: Connection, request: FitRequest, result: FitResult, lineage: Lineage) -> int:
    """Stores a model with the tables that describe it, and returns its number."""
    training, is_replay = result.training, lineage.purpose == "backtest"
    model_id = save_model(connection, training.model, lineage, record_only=is_replay)
    save_table(connection, "model_metrics", model_id, training.metrics, stage="validation")
    save_table(connection, "shap_summaries", model_id, training.shap_summary)
    save_table(connection, "windows", model_id, worded(result.windows, request.kind.unit))
    save_table(connection, "drift", model_id, request.drift)
    if result.search:
        save_table(connection, "model_metrics", model_id, result.search.candidates, stage="search")
    if not is_replay:
        save_findings(connection, model_id, (result.search.findings if result.search else {}) | training.findings)
    return model_id


def _fill_gaps(connection: Connection, kind: AnyKind, result: FitResult, lineage: Lineage) -> None:
    """Validation predictions come from fits on earlier rows, not from the new model, so they get their own record."""
    validation = result.training.validation
    if validation.rows.empty:
        return
    times = validation.rows["time"]
    folds = replace(result.training.model, trained_until=times.min() - INSTANT)
    # On most nights scoring has predicted every row, and none need be worded and sent to the database.
    stored = kind.scored(connection, times.min())["time"].value_counts()
    lacking = times.map(times.value_counts()) > stored.reindex(times, fill_value=0).to_numpy()
    validation = replace(validation, rows=validation.rows[lacking], shap=validation.shap[lacking])
    with connection.begin_nested() as attempt:
        folds_id = save_model(connection, folds, replace(lineage, purpose="validation"), record_only=True)
        if not kind.store_predictions(connection, validation, folds_id):
            attempt.rollback()


def refit_in_place(site: Site, kind: AnyKind, broken: ModelRecord, cause: UnloadableModel) -> ModelRecord:
    """Fits a model that no longer loads again, on the data that it saw, and returns the new record."""
    name = kind.unit.name
    with site.engine.connect() as connection:
        history = training_history(connection, kind, broken.known_until)
        windows = load_windows(connection, broken)
    try:
        request = FitRequest(kind, history, recipe_of(kind, broken), broken.search_model_id, previous_windows=windows)
        result = fit(request)
    except UnloadableModel:
        # The recipe itself names something unknown.
        request = FitRequest(kind, history, previous_windows=windows)
        result = fit(request)
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {name}")
        takes_over = site.is_present and registry.record(connection, broken.id).is_champion
        lineage = lineage_of(site, request, result, "service" if takes_over else "as-of")
        model_id = save_fit(connection, request, result, lineage)
        if takes_over:
            reason = say("models.refit", model_id=broken.id, cause=cause)
            registry.decide(connection, name, model_id, "pinned" if broken.pinned else "promoted", reason, site.now)
        return registry.record(connection, model_id)


def retrain(site: Site, unit: Unit, *, search: bool = False) -> Retrained | Unchanged | Blocked:
    """Plans, fits and stores in this process, and returns the outcome."""
    plan = plan_retrain(site, unit, search=search)
    return store_retrain(site, plan, fit(plan)) if isinstance(plan, FitRequest) else plan
