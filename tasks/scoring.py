"""Predicts every hour or heat that has no prediction yet."""

from dataclasses import dataclass

from db.latest import latest_time
from plant.config import Unit
from plant.errors import NotEnoughData
from tasks.feeds import FeedFault, feed_fault
from tasks.history import load_history
from tasks.mail import note_outcome
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of
from tasks.units.contract import Loaded
from templates.sentences import say


@dataclass(frozen=True)
class Scored:
    added: int
    model_id: int
    fault: FeedFault | None

    @property
    def sentence(self) -> str:
        made = say("models.scored", added=self.added, model_id=self.model_id)
        return f"{self.fault.sentence} {made}" if self.fault else made


def score(site: Site, unit: Unit) -> Scored:
    """Stores the missing predictions, and returns how many there were."""
    kind = kind_of(unit)
    with site.engine.begin() as connection:
        latest = latest_time(connection, unit, site.as_of)
        if latest is None:
            raise NotEnoughData("there is no data.", f"Run `tuyere import {unit.name} FILE…`.")
        fault = feed_fault(connection, site.plant, unit, site.as_of)
        note_outcome(connection, site, "feed", unit.name, fault.sentence if fault else None)
    record, model = serving_model(site, kind)
    added, history = 0, None
    with site.engine.begin() as connection:
        since = kind.unscored_since(connection, record, site.as_of)
        if since is not None and since <= latest:
            history = load_history(connection, kind, since - kind.lookback, site.as_of)
            predictions = kind.predict(model, history, since)
            live_from = kind.live_from(latest, site.now) if site.is_present and not fault else None
            added = kind.store_predictions(connection, predictions, record.id, live_from=live_from)
        if site.is_present:
            kind.after_scoring(connection, site, record, latest, fault)
    kind.catch_up(site, Loaded(record, model, since, history))
    return Scored(added, record.id, fault)
