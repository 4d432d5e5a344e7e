"""A converter's heats with their limits, lab results and predictions, as far as was known at one moment."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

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
from templates.wording import counted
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

    @cached_property
    def heats(self) -> pd.DataFrame:
        """The period's own heats."""
        return self.all_heats[self.all_heats["tapped_at"].between(self.start, self.end, inclusive="left")]

    @cached_property
    def analysed(self) -> pd.DataFrame:
        """Those with a lab result."""
        return self.heats[~self.heats["pending"]]

    @cached_property
    def pending(self) -> pd.DataFrame:
        """Those without one."""
        return self.heats[self.heats["pending"]]

    @cached_property
    def judged(self) -> pd.DataFrame:
        """Those with a result and a limit."""
        return self.analysed.dropna(subset="limit_ppm")

    @cached_property
    def scored(self) -> pd.DataFrame:
        """Those with a result and a prediction."""
        return self.analysed.dropna(subset="predicted_ppm")

    @cached_property
    def misses(self) -> pd.DataFrame:
        """Those over their limit."""
        return self.heats[self.heats["over_limit"]]

    @property
    def worst_misses(self) -> pd.DataFrame:
        """The same, the furthest over its limit first."""
        return self.misses.loc[(self.misses["limit_ppm"] / self.misses["actual_ppm"]).sort_values(kind="stable").index]

    @property
    def miss_rate(self) -> float:
        """The share of the judged heats that missed."""
        return float(self.judged["over_limit"].mean())

    @property
    def silent(self) -> bool:
        """Whether the latest heat was already stale when the log ends."""
        return self.latest_tap is None or self.end - self.latest_tap > timedelta(hours=self.unit.stale_after_h)

    @cached_property
    def signals(self) -> pd.DataFrame:
        return self.history.inputs[self.history.inputs["tapped_at"] < self.end].set_index("tapped_at")

    def suspects(self) -> pd.DataFrame:
        try:
            return suspect_values(self.signals.reset_index(), self.unit, self.model_state)
        except UnloadableModel:
            return suspect_values(self.signals.reset_index(), self.unit)

    def gaps(self) -> list[DataProblem]:
        problems = []
        if self.silent:
            problems.append(DataProblem("All signals", "no recent heats", say("pages.silent", log=self)))
        if unpredicted := self.heats["predicted_ppm"].isna().sum():
            what = f"none for {counted(unpredicted, 'heat')}"
            problems.append(DataProblem("Predictions", what, say("pages.unpredicted")))
        return problems

    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        return heat_departures(windows, self.history.inputs.loc[self.heats.index], self.heats["regime"], self.unit)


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
    relines = undated_relines(history, unit)
    found = [Event(at=at, kind="reline", note=say("converter.reline", vessel=vessel)) for at, vessel in relines]
    events = sorted([*unit.events, *found], key=lambda event: event.at)
    state = heat_predictions.model_state(connection, unit, as_of)
    return HeatLog(unit, start, end, events, history, heats, latest_tap, state)
