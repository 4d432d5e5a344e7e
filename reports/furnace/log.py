"""What a furnace did and what was forecast for it, as far as was known at one moment."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db import forecasts as db_forecasts
from db.latest import latest_time
from db.readings import load_readings
from models.advice.windows.adherence import furnace_departures
from models.permeability.hours import DROP, FLOW, HOUR, INDEX, MEMORY, hourly
from plant.config import Event, Furnace
from plant.hours import hour_ends
from reports.log import DataProblem, Log
from templates.wording import Clock, counted, listed, sentence

LONGEST_HORIZON = timedelta(hours=8)
WARNING_NAMES = {
    "tight": "Risk of running tight",
    "channelling": "Possible channelling",
    "high_pressure_drop": "High pressure drop",
    "reduced_wind": "Reduced wind",
    "no_forecast": "No forecast",
}


@dataclass(frozen=True)
class Episode:
    """Consecutive hours with one kind of warning."""

    kind: str
    first: datetime
    last: datetime
    hours: int
    chance: float
    message: str
    """Both are the latest."""
    origin: str

    @property
    def name(self) -> str:
        return WARNING_NAMES[self.kind]

    @property
    def rank(self) -> int:
        """0 for the gravest kind."""
        return list(WARNING_NAMES).index(self.kind)


@dataclass(frozen=True)
class FurnaceLog(Log):
    closed = "right"

    unit: Furnace
    history: pd.DataFrame
    """As `hourly` gives it, up to `end` and from well before `start`. An hour with no reading is "missing"."""
    all_forecasts: pd.DataFrame
    """With `actual`, which is blank unless the furnace ran."""
    all_warnings: pd.DataFrame
    latest_reading: datetime | None

    def during(self, start: datetime, end: datetime) -> "FurnaceLog":
        return replace(self, start=start, end=end, history=self.history[self.history.index <= end])

    @property
    def hours(self) -> pd.DataFrame:
        return self.history[self.history.index > self.start]

    @property
    def position(self) -> "pd.Series[str]":
        """Each hour in a word: "tight", "high", "in band", "unjudged" for want of an index or band, or its state."""
        hours = self.hours
        index, low, high = hours[INDEX], hours["band_low"], hours["band_high"]
        words = np.select(
            [index < low, index > high, index.between(low, high)], ["tight", "high", "in band"], "unjudged"
        )
        return hours["state"].where(hours["state"] != "running", words)

    def count(self, *positions: str) -> int:
        return int(self.position.isin(positions).sum())

    @property
    def judged_h(self) -> int:
        return self.count("tight", "high", "in band")

    @property
    def scored(self) -> pd.DataFrame:
        """The forecasts for these hours that have a measured index."""
        return self._within(self.all_forecasts, "target_time").dropna(subset="actual")

    @property
    def issued(self) -> pd.DataFrame:
        """The forecasts of hours ahead that were made in these hours."""
        rows = self._within(self.all_forecasts, "issued_at")
        return rows[rows["horizon_h"] > 0]

    @property
    def warnings(self) -> pd.DataFrame:
        return self._within(self.all_warnings, "issued_at")

    @property
    def episodes(self) -> list[Episode]:
        """Oldest first."""
        rows = self.warnings.sort_values(["kind", "issued_at"])
        begins = (rows["kind"] != rows["kind"].shift()) | (rows["issued_at"].diff() > HOUR)
        spells = rows.groupby(begins.cumsum()).agg(
            kind=("kind", "first"),
            first=("issued_at", "first"),
            last=("issued_at", "last"),
            hours=("kind", "size"),
            chance=("chance", "last"),
            message=("message", "last"),
            origin=("origin", "last"),
        )
        return [Episode(*spell) for spell in spells.sort_values(["first", "kind"]).itertuples(index=False)]

    @property
    def events(self) -> list[Event]:
        return sorted(self.unit.events, key=lambda event: event.at)

    @property
    def signals(self) -> pd.DataFrame:
        return self.history

    def gaps(self, clock: Clock) -> list[DataProblem]:
        missing = self.hours.index[self.position == "missing"]
        if missing.empty:
            return []
        hours = missing.to_series()
        gaps = hours.groupby((hours.diff() > HOUR).cumsum()).agg(["first", "size"])
        longest = gaps.sort_values("size", ascending=False, kind="stable").itertuples(index=False)
        detail = sentence(listed((f"{size} h from {clock.day_time(first - HOUR)}" for first, size in longest), 3))
        return [DataProblem("All signals", f"{counted(len(missing), 'hour')} without readings", detail)]

    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        checks = furnace_departures(windows, self.history, pd.DatetimeIndex(self.warnings["issued_at"]))
        return checks[checks["row"].isin(self.hours.index)]

    def _within(self, rows: pd.DataFrame, time: str) -> pd.DataFrame:
        return rows[(rows[time] > self.start) & (rows[time] <= self.end)]


def read_furnace_log(
    connection: Connection, unit: Furnace, start: datetime, end: datetime, as_of: datetime
) -> FurnaceLog:
    # A reading just after `end` shows that the last hour of finer readings is complete.
    readings = load_readings(connection, unit, start - MEMORY, min(as_of, end + HOUR), as_of)
    measured = hourly(readings, unit)
    last_hour = hour_ends(pd.DatetimeIndex([end]), unit)[0]
    grid = pd.date_range(end=last_hour, periods=(end - start + MEMORY) // HOUR + 2, freq="h", unit="us", name="time")
    history = measured.reindex(
        index=grid[grid <= pd.Timestamp(end)], columns=measured.columns.union([FLOW, DROP], sort=False)
    )
    history["state"] = history["state"].astype(object).fillna("missing")

    until = min(end, as_of)
    forecasts = db_forecasts.forecasts(connection, unit.name, start - LONGEST_HORIZON, until)
    running_index = history[INDEX].where(history["state"] == "running")
    forecasts["actual"] = running_index.reindex(forecasts["target_time"]).to_numpy(float)
    warnings = db_forecasts.warnings(connection, unit.name, start, until)
    return FurnaceLog(unit, start, end, history, forecasts, warnings, latest_time(connection, unit, until))
