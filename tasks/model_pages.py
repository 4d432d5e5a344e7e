"""Readies the model that a monthly report describes."""

from db import registry
from db.latest import latest_time
from db.model_store import load_finding, save_findings
from models.common.findings import PaperProtocol
from plant.config import Unit
from plant.errors import NotEnoughData
from tasks.history import training_history
from tasks.serving import recipe_of
from tasks.site import Site, log
from tasks.trials import store_trials
from tasks.units import kind_of
from tasks.windows import follow_limits
lazy from tasks.training import retrain


def prepare_model_pages(site: Site, unit: Unit) -> None:
    """Gives a monthly report a model that saw nothing after its date, and the papers' own protocols for it."""
    with site.engine.connect() as connection:
        record = registry.model_known_at(connection, unit.name, site.as_of)
        trained_later = registry.champion(connection, unit.name) is not None
        has_data = latest_time(connection, unit, site.as_of) is not None
    if record is None and trained_later and has_data:
        log.info("%s: every stored model saw later data, so fitting one as of the report's date", unit.name)
        retrain(site, unit)
    kind = kind_of(unit)
    kind.catch_up(site)
    with site.engine.begin() as connection:
        follow_limits(connection, site, kind, site.as_of)
        store_trials(connection, site, kind)
    with site.engine.connect() as connection:
        record = registry.model_known_at(connection, unit.name, site.as_of)
        if record is None:
            raise NotEnoughData("there is no model for this date, so the report has no model pages.")
        recipe = recipe_of(kind, record)
        if recipe is None or load_finding(connection, record, PaperProtocol) is not None:
            return
        history = training_history(connection, kind, record.known_until)
    findings = kind.study(history, recipe, lambda step: log.info("%s: %s", unit.name, step))
    with site.engine.begin() as connection:
        save_findings(connection, record.id, findings)
