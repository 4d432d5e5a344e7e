"""One furnace's shift: how it ran, what is expected next, and which warnings stand at handover."""

from datetime import timedelta
from typing import Any

import pandas as pd

from models.permeability.hours import DROP, FLOW, INDEX, running_index
from models.permeability.warnings import GRAVITY, WarningEpisode, warning_episodes
from plant.config import Furnace
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Block, Chart, Column, Concern, Item, Row, Summary, Table, Text, Tile
from reports.furnace.accuracy import forecast_errors
from reports.furnace.cells import forecast_cells
from reports.furnace.charts import handover_trend
from reports.furnace.log import read_furnace_log
from reports.occasion import Occasion
from reports.shift.errors import WEEK
from reports.windows import departure_block, left_windows, windows_in_force
from templates.sentences import say
from templates.wording import BLANK, ORIGIN, between, chance, clipped, counted, figure, fixed, listed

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
NO_FORECAST = {
    "stopped": "the furnace is off blast",
    "restart": "the furnace is coming back on wind",
    "missing": "readings are missing",
    "running": "the latest hours were not scored",
}
AT_HANDOVER = IN_BRIEF | {"in band": "in band", "unjudged": "no band to judge by"}


class FurnaceShift:
    def __init__(self, occasion: Occasion, unit: Furnace) -> None:
        connection, period, as_of, clock = occasion.connection, occasion.period, occasion.as_of, occasion.clock
        self.period, self.clock, self.name = period, clock, clipped(unit.name, 30)
        week = read_furnace_log(connection, unit, min(period.start, period.end - WEEK), period.end, as_of)
        self.log = week.during(period.start, period.end)
        self.trend = week.during(period.end - TREND, period.end)
        self.windows = windows_in_force(connection, unit, period.start)
        self.checks = self.log.adherence(self.windows)
        self.problems = find_problems(connection, self.log, as_of, clock)
        self.handover = week.outlook(period.end)
        self.outlook, self.standing = self.handover.rows, self.handover.standing
        # From the whole week, so that a warning that began before the shift shows its true start.
        self.episodes = [episode for episode in warning_episodes(week.warnings) if episode.last > period.start]

    def summary(self) -> Summary:
        # Furnace windows come from steady running, and would mislead in an upset.
        advice = [] if self.standing else left_windows(self.windows, self.checks, "steady hour")
        attention = [*self._band_items(), *self._warning_items(), *advice, *problem_items(self.problems)]
        concern = min([self._running_concern(), *(item.concern for item in attention)])
        sentences = [self._how_it_ran(), self._what_comes()]
        return Summary(self.log.unit.name, concern, self._phrase(), sentences, self._tiles(), attention, self._chart())

    def evidence(self) -> list[Block]:
        return [
            *self._outlook_table(),
            self._warning_table(),
            departure_block(self.windows, self.checks, self.log),
            problem_block(self.problems, most_rows=4),
            *forecast_errors(self.log),
        ]

    def _running_concern(self) -> Concern:
        return Concern.NONE if (self.log.position == "in band").all() and len(self.outlook) else Concern.WATCH

    def _band_items(self) -> list[Item]:
        """An index outside its band is measured, and needs no model's warning."""
        position = self.log.position
        if not position.tail(1).isin(["tight", "high"]).any():
            return []
        if any(
            _concern(episode) is Concern.ACT and episode.kind in ("tight", "channelling") for episode in self.standing
        ):
            return []
        last = self.log.hours.iloc[-1]
        where = "Tight" if position.iloc[-1] == "tight" else "Above its band"
        return [
            Item(Concern.ACT, f"{where} at handover: the index is {figure(last[INDEX], 4)}, its band {_band(last)}.")
        ]

    def _phrase(self) -> str:
        spent = [
            words if self.log.count(position) == len(self.log.hours) else f"{words} {self.log.count(position)} h"
            for position, words in IN_BRIEF.items()
            if self.log.count(position)
        ]
        phrase = spent[0] if spent else "in band" if self.log.judged_h else "running"
        if self.standing:
            return f"{phrase}, {_name(self.standing[0]).lower()}"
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
        if (ahead := self.handover.headline) is None:
            return f"There is no forecast: {NO_FORECAST[self.log.history['state'].iloc[-1]]}."
        text = f"The index is forecast at {figure(ahead['predicted'], 4)} for {self.clock.time(ahead['target_time'])}"
        if pd.notna(ahead["lower"]):
            text += f" (90%: {between(ahead['lower'], ahead['upper'], 4)})"
        if not self.standing:
            return f"{text}, and no warning stands."
        return f"{text}. Warnings at handover: {listed(_name(each).lower() for each in self.standing)}."

    def _warning_items(self) -> list[Item]:
        items = [Item(_concern(episode), f"({self._span(episode)}) {episode.message}") for episode in self.standing]
        ended = [
            f"{_name(episode).lower()} ({self._span(episode)})"
            for episode in reversed(self.episodes)
            if episode not in self.standing and episode.kind != "no_forecast"
        ]
        return items + ([Item(Concern.WATCH, f"Warnings that have ended: {listed(ended, 3)}.")] if ended else [])

    def _span(self, episode: WarningEpisode) -> str:
        first = self.clock.time if episode.first > self.period.start else self.clock.day_time
        return f"{first(episode.first)}–{self.clock.time(episode.last)}" if episode.hours > 1 else first(episode.first)

    def _tiles(self) -> list[Tile]:
        log = self.log
        measured = log.hours[log.hours["state"] != "missing"]
        if measured.empty:
            return [Tile("Index", BLANK, "no readings", Concern.WATCH)]
        last, position = measured.iloc[-1], log.position[measured.index[-1]]
        running = last["state"] == "running"
        band = f"; band {_band(last)}" if position in ("tight", "high") else ""
        band += f" ({_band(last)})" if position == "in band" else ""
        when = self.clock.time(measured.index[-1])
        tiles = [
            Tile(
                f"Index at {when}",
                figure(last[INDEX], 4) if running else BLANK,
                f"{AT_HANDOVER[position]}{band}",
                Concern.ACT if position in ("tight", "high") else Concern.NONE,
            )
        ]
        if (ahead := self.handover.headline) is None:
            tiles.append(Tile("Forecast", "None", NO_FORECAST[log.history["state"].iloc[-1]], Concern.WATCH))
        else:
            risk = f"chance out of band then: {chance(ahead['chance_low'] + ahead['chance_high'])}"
            label = f"Forecast for {self.clock.time(ahead['target_time'])}, {ORIGIN[ahead['origin']]}"
            tiles.append(Tile(label, figure(ahead["predicted"], 4), risk))
        week = log.history[log.history["state"] == "running"].loc[self.period.end - WEEK :]
        for name, label in ((FLOW, f"Wind at {when}, Nm³/min"), (DROP, f"Pressure drop at {when}, kPa")):
            if pd.notna(last[name]):
                tiles.append(Tile(label, fixed(last[name]), f"median of the week {fixed(week[name].median())}"))
        return tiles

    def _chart(self) -> Chart | None:
        if (self.trend.position == "missing").all():
            return None
        index = self.log.hours.pipe(running_index).dropna()
        if index.empty:
            title = "The furnace gave no running index in this shift"
        else:
            outside = self.log.count("tight", "high")
            title = f"The index ran between {figure(index.min(), 4)} and {figure(index.max(), 4)} in this shift"
            if self.log.judged_h:
                title += f", outside its band for {outside} h" if outside else ", inside its band"
        return handover_trend(self.trend, self.period, self.outlook, title)

    def _outlook_table(self) -> list[Block]:
        if (ahead := self.handover.headline) is None:
            return []
        cells = forecast_cells(self.outlook, self.clock)
        title = f"Forecast from the readings up to {self.clock.time(ahead['issued_at'])}, {ORIGIN[ahead['origin']]}"
        return [
            Table(
                title, [Column(name, name != "For") for name in cells.columns], [*map(Row, cells.to_numpy().tolist())]
            )
        ]

    def _warning_table(self) -> Block:
        if not self.episodes:
            return Text(
                "No warning was raised."
                if len(self.log.issued)
                else "No forecast was made in this shift, and so no warning."
            )
        columns = [Column("Warning", width_mm=34), Column("Hours", width_mm=32), Column("Latest message")]
        rows = [
            Row(
                [
                    _name(episode),
                    f"{self._span(episode)}, {ORIGIN[episode.origin]}",
                    clipped(episode.message, 240),
                ],
                episode in self.standing,
            )
            for episode in sorted(
                self.episodes, key=lambda episode: (self.period.end - episode.last, -GRAVITY[episode.kind])
            )
        ]
        title = f"{counted(len(rows), 'warning')}, {len(self.standing) or 'none'} standing at handover"
        return Table(title, columns, rows, most_rows=5)


def _name(episode: WarningEpisode) -> str:
    return say("furnace.warning_name", kind=episode.kind)


def _concern(episode: WarningEpisode) -> Concern:
    """Warnings are raised from a small chance on, and a wind cut is the operators' own act."""
    return Concern.ACT if episode.chance >= LIKELY and episode.kind != "reduced_wind" else Concern.WATCH


def _band(hour: "pd.Series[Any]") -> str:
    return between(hour["band_low"], hour["band_high"], 4)
