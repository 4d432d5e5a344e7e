"""A converter's heats with their limits, lab results and predictions, as far as was known at one moment."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions
from db.heats import load_heats
from db.latest import latest_time
from models.advice.windows.adherence import heat_departures
from models.phosphorus.limits import FLAG_CHANCE
from models.phosphorus.linings import undated_relines
from plant.config import Converter, Event
from plant.records import Heats
from reports.log import DataProblem, Log
from templates.wording import Clock, counted


@dataclass(frozen=True)
class HeatLog(Log):
    closed = "left"

    unit: Converter
    history: Heats
    all_heats: pd.DataFrame
    """On the index of its inputs: heat_id, tapped_at, grade, limit_ppm, actual_ppm, lab_at, off_limit, pending,
    flagged, and the columns of `heat_predictions.heat_predictions`, which are blank for a heat with no prediction."""
    latest_tap: datetime | None

    def during(self, start: datetime, end: datetime) -> "HeatLog":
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
        return self.heats.query("off_limit")

    @property
    def worst_misses(self) -> pd.DataFrame:
        """The furthest over its limit first."""
        misses = self.misses
        return misses.loc[(misses["limit_ppm"] / misses["actual_ppm"]).sort_values(kind="stable").index]

    @property
    def miss_rate(self) -> float:
        return float(self.judged["off_limit"].mean())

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
        note = "the lining's age started again"
        found = [Event(at=at, kind="reline", note=note) for at in undated_relines(self.history, self.unit)]
        return sorted([*self.unit.events, *found], key=lambda event: event.at)

    @property
    def signals(self) -> pd.DataFrame:
        return self.history.inputs[self.history.inputs["tapped_at"] < self.end].set_index("tapped_at")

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
    history = load_heats(connection, unit, start, as_of)
    inputs = history.inputs[history.inputs["tapped_at"] < end]
    lab_at = history.labs.groupby("heat_id")["known_at"].max().rename("lab_at")
    predictions = heat_predictions.heat_predictions(connection, unit.name, inputs["heat_id"].tolist())
    heats = (
        inputs[["heat_id", "tapped_at", "grade"]]
        .assign(
            limit_ppm=inputs["grade"].map(unit.turndown_limit_ppm).astype(float),
            actual_ppm=history.latest_p_ppm().loc[inputs.index].round(6),
        )
        .join(lab_at, on="heat_id")
        .join(predictions.set_index("heat_id"), on="heat_id")
        .fillna({"regime": "", "origin": ""})
    )
    heats = heats.assign(
        off_limit=heats["actual_ppm"] > heats["limit_ppm"],
        pending=heats["actual_ppm"].isna(),
        flagged=heats["chance_over_limit"] >= FLAG_CHANCE,
        unfamiliar=heats["unfamiliar"].eq(True),
    )
    return HeatLog(
        unit, start, end, replace(history, inputs=inputs), heats, latest_time(connection, unit, min(end, as_of))
    )
