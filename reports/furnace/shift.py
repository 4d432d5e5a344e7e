"""One furnace's shift: what happened, what stood at handover and stands now, and what to do."""

from datetime import datetime

from db.episodes import known_episodes
from models.permeability.episodes import run_up, worst
from models.permeability.hours import HOUR, UNHEARD, running_index
from models.permeability.warnings import Kind, WarningEpisode, warning_episodes
from plant.config import Furnace
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Block, Chart, Column, Concern, Item, Row, Summary, Table, Text
from reports.furnace.accuracy import forecast_errors
from reports.furnace.cells import forecast_cells
from reports.furnace.charts import recent_trend
from reports.furnace.episodes import departures_text, run_up_text
from reports.furnace.log import TREND, read_furnace_log
from reports.furnace.moment import IN_BRIEF, OUTSIDE, Moment
from reports.occasion import Occasion
from reports.shift.errors import WEEK
from reports.windows import departure_block, left_windows, windows_in_force
from templates.sentences import say
from templates.wording import ORIGIN, clipped, counted, figure, listed

TIME_SPENT = {
    "frozen": "had a dead feed, with every tag frozen, for {}",
    "tight": "ran tight for {}",
    "high": "ran above its band for {}",
    "in band": "was in band for {}",
    "unjudged": "ran without an index or band to judge by for {}",
    "stopped": "was stopped for {}",
    "restart": "was coming back on wind for {}",
    "missing": "has no readings for {}",
}


class FurnaceShift:
    def __init__(self, occasion: Occasion, unit: Furnace) -> None:
        connection, period, as_of, clock = occasion.connection, occasion.period, occasion.as_of, occasion.clock
        self.period, self.clock, self.name = period, clock, clipped(unit.name, 30)
        week = read_furnace_log(connection, unit, min(period.start, period.end - WEEK), period.end, as_of)
        self.log = week.during(period.start, period.end)
        self.windows = windows_in_force(connection, unit, period.start)
        self.checks = self.log.adherence(self.windows)
        self.problems = find_problems(connection, self.log, as_of, clock)
        self.episodes = known_episodes(connection, unit, period.start, period.end, as_of)
        # From the whole week, so that a warning that began before the shift shows its true start.
        raised = (each for each in warning_episodes(week.warnings) if each.kind is not Kind.NO_FORECAST)
        self.warnings = [each for each in raised if each.last > period.start]
        self.handover = self.latest = Moment(self.log, clock, "at handover")
        if as_of >= self.log.history.index[-1] + HOUR:
            later = read_furnace_log(connection, unit, as_of - WEEK, as_of, as_of)
            self.latest = Moment(later, clock, f"at the time of writing ({self._time(as_of)})")

    def summary(self) -> Summary:
        handover, latest = self.handover, self.latest
        sentences = [self._how_it_ran(), say("furnace.handover", moment=handover, clock=self.clock)]
        attention = latest.items()
        if latest is not handover:
            sentences.append(say("furnace.at_writing", moment=latest))
            attention += handover.items(said=[each.kind for each in latest.standing])
        ended = [
            f"{_name(each).lower()} ({self._span(each.first, each.last)})"
            for each in self.warnings[::-1]
            if each not in handover.standing
        ]
        if ended:
            attention.append(Item(Concern.WATCH, f"Warnings that ended before handover: {listed(ended, 3)}."))
        # Furnace windows come from steady running, and would mislead in an upset.
        if not handover.standing and not latest.standing:
            attention += left_windows(self.windows, self.checks, self.log.row_noun)
        attention += problem_items(self.problems)
        calm = (self.log.position == "in band").all() and handover.ahead is not None
        concern = min([Concern.NONE if calm else Concern.WATCH, *(item.concern for item in attention)])
        tiles = handover.tiles()
        return Summary(self.log.unit.name, concern, self._phrase(), sentences, tiles, attention, self._chart())

    def evidence(self) -> list[Block]:
        return [
            self._what_happened(),
            self._what_to_do(),
            *self._outlook_table(),
            *([departure_block(self.windows, self.checks, self.log)] if len(self.windows) else []),
            problem_block(self.problems, most_rows=4),
            *forecast_errors(self.log),
        ]

    def _spent(self, wordings: dict[str, str]) -> list[tuple[str, int, bool]]:
        """The words of each position that occurred, its hours, and whether they are the whole shift."""
        counts = ((words, self.log.count(position)) for position, words in wordings.items())
        return [(words, count, count == len(self.log.hours)) for words, count in counts if count]

    def _phrase(self) -> str:
        spent = [words if whole else f"{words} {count} h" for words, count, whole in self._spent(IN_BRIEF)]
        phrase = spent[0] if spent else "in band" if self.log.judged_h else "running"
        if self.latest.standing:
            return f"{phrase}, {'' if self.latest is self.handover else 'now '}{_name(self.latest.standing[0]).lower()}"
        if self.handover.standing:
            return f"{phrase}, {_name(self.handover.standing[0]).lower()} at handover"
        evident = phrase in ("stopped", "no data", "dead feed")
        return f"{phrase}, no forecast" if self.handover.ahead is None and not evident else phrase

    def _how_it_ran(self) -> str:
        spent = [words.format("the whole shift" if whole else f"{n} h") for words, n, whole in self._spent(TIME_SPENT)]
        text = f"{self.name} {listed(spent, len(TIME_SPENT)) or 'finished no hour in this shift'}"
        if self.log.count("missing") and self.handover.state == "missing" and self.log.latest_reading:
            text += f"; its latest reading is from {self.clock.date_time(self.log.latest_reading)}"
        return f"{text}."

    def _time(self, moment: datetime) -> str:
        near = self.period.start < moment < self.period.end + 12 * HOUR
        return self.clock.time(moment) if near else self.clock.day_time(moment)

    def _span(self, first: datetime, last: datetime) -> str:
        return f"{self._time(first)}–{self._time(last)}" if last > first else self._time(first)

    def _chart(self) -> Chart | None:
        index, outside = running_index(self.log.hours).dropna(), self.log.count(*OUTSIDE)
        title = "The furnace gave no running index in this shift"
        if len(index):
            title = f"The index ran between {figure(index.min(), 4)} and {figure(index.max(), 4)} in this shift"
        if self.log.judged_h:
            title += f", outside its band for {outside} h" if outside else ", inside its band"
        trend = self.log.during(self.period.end - TREND, self.period.end)
        return recent_trend(trend, self.handover.outlook.rows, title, self.period)

    def _what_happened(self) -> Block:
        """The upsets, wind cuts, stoppages and warnings in order of time. The worst episode has its run-up."""
        rows, gravest = [], worst(self.episodes, 1)
        for episode in self.episodes:
            cells = [say("furnace.episode_name", episode=episode), say("furnace.episode_size", episode=episode)]
            detail = run_up_text(self.log, episode, self.clock) if episode in gravest else ""
            rows.append(
                (episode.started_at, Row([self._span(episode.started_at, episode.ended_at), *cells], detail=detail))
            )
        for each in self.warnings:
            stands = each in self.handover.standing
            # A wind cut is listed already, as an episode.
            if each.kind is not Kind.REDUCED_WIND:
                size = say("furnace.warning_size", episode=each, stands=stands, origin=ORIGIN[each.origin])
                rows.append(
                    (
                        each.first,
                        Row([self._span(each.first, each.last), f"Warning: {_name(each).lower()}", size], stands),
                    )
                )
        if not rows:
            return Text(say("furnace.nothing_happened", forecast=len(self.log.issued) > 0, judged=self.log.judged_h))
        counts = {"episode": len(self.episodes), "warning": len(rows) - len(self.episodes)}
        title = f"What happened: {listed(counted(count, noun) for noun, count in counts.items() if count)}"
        columns = [Column("Hours ending", width_mm=34), Column("What", width_mm=52), Column("How much")]
        return Table(title, columns, [row for _, row in sorted(rows, key=lambda row: row[0])], most_rows=10)

    def _what_to_do(self) -> Block:
        latest, hour = self.latest, self.latest.hour
        causes = [str(each.kind) for each in latest.standing]
        if latest.position in OUTSIDE:
            causes.insert(0, Kind.TIGHT if latest.position == "tight" else Kind.CHANNELLING)
        rows = [
            Row([say("furnace.warning_name", kind=kind), say("furnace.action", cause=kind)])
            for kind in dict.fromkeys(causes)
        ]
        if latest.position in UNHEARD:
            rows.append(Row([IN_BRIEF[latest.position].capitalize(), say("furnace.action", cause="feed")]))
        if not rows:
            return Text(say("furnace.nothing_to_do", when=latest.when))
        if causes and hour is not None and (moved := run_up(latest.log.signals, latest.log.unit, hour["time"] + HOUR)):
            rows.append(Row(["Look first at", departures_text(latest.log, moved[:3], self.clock)]))
        return Table(f"What to do {latest.when}", [Column("Because of", width_mm=34), Column("Check")], rows)

    def _outlook_table(self) -> list[Block]:
        if (ahead := self.handover.ahead) is None:
            return []
        cells = forecast_cells(self.handover.outlook.rows, self.clock)
        title = f"Forecast from the readings up to {self.clock.time(ahead['issued_at'])}, {ORIGIN[ahead['origin']]}"
        columns = [Column(name, name != "For") for name in cells.columns]
        return [Table(title, columns, [*map(Row, cells.to_numpy().tolist())])]


def _name(episode: WarningEpisode) -> str:
    return say("furnace.warning_name", kind=episode.kind)
