"""What a furnace did and what was forecast for it, as far as was known at one moment."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import pandas as pd
from sqlalchemy import Connection

from db import forecasts as db_forecasts
from db.hours import COLUMNS, known_hours
from db.latest import latest_time
from models.permeability.episodes import spans
from models.permeability.hours import HOUR, MEMORY, positions, running_index
from models.permeability.outlook import Outlook
from models.permeability.screening import implausible
from plant.config import Furnace
from plant.hours import hour_ends
from reports.log import DataProblem, Log
from templates.wording import counted, listed, sentence
lazy from models.advice.windows.adherence import furnace_departures

LONGEST_HORIZON = timedelta(hours=8)
TREND = timedelta(hours=40)
OFF_BLAST = ["stopped", "restart"]


@dataclass(frozen=True)
class FurnaceLog(Log):
    closed = "right"
    row_noun = "steady hour"

    unit: Furnace
    history: pd.DataFrame
    """As `known_hours` gives it, up to `end` and from well before `start`. An hour with no reading is "missing"."""
    all_forecasts: pd.DataFrame
    """With `actual`, which is blank unless the furnace ran."""
    all_warnings: pd.DataFrame
    latest_reading: datetime | None

    def during(self, start: datetime, end: datetime) -> Self:
        return replace(self, start=start, end=end, history=self.history[self.history.index <= end])

    @cached_property
    def hours(self) -> pd.DataFrame:
        """Returns the period's own hours."""
        return self.history[self.history.index > self.start]

    @cached_property
    def position(self) -> pd.Series[str]:
        """Returns each hour in a word."""
        return positions(self.hours)

    def count(self, *positions: str) -> int:
        """Returns how many of the period's hours were in one of these positions."""
        return int(self.position.isin(positions).sum())

    @property
    def judged_h(self) -> int:
        """Returns how many hours had both an index and a band."""
        return self.count("tight", "high", "in band")

    @cached_property
    def scored(self) -> pd.DataFrame:
        """Returns the forecasts for these hours that have a measured index."""
        return self._within(self.all_forecasts, "target_time").dropna(subset="actual")

    @cached_property
    def issued(self) -> pd.DataFrame:
        """Returns the forecasts of hours ahead that were made in these hours."""
        rows = self._within(self.all_forecasts, "issued_at")
        return rows[rows["horizon_h"] > 0]

    @property
    def warnings(self) -> pd.DataFrame:
        """Returns the warnings that were raised in these hours."""
        return self._within(self.all_warnings, "issued_at")

    def outlook(self, moment: datetime) -> Outlook:
        """Returns the forecast and the warnings that stand at a moment up to `end`."""
        return Outlook.at(moment, self.unit, self.history, self.all_forecasts, self.all_warnings)

    def forecast_for_each_hour(self, horizon_h: int) -> pd.DataFrame:
        """Returns one horizon's forecasts by the period's hour that they were made for."""
        rows = self.all_forecasts[self.all_forecasts["horizon_h"] == horizon_h]
        return rows.set_index("target_time").reindex(self.hours.index)

    @cached_property
    def signals(self) -> pd.DataFrame:
        return self.history.drop(columns="mean_24h")

    def suspects(self) -> pd.DataFrame:
        wrong = implausible(self.signals, self.unit)
        return self.signals[wrong.columns].where(wrong)

    def gaps(self) -> list[DataProblem]:
        problems, times, clock = [], self.hours.index, self.clock
        for state, what in (("frozen", "of dead feed, with every tag frozen"), ("missing", "without readings")):
            if runs := sorted(spans((self.position == state).to_numpy()), key=lambda run: run.start - run.stop):
                detail = (f"{run.stop - run.start} h from {clock.day_time(times[run.start] - HOUR)}" for run in runs)
                hours = counted(self.count(state), "hour")
                problems.append(DataProblem("All signals", f"{hours} {what}", sentence(listed(detail, 3))))
        return problems

    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        checks = furnace_departures(windows, self.history, pd.DatetimeIndex(self.warnings["issued_at"]))
        return checks[checks["row"].isin(self.hours.index)]

    def _within(self, rows: pd.DataFrame, time: str) -> pd.DataFrame:
        return rows[(rows[time] > self.start) & (rows[time] <= self.end)]


def read_furnace_log(
    connection: Connection, unit: Furnace, start: datetime, end: datetime, as_of: datetime
) -> FurnaceLog:
    """Returns the log of (start, end] as it stood at `as_of`."""
    measured = known_hours(connection, unit, start - MEMORY, end, as_of)
    last_hour = hour_ends(pd.DatetimeIndex([end]), unit)[0]
    grid = pd.date_range(end=last_hour, periods=(end - start + MEMORY) // HOUR + 2, freq="h", unit="us", name="time")
    history = measured.reindex(
        index=grid[grid <= pd.Timestamp(end)], columns=measured.columns.union(COLUMNS, sort=False)
    )
    history["state"] = history["state"].astype(object).fillna("missing")

    until = min(end, as_of)
    forecasts = db_forecasts.forecasts(connection, unit.name, start - LONGEST_HORIZON, until)
    forecasts["actual"] = running_index(history).reindex(forecasts["target_time"]).to_numpy(float)
    warnings = db_forecasts.warnings(connection, unit.name, start - LONGEST_HORIZON, until)
    events = sorted(unit.events, key=lambda event: event.at)
    return FurnaceLog(unit, start, end, events, history, forecasts, warnings, latest_time(connection, unit, until))
