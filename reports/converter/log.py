"""A converter's heats with their limits, lab results and predictions, as far as was known at one moment."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions
from db.heats import load_heats
from db.latest import latest_time
from models.advice.windows.adherence import heat_departures
from models.common.explanations import BASE
from models.phosphorus.features import feature_signals, heat_features
from models.phosphorus.history import since_reline
from models.phosphorus.labels import REGIME, labels
from models.phosphorus.limits import FLAG_CHANCE
from plant.config import Converter, Event
from reports.log import DataProblem, Log
from templates.wording import Clock, clipped, counted, in_sentence, setting

MOST_REASONS = 3
SMALLEST_REASON_PPM = 0.5


@dataclass(frozen=True)
class HeatLog(Log):
    closed = "left"

    unit: Converter
    all_inputs: pd.DataFrame
    """As `Heats.inputs`."""
    all_heats: pd.DataFrame
    """On the same index: heat_id, tapped_at, grade, limit_ppm, actual_ppm, lab_at, off_limit, pending, flagged,
    reasons, and the columns of `heat_predictions.heat_predictions`, which are blank for a heat with no prediction."""
    latest_tap: datetime | None

    def during(self, start: datetime, end: datetime) -> "HeatLog":
        return replace(self, start=start, end=end)

    @property
    def heats(self) -> pd.DataFrame:
        return self.all_heats[self.all_heats["tapped_at"].between(self.start, self.end, inclusive="left")]

    @property
    def inputs(self) -> pd.DataFrame:
        return self.all_inputs.loc[self.heats.index]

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
        aged = self.all_inputs.reindex(columns=["tapped_at", "age"]).dropna().reset_index(drop=True)
        starts = pd.Series(since_reline(aged["age"]))
        # A start that the next heat takes back was a mistyped age.
        resets = starts[(starts > 0) & (starts == starts.shift(-1).fillna(starts))].unique()
        relines = [event.at for event in self.unit.events if event.kind == "reline"]
        found = [
            Event(at=tapped_at, kind="reline", note="the lining's age started again")
            for tapped_at in aged["tapped_at"][resets]
            if all(abs(tapped_at - at) > timedelta(days=14) for at in relines)
        ]
        return sorted([*self.unit.events, *found], key=lambda event: event.at)

    @property
    def signals(self) -> pd.DataFrame:
        return self.all_inputs[self.all_inputs["tapped_at"] < self.end].set_index("tapped_at")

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
    worrying = heats[heats["off_limit"] | heats["flagged"]]
    heats["reasons"] = _what_raised_p(connection, unit, worrying, inputs).reindex(heats.index, fill_value="")
    return HeatLog(unit, start, end, inputs, heats, latest_time(connection, unit, min(end, as_of)))


def _what_raised_p(
    connection: Connection, unit: Converter, heats: pd.DataFrame, inputs: pd.DataFrame
) -> "pd.Series[str]":
    """The largest upward contributions, as in "low lime 21 kg/t (+27 ppm)". Low and high are for the grade."""
    if heats.empty:
        return pd.Series(dtype=str)
    shap = heat_predictions.heat_contributions(connection, unit.name, heats["heat_id"].tolist())
    shap = shap[(shap["shap"] >= SMALLEST_REASON_PPM) & ~shap["signal"].isin([BASE, REGIME])]
    shap = shap.merge(heats[["heat_id", "origin"]].reset_index(names="row")).groupby("row").head(MOST_REASONS)
    values, signals, label = heat_features(inputs, unit), feature_signals(unit), labels(unit)
    usual = values.groupby(inputs["grade"]).transform("median")
    reasons = defaultdict(list)
    for row, name, ppm in zip(shap["row"], shap["signal"], shap["shap"], strict=True):
        words = clipped(in_sentence(label.get(name, name)), 34)
        if name in values and pd.notna(value := values[name][row]):
            side = "low " if value < usual[name][row] else "high " if value > usual[name][row] else ""
            words = side + setting(signals[name], value)
        reasons[row].append(f"{words} (+{ppm:.0f} ppm)")
    return pd.Series({row: "; ".join(parts) for row, parts in reasons.items()}, dtype=str)
