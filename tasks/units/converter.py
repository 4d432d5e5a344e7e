"""A converter, whose end-point phosphorus is predicted for every heat."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions
from db.charges import forget_outdated
from db.heats import load_heats
from db.observations import refresh_heats
from db.quarantine import Quarantine
from db.registry import ModelRecord
from models.common.contracts import Json, Model, Predictions, Progress, Search, Training
from models.common.findings import Findings
from models.phosphorus import system
from models.phosphorus.chemistry import MECHANISMS
from models.phosphorus.recipe import Recipe
from plant.config import Converter
from plant.records import Heats
from tasks.answers import Answer
from tasks.heat_words import worded
from tasks.site import Site
from tasks.units.contract import Desk, Loaded, UnitKind
from templates.sentences import say
lazy from models.advice.observations import Observations, heat_observations
lazy from models.advice.windows.converter import converter_windows
lazy from reports.converter.month import ConverterMonth
lazy from reports.converter.shift import ConverterShift
lazy from reports.monthly.unit_month import UnitMonth
lazy from reports.occasion import Occasion
lazy from reports.shift import UnitShift
lazy from tasks.charge_records import catch_up
lazy from tasks.heat_planning import HeatPlanning
lazy from tasks.heat_state import converter_state

LIVE_HEATS = timedelta(hours=2)
"""A heat counts as live when the hourly run after its tap, or the next, predicts it."""


class ConverterKind(UnitKind[Converter, Heats]):
    lookback = system.LOOKBACK
    headline_segment = "all"
    error_unit = "ppm"
    questions = ("what-if", "advise", "heat")

    def refresh(self, connection: Connection, site: Site) -> None:
        refresh_heats(connection, site.plant, self.unit)
        forget_outdated(connection, self.unit)

    def load(self, connection: Connection, since: datetime, until: datetime, known_by: datetime | None) -> Heats:
        return load_heats(connection, self.unit, since, until, known_by)

    def without(self, history: Heats, quarantine: Quarantine) -> Heats:
        inputs, labs, signal = history.inputs, history.labs, quarantine.signal
        if signal == "p_ppm":
            tapped_at = labs["heat_id"].map(inputs.set_index("heat_id")["tapped_at"])
            labs = labs[~quarantine.covers(tapped_at, labs["p_ppm"])]
        elif signal in inputs:
            values = inputs[signal]
            inputs = inputs.assign(**{signal: values.mask(quarantine.covers(inputs["tapped_at"], values))})
        return replace(history, inputs=inputs, labs=labs)

    def frames(self, history: Heats) -> list[pd.DataFrame]:
        return [history.inputs, history.labs, history.categories]

    def raw_signals(self, history: Heats) -> pd.DataFrame:
        signals = history.inputs.assign(p_ppm=history.latest_p_ppm())
        return signals.drop(columns=["heat_id", "grade"]).set_index("tapped_at")

    def known_until(self, history: Heats) -> datetime:
        return pd.DatetimeIndex([history.inputs["tapped_at"].max(), *history.labs["known_at"].tail(1)]).max()

    def search(self, history: Heats, incumbent: Json | None, progress: Progress) -> Search:
        found = system.search(history, self.unit, incumbent, progress)
        recipe = Recipe.load(found.recipe)
        summary = say("converter.recipe", name=recipe.name, regimes=recipe.partition.names)
        reason = say("converter.search", contest=found.contest, incumbent=found.incumbent)
        return Search(found.recipe | {"summary": summary}, reason, found.candidates, found.findings)

    def train(self, history: Heats, recipe: Json, progress: Progress) -> Training:
        training = system.train(history, self.unit, recipe, progress)
        summary = training.shap_summary
        against = summary[["signal", "expected_direction"]].dropna()
        for row, signal, expected in against.itertuples():
            summary.loc[row, "note"] = say(
                "converter.against_chemistry", mechanism=MECHANISMS[signal], expected=expected
            )
        return replace(training, shap_summary=summary.astype({"expected_direction": "Int64"}))

    def advise(self, model: Model, history: Heats, previous: Findings) -> Findings:
        return converter_windows(history, self.unit, system.regimes(model, history.inputs, self.unit), previous)

    def predict(self, model: Model, history: Heats, since: datetime) -> Predictions:
        return system.predict(model, history, self.unit, since)

    def study(self, history: Heats, recipe: Json, progress: Progress) -> Findings:
        return system.study(history, self.unit, recipe, progress)

    def check(self, model: Model) -> None:
        system.check(model)

    def upgrade(self, model: Model) -> Model:
        return system.upgrade(model)

    def upgrade_recipe(self, recipe: Json) -> Json:
        return system.upgrade_recipe(recipe)

    def unscored_since(self, connection: Connection, record: ModelRecord, as_of: datetime) -> datetime | None:
        return heat_predictions.first_unpredicted_tap(connection, self.unit, record.trained_until, as_of)

    def live_from(self, latest: datetime, now: datetime) -> datetime:
        return now - LIVE_HEATS

    def store_predictions(
        self,
        connection: Connection,
        predictions: Predictions,
        model_id: int,
        *,
        live_from: datetime | None = None,
        only_gaps: bool = True,
    ) -> int:
        predictions = replace(
            predictions, rows=predictions.rows.assign(reasons=worded(predictions.rows["reasons"], self.unit))
        )
        return heat_predictions.store(connection, self.unit, predictions, model_id, live_from, only_gaps)

    def delete_replays(self, connection: Connection, since: datetime) -> None:
        heat_predictions.delete(connection, self.unit, since)

    def scored(self, connection: Connection, since: datetime, *, replays: bool = False) -> pd.DataFrame:
        return heat_predictions.scored(connection, self.unit, since, replays=replays)

    def catch_up(self, site: Site, loaded: Loaded[Heats] | None = None) -> None:
        catch_up(site, self, loaded)

    def observations(self, history: Heats) -> Observations:
        return heat_observations(history, self.unit)

    def state(self, connection: Connection, site: Site) -> Answer:
        return converter_state(connection, site, self.unit)

    def desk(self, connection: Connection, site: Site, record: ModelRecord, model: Model) -> Desk:
        return HeatPlanning(connection, site, self.unit, record, model)

    def shift_pages(self, occasion: Occasion) -> UnitShift:
        return ConverterShift(occasion, self.unit)

    def month_pages(self, occasion: Occasion) -> UnitMonth:
        return ConverterMonth(occasion, self.unit)


KIND = ConverterKind
