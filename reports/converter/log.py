"""A converter's heats with their limits, lab results and predictions, as far as was known at one moment."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions
from db.heats import judged_heats, load_heats
from db.latest import latest_time
from models.advice.windows.adherence import heat_departures
from models.common.contracts import Json
from models.phosphorus.limits import FLAG_CHANCE
from models.phosphorus.linings import undated_relines
from plant.config import Converter
from plant.entries import Event
from plant.errors import UnloadableModel
from plant.identity import heat_number
from plant.records import Heats
from reports.log import DataProblem, Log
from templates.sentences import say
from templates.wording import Clock, counted
lazy from models.phosphorus.serving.suspects import suspect_values


@dataclass(frozen=True)
class HeatLog(Log):
    closed = "left"
    row_noun = "heat"

    unit: Converter
    history: Heats
    all_heats: pd.DataFrame
    """On the index of its inputs: the columns of `judged_heats` and `heat_predictions`, number, pending and flagged."""
    latest_tap: datetime | None
    model_state: Json | None
    """That of the serving model, for the values that it blanks."""

    def during(self, start: datetime, end: datetime) -> HeatLog:
        return replace(self, start=start, end=end)

    @property
    def heats(self) -> pd.DataFrame:
        return self.all_heats[self.all_heats["tapped_at"].between(self.start, self.end, inclusive="left")]

    @property
    def inputs(self) -> pd.DataFrame:
        return self.history.inputs.loc[self.heats.index]

    @property
    def judged(self) -> pd.DataFrame:
        return self.heats.dropna(subset=["actual_ppm", "limit_ppm"])

    @property
    def misses(self) -> pd.DataFrame:
        return self.heats.query("over_limit")

    @property
    def worst_misses(self) -> pd.DataFrame:
        """The furthest over its limit first."""
        misses = self.misses
        return misses.loc[(misses["limit_ppm"] / misses["actual_ppm"]).sort_values(kind="stable").index]

    @property
    def miss_rate(self) -> float:
        return float(self.judged["over_limit"].mean())

    @property
    def pending(self) -> pd.DataFrame:
        return self.heats.query("pending")

    @property
    def scored(self) -> pd.DataFrame:
        return self.heats.dropna(subset=["actual_ppm", "predicted_ppm"])

    @property
    def silent(self) -> bool:
        """Whether the latest heat was already stale when the log ends."""
        return self.latest_tap is None or self.end - self.latest_tap > timedelta(hours=self.unit.stale_after_h)

    @property
    def events(self) -> list[Event]:
        """The plant file's, and a reline wherever the lining's age starts again."""
        relines = undated_relines(self.history, self.unit)
        found = [Event(at=at, kind="reline", note=say("converter.reline", vessel=vessel)) for at, vessel in relines]
        return sorted([*self.unit.events, *found], key=lambda event: event.at)

    @property
    def signals(self) -> pd.DataFrame:
        return self.history.inputs[self.history.inputs["tapped_at"] < self.end].set_index("tapped_at")

    @property
    def suspects(self) -> pd.DataFrame:
        inputs = self.history.inputs[self.history.inputs["tapped_at"] < self.end]
        try:
            return suspect_values(inputs, self.unit, self.model_state).reset_index(drop=True)
        except UnloadableModel:
            return suspect_values(inputs, self.unit).reset_index(drop=True)

    def gaps(self, clock: Clock) -> list[DataProblem]:
        problems = []
        if self.silent:
            latest = (
                f"The latest was tapped {clock.date_time(self.latest_tap)}." if self.latest_tap else "None is stored."
            )
            problems.append(DataProblem("All signals", "no recent heats", f"{latest} Is the unit down, or its feed?"))
        if unpredicted := int(self.heats["predicted_ppm"].isna().sum()):
            detail = "Not scored yet, or used to train the model. They still count against their limits."
            problems.append(DataProblem("Predictions", f"none for {counted(unpredicted, 'heat')}", detail))
        return problems

    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        return heat_departures(windows, self.inputs, self.heats["regime"], self.unit)


def read_heat_log(connection: Connection, unit: Converter, start: datetime, end: datetime, as_of: datetime) -> HeatLog:
    """Returns the heats tapped in [start, end), with the results known by `as_of`."""
    history = load_heats(connection, unit, start, as_of)
    inputs = history.inputs[history.inputs["tapped_at"] < end]
    history = replace(history, inputs=inputs)
    predictions = heat_predictions.heat_predictions(connection, unit.name, inputs["heat_id"].tolist())
    heats = judged_heats(unit, history).join(predictions.set_index("heat_id"), on="heat_id")
    heats = heats.fillna({"regime": "", "origin": ""}).assign(
        number=heats["heat_id"].map(heat_number),
        pending=heats["actual_ppm"].isna(),
        flagged=heats["chance_over_limit"] >= FLAG_CHANCE,
        unfamiliar=heats["unfamiliar"].eq(True),
    )
    latest_tap = latest_time(connection, unit, min(end, as_of))
    return HeatLog(unit, start, end, history, heats, latest_tap, heat_predictions.model_state(connection, unit, as_of))
