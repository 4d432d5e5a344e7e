"""A blast furnace, whose permeability index is forecast every hour."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import forecasts
from db.episodes import derive_episodes
from db.hours import derive_hours, known_readings
from db.model_store import load_table
from db.quarantine import Quarantine
from db.registry import ModelRecord
from models.common.contracts import INSTANT, Json, Model, Predictions, Progress, Search, Training
from models.common.findings import Findings
from models.permeability import system
from models.permeability.hours import HOUR, INDEX, hourly, while_running
from models.permeability.selection import FOLDS, MIN_SEARCH_ROWS, SignalUse
from models.permeability.state import State
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Readings
from tasks.answers import Answer
from tasks.feeds import FeedFault
from tasks.furnace_state import present_state
from tasks.history import training_history
from tasks.site import Site
from tasks.units.contract import Desk, UnitKind
from tasks.warnings import queue_warning, worded
from templates.sentences import say
lazy from models.advice.observations import Observations, hour_observations
lazy from models.advice.windows.furnace import furnace_windows
lazy from reports.furnace.month import FurnaceMonth
lazy from reports.furnace.shift import FurnaceShift
lazy from reports.monthly.unit_month import UnitMonth
lazy from reports.occasion import Occasion
lazy from reports.shift import UnitShift
lazy from tasks.furnace_what_if import FurnaceDesk

LATE_HOURS = timedelta(hours=12)
"""Hours whose readings came late are filled this far back; the nightly validation fills the rest."""


class FurnaceKind(UnitKind[Furnace, Readings]):
    lookback = system.LOOKBACK
    row_span = HOUR - timedelta(seconds=1)
    headline_segment = "4 h"
    error_unit = "index units"

    def derive(self, connection: Connection, since: datetime) -> None:
        derive_episodes(connection, self.unit, derive_hours(connection, self.unit, since))

    def refresh(self, connection: Connection, site: Site) -> None:
        derive_episodes(connection, self.unit, derive_hours(connection, self.unit))

    def load(self, connection: Connection, since: datetime, until: datetime, known_by: datetime | None) -> Readings:
        return known_readings(connection, self.unit, since, until, known_by)

    def without(self, history: Readings, quarantine: Quarantine) -> Readings:
        if quarantine.signal not in history:
            return history
        values = history[quarantine.signal]
        return history.assign(**{quarantine.signal: values.mask(quarantine.covers(history.index.to_series(), values))})

    def frames(self, history: Readings) -> list[pd.DataFrame]:
        return [history]

    def raw_signals(self, history: Readings) -> pd.DataFrame:
        return history

    def working_signals(self, history: Readings) -> pd.DataFrame:
        return while_running(hourly(history, self.unit)).dropna(how="all")

    def known_until(self, history: Readings) -> datetime:
        return pd.DatetimeIndex(history.index)[-1]

    def search(self, history: Readings, incumbent: Json | None, progress: Progress) -> Search:
        chosen = system.search(history, self.unit, incumbent, progress)
        summary = say("furnace.recipe", names=chosen.recipe.leading(), ground=chosen.ground)
        reason = say("furnace.search", chosen=chosen, folds=FOLDS, fewest=MIN_SEARCH_ROWS)
        findings: Findings = {SignalUse: SignalUse.table(chosen.signals)}
        return Search(chosen.recipe.dump() | {"summary": summary}, reason, chosen.candidates, findings)

    def train(self, history: Readings, recipe: Json, progress: Progress) -> Training:
        training = system.train(history, self.unit, recipe, progress)
        summary = training.shap_summary
        summary = summary.assign(note=summary["signal"].map({INDEX: say("furnace.index_note")}).fillna(""))
        return replace(training, validation=worded(training.validation, self.unit), shap_summary=summary)

    def check(self, model: Model) -> None:
        State.of(model)

    def upgrade(self, model: Model) -> Model:
        return system.upgrade(model)

    def advise(self, model: Model, history: Readings, previous: Findings) -> Findings:
        return furnace_windows(hourly(history, self.unit), self.unit, previous)

    def observations(self, history: Readings) -> Observations:
        return hour_observations(hourly(history, self.unit), self.unit)

    def predict(self, model: Model, history: Readings, since: datetime) -> Predictions:
        predictions = worded(system.predict(model, history, self.unit, since), self.unit)
        # The last training hour can be forecast from, but its own index was trained on.
        later = predictions.rows["target_time"] > model.trained_until
        return replace(predictions, rows=predictions.rows[later], shap=predictions.shap[later])

    def study(self, history: Readings, recipe: Json, progress: Progress) -> Findings:
        return system.study(history, self.unit, recipe, progress)

    def unscored_since(self, connection: Connection, record: ModelRecord, as_of: datetime) -> datetime:
        scored_until = forecasts.latest_issue(connection, self.unit, as_of) or record.trained_until
        return max(record.trained_until, scored_until - LATE_HOURS)

    def live_from(self, latest: datetime, now: datetime) -> datetime:
        # Only the newest hour is forecast live: for any earlier one, the next hour is known already.
        return latest - HOUR + INSTANT

    def store_predictions(
        self,
        connection: Connection,
        predictions: Predictions,
        model_id: int,
        *,
        live_from: datetime | None = None,
        only_gaps: bool = True,
    ) -> int:
        return forecasts.store(connection, self.unit, predictions, model_id, live_from, only_gaps)

    def delete_replays(self, connection: Connection, since: datetime) -> None:
        forecasts.delete(connection, self.unit, since)

    def scored(self, connection: Connection, since: datetime, *, replays: bool = False) -> pd.DataFrame:
        return forecasts.scored(connection, self.unit, since, replays=replays)

    def watched(self, scored: pd.DataFrame) -> pd.DataFrame:
        return scored[scored["segment"] == "1 h"]

    def after_scoring(
        self, connection: Connection, site: Site, record: ModelRecord, latest: datetime, fault: FeedFault | None
    ) -> None:
        if fault is None:
            queue_warning(connection, site, self.unit, latest)
            return
        hour = hour_ends(pd.DatetimeIndex([site.now - HOUR + INSTANT]), self.unit)
        message = say("furnace.no_feed", fault=fault.sentence)
        warning = pd.DataFrame({"issued_at": hour, "kind": "no_forecast", "message": message})
        predictions = Predictions(pd.DataFrame(), pd.DataFrame(), warning)
        self.store_predictions(connection, predictions, record.id, live_from=hour[0])

    def state(self, connection: Connection, site: Site) -> Answer:
        return present_state(connection, site, self.unit)

    def desk(self, connection: Connection, site: Site, record: ModelRecord, model: Model) -> Desk:
        readings, windows = training_history(connection, self, site.as_of), load_table(connection, "windows", record.id)
        return FurnaceDesk(site.plant, self.unit, model, readings, windows)

    def shift_pages(self, occasion: Occasion) -> UnitShift:
        return FurnaceShift(occasion, self.unit)

    def month_pages(self, occasion: Occasion) -> UnitMonth:
        return FurnaceMonth(occasion, self.unit)


KIND = FurnaceKind
