"""One furnace's shift: how it ran, what is expected next, and which warnings stand at handover."""

from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from models.permeability.hours import DROP, FLOW, HOUR, INDEX
from plant.config import Furnace
from plant.shifts import Period
from reports.accuracy import HEADLINE_HORIZON_H
from reports.charts.furnace import handover_trend
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Block, Chart, Column, Concern, Item, Row, Summary, Table, Text, Tile
from reports.furnace_log import WARNING_NAMES, Episode, read_furnace_log
from reports.shift.errors import WEEK, forecast_errors
from reports.windows import departure_block, departure_items, windows_in_force
from reports.wording import BLANK, ORIGIN, Clock, between, chance, clipped, counted, figure, fixed, listed

TREND = timedelta(hours=40)
LIKELY = 0.5
TIME_SPENT = {
    "tight": "ran tight for {}",
    "high": "ran above its band for {}",
    "in band": "was in band for {}",
    "unjudged": "ran without an index or band to judge by for {}",
    "stopped": "was stopped for {}",
    "restart": "was coming back on wind for {}",
    "missing": "has no readings for {}",
}
IN_BRIEF = {"tight": "tight", "high": "above band", "stopped": "stopped", "restart": "restarting", "missing": "no data"}
AT_HANDOVER = IN_BRIEF | {"in band": "in band", "unjudged": "no band to judge by"}


class FurnaceShift:
    def __init__(self, connection: Connection, unit: Furnace, period: Period, as_of: datetime, clock: Clock) -> None:
        self.period, self.clock, self.name = period, clock, clipped(unit.name, 30)
        week = read_furnace_log(connection, unit, min(period.start, period.end - WEEK), period.end, as_of)
        self.log = week.during(period.start, period.end)
        self.trend = week.during(period.end - TREND, period.end)
        self.windows = windows_in_force(connection, unit, period.start)
        self.problems = find_problems(connection, self.log, as_of, clock)
        self.outlook = self._outlook()
        # From the whole week, so that a warning that began before the shift shows its true start.
        self.episodes = [episode for episode in week.episodes if episode.last > period.start]
        latest = self.outlook["issued_at"].max() if len(self.outlook) else self.log.history.index[-1]
        self.standing = [each for each in self.episodes if each.last >= latest and each.kind != "no_forecast"]

    def summary(self) -> Summary:
        # Furnace windows come from steady running, and would mislead in an upset.
        advice = [] if self.standing else departure_items(self.windows, self.log)
        attention = [*self._warning_items(), *advice, *problem_items(self.problems)]
        concern = min([self._running_concern(), *(item.concern for item in attention)])
        sentences = [self._how_it_ran(), self._what_comes()]
        return Summary(self.log.unit.name, concern, self._phrase(), sentences, self._tiles(), attention, self._chart())

    def evidence(self) -> list[Block]:
        return [
            *self._outlook_table(),
            self._warning_table(),
            departure_block(self.windows, self.log),
            *forecast_errors(self.log),
            problem_block(self.problems, most_rows=4),
        ]

    def _outlook(self) -> pd.DataFrame:
        """The latest forecast, unless it is stale or the furnace has since stopped."""
        issued = self.trend.issued
        if issued.empty:
            return issued
        latest = issued["issued_at"].max()
        since = self.log.history["state"][self.log.history.index > latest]
        stale = self.period.end - latest >= self.log.unit.stale_after_h * HOUR
        if stale or since.isin(["stopped", "restart"]).any():
            return issued.iloc[:0]
        return issued[issued["issued_at"] == latest]

    def _running_concern(self) -> Concern:
        position = self.log.position
        if position.tail(1).isin(["tight", "high"]).any():
            return Concern.ACT
        return Concern.NONE if (position == "in band").all() and len(self.outlook) else Concern.WATCH

    def _phrase(self) -> str:
        spent = [
            words if self.log.count(position) == len(self.log.hours) else f"{words} {self.log.count(position)} h"
            for position, words in IN_BRIEF.items()
            if self.log.count(position)
        ]
        phrase = spent[0] if spent else "in band" if self.log.judged_h else "running"
        if self.standing:
            kind = min((episode.kind for episode in self.standing), key=list(WARNING_NAMES).index)
            return f"{phrase}, {WARNING_NAMES[kind].lower()}"
        return f"{phrase}, no forecast" if self.outlook.empty and phrase not in ("stopped", "no data") else phrase

    def _how_it_ran(self) -> str:
        log = self.log
        spent = [
            words.format("the whole shift" if log.count(position) == len(log.hours) else f"{log.count(position)} h")
            for position, words in TIME_SPENT.items()
            if log.count(position)
        ]
        text = f"{self.name} {listed(spent, len(TIME_SPENT)) or 'finished no hour in this shift'}"
        if log.count("missing") and log.history["state"].iloc[-1] == "missing" and log.latest_reading:
            text += f"; its latest reading is from {self.clock.date_time(log.latest_reading)}"
        return f"{text}."

    def _what_comes(self) -> str:
        if self.outlook.empty:
            reasons = {
                "stopped": "the furnace is off blast",
                "restart": "the furnace is coming back on wind",
                "missing": "readings are missing",
                "running": "the latest hours have not been scored",
            }
            return f"There is no forecast: {reasons[self.log.history['state'].iloc[-1]]}."
        ahead = self._headline_forecast()
        text = f"The index is forecast at {figure(ahead['predicted'], 4)} for {self.clock.time(ahead['target_time'])}"
        if pd.notna(ahead["lower"]):
            text += f" (90%: {figure(ahead['lower'], 4)} to {figure(ahead['upper'], 4)})"
        if not self.standing:
            return f"{text}, and no warning stands."
        return f"{text}. Standing at handover: {listed(WARNING_NAMES[each.kind].lower() for each in self.standing)}."

    def _headline_forecast(self) -> "pd.Series[Any]":
        return self.outlook.iloc[int((self.outlook["horizon_h"] - HEADLINE_HORIZON_H).abs().argmin())]

    def _warning_items(self) -> list[Item]:
        items = [
            Item(_concern(episode), f"Since {self.clock.day_time(episode.first)}: {episode.message}")
            for episode in sorted(self.standing, key=lambda episode: list(WARNING_NAMES).index(episode.kind))
        ]
        ended = [
            f"{WARNING_NAMES[episode.kind].lower()} ({self._span(episode)})"
            for episode in reversed(self.episodes)
            if episode not in self.standing and episode.kind != "no_forecast"
        ]
        return items + ([Item(Concern.WATCH, f"Warnings that have ended: {listed(ended, 3)}.")] if ended else [])

    def _span(self, episode: Episode) -> str:
        first = self.clock.time if episode.first > self.period.start else self.clock.day_time
        return f"{first(episode.first)}–{self.clock.time(episode.last)}" if episode.hours > 1 else first(episode.first)

    def _tiles(self) -> list[Tile]:
        log = self.log
        measured = log.hours[log.hours["state"] != "missing"]
        if measured.empty:
            return [Tile("Index", BLANK, "no readings", Concern.WATCH)]
        last, position = measured.iloc[-1], log.position[measured.index[-1]]
        running = last["state"] == "running"
        band = f" ({figure(last['band_low'], 4)}–{figure(last['band_high'], 4)})" * (
            position in ("tight", "high", "in band")
        )
        tiles = [
            Tile(
                f"Index at {self.clock.time(measured.index[-1])}",
                figure(last[INDEX], 4) if running else BLANK,
                f"{AT_HANDOVER[position]}{band}",
                Concern.ACT if position in ("tight", "high") else Concern.NONE,
            )
        ]
        if self.outlook.empty:
            tiles.append(Tile("Forecast", "None", "", Concern.WATCH))
        else:
            ahead = self._headline_forecast()
            label = f"Forecast for {self.clock.time(ahead['target_time'])}, {ORIGIN[ahead['origin']]}"
            tiles.append(
                Tile(label, figure(ahead["predicted"], 4), f"chance of running tight {chance(ahead['chance_low'])}")
            )
        week = log.history[log.history["state"] == "running"].loc[self.period.end - WEEK :]
        for name, label in ((FLOW, "Wind, Nm³/min"), (DROP, "Pressure drop, kPa")):
            if pd.notna(last[name]):
                tiles.append(Tile(label, fixed(last[name]), f"median of the week {fixed(week[name].median())}"))
        return tiles

    def _chart(self) -> Chart | None:
        if (self.trend.position == "missing").all():
            return None
        index = self.log.hours[INDEX].where(self.log.hours["state"] == "running").dropna()
        if index.empty:
            title = "The furnace gave no running index in this shift"
        else:
            outside = self.log.count("tight", "high")
            title = f"The index ran between {figure(index.min(), 4)} and {figure(index.max(), 4)} in this shift"
            title += f", outside its band for {outside} h" if outside else ", inside its band" * bool(self.log.judged_h)
        return handover_trend(self.trend, self.period, self.outlook, title)

    def _outlook_table(self) -> list[Block]:
        if self.outlook.empty:
            return []
        titles = ["Index", "90% interval", "Band", "Chance tight", "Chance above band"]
        rows = [
            Row(
                [
                    f"{self.clock.time(row['target_time'])} (+{row['horizon_h']} h)",
                    figure(row["predicted"], 4),
                    between(row["lower"], row["upper"], 4),
                    between(row["band_low"], row["band_high"], 4),
                    chance(row["chance_low"]),
                    chance(row["chance_high"]),
                ]
            )
            for row in self.outlook.to_dict("records")
        ]
        first = self.outlook.iloc[0]
        title = f"Forecast from the readings up to {self.clock.time(first['issued_at'])}, {ORIGIN[first['origin']]}"
        return [Table(title, [Column("For"), *(Column(name, True) for name in titles)], rows)]

    def _warning_table(self) -> Block:
        if not self.episodes:
            return Text("No warning was raised." if len(self.log.issued) else "No hour was scored, so none could warn.")
        columns = [Column("Warning", width_mm=31), Column("Hours", width_mm=31), Column("Latest message")]
        rows = [
            Row(
                [
                    WARNING_NAMES[episode.kind],
                    self._span(episode) + ", replayed" * (episode.origin == "replay"),
                    clipped(episode.message, 240),
                ],
                episode in self.standing,
            )
            for episode in sorted(self.episodes, key=lambda episode: episode.last, reverse=True)
        ]
        title = f"{counted(len(rows), 'warning')}, {len(self.standing) or 'none'} standing at handover"
        return Table(title, columns, rows, most_rows=5)


def _concern(episode: Episode) -> Concern:
    """Warnings are raised from a small chance on, and a wind cut is the operators' own act."""
    return Concern.ACT if episode.chance >= LIKELY and episode.kind != "reduced_wind" else Concern.WATCH
