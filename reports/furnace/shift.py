"""One furnace's shift: what happened, what stood at handover and stands now, and what to do."""

from datetime import datetime

from db.episodes import known_episodes
from models.permeability.episodes import run_up, worst
from models.permeability.hours import HOUR, UNHEARD, running_index
from models.permeability.outlook import HEADLINE_HORIZON_H
from models.permeability.warnings import Kind, WarningEpisode, warning_episodes
from plant.config import Furnace
from reports.data_problems import problem_block, problem_items
from reports.document import Block, Blocks, Concern, Item, Row, Summary, Table, Text
from reports.furnace.accuracy import forecast_outcomes, forecast_table
from reports.furnace.cells import forecast_row
from reports.furnace.charts import recent_trend
from reports.furnace.episodes import departures_text, episode_cells, run_up_text
from reports.furnace.log import TREND, FurnaceLog, read_furnace_log
from reports.furnace.moment import IN_BRIEF, OUTSIDE, Moment
from reports.log import WEEK
from reports.occasion import Occasion
from reports.shift import UnitShift
from reports.windows import departure_block, left_windows
from templates.sentences import say
from templates.wording import ORIGIN, counted, listed


class FurnaceShift(UnitShift):
    log: FurnaceLog

    def __init__(self, occasion: Occasion, unit: Furnace) -> None:
        connection, period, as_of = occasion.connection, occasion.period, occasion.as_of
        week = read_furnace_log(connection, unit, min(period.start, period.end - WEEK), period.end, as_of)
        super().__init__(occasion, week)
        self.episodes = known_episodes(connection, unit, period.start, period.end, as_of)
        # From the whole week, so that a warning that began before the shift shows its true start.
        raised = (each for each in warning_episodes(week.warnings) if each.kind is not Kind.NO_FORECAST)
        self.warnings = [each for each in raised if each.last > period.start]
        self.handover = self.latest = Moment(self.log, self.clock, "at handover")
        if as_of >= self.log.history.index[-1] + HOUR:
            later = read_furnace_log(connection, unit, as_of - WEEK, as_of, as_of)
            self.latest = Moment(later, self.clock, f"at the time of writing ({self._time(as_of)})")

    def summary(self) -> Summary:
        log, handover, latest = self.log, self.handover, self.latest
        sentences = [
            say("shift.hours", name=self.name, log=log),
            say("furnace.handover", moment=handover, clock=self.clock),
        ]
        attention = latest.items()
        if latest is not handover:
            sentences.append(say("furnace.at_writing", moment=latest))
            attention += handover.items(said=[each.kind for each in latest.standing])
        ended = [each for each in self.warnings[::-1] if each not in handover.standing]
        if names := listed((f"{_name(each)} ({self._span(each.first, each.last)})" for each in ended), 3):
            attention.append(Item(Concern.WATCH, f"Warnings that ended before handover: {names}."))
        # Furnace windows come from steady running, and would mislead in an upset.
        if not handover.standing and not latest.standing:
            attention += left_windows(self.windows, self.checks, log.row_noun)
        attention += problem_items(self.problems)
        calm = log.count("in band") == len(log.hours) and handover.ahead is not None
        concern = min([Concern.NONE if calm else Concern.WATCH, *(item.concern for item in attention)])
        index = running_index(log.hours)
        title = say("shift.trend_title", log=log, least=index.min(), most=index.max())
        chart = recent_trend(log.during(log.end - TREND, log.end), handover.outlook.rows, title, self.period)
        return Summary(log.unit.name, concern, self._phrase(), sentences, handover.tiles(), attention, chart)

    def evidence(self) -> Blocks:
        yield self._what_happened()
        yield self._what_to_do()
        if (ahead := self.handover.ahead) is not None:
            title = f"Forecast from the readings up to {self.clock.time(ahead['issued_at'])}, {ORIGIN[ahead['origin']]}"
            yield Table(
                title, [Row(forecast_row(row, self.clock)) for row in self.handover.outlook.rows.to_dict("records")]
            )
        yield departure_block(self.windows, self.checks, self.log) if len(self.windows) else None
        yield problem_block(self.problems, most_rows=4)

    def errors(self) -> Blocks:
        week = self.log.during(self.log.end - WEEK, self.log.end)
        if (outcomes := forecast_outcomes(week)).rows.empty:
            return [Text(f"{self.name} has no forecast with a measured index in the last 7 days.")]
        table = forecast_table(week, outcomes.finding("over 7 days"), (1, HEADLINE_HORIZON_H))
        return self._error_blocks(table, outcomes, forecast_outcomes(self.log))

    def _phrase(self) -> str:
        phrase = "in band" if self.log.judged_h else "running"
        if position := next(filter(self.log.count, IN_BRIEF), None):
            hours = self.log.count(position)
            phrase = IN_BRIEF[position] + (f" {hours} h" if hours < len(self.log.hours) else "")
        if self.latest.standing:
            return f"{phrase}, {'' if self.latest is self.handover else 'now '}{_name(self.latest.standing[0])}"
        if self.handover.standing:
            return f"{phrase}, {_name(self.handover.standing[0])} at handover"
        evident = phrase in ("stopped", "no data", "dead feed")
        return f"{phrase}, no forecast" if self.handover.ahead is None and not evident else phrase

    def _time(self, moment: datetime) -> str:
        near = self.period.start < moment < self.period.end + 12 * HOUR
        return self.clock.time(moment) if near else self.clock.day_time(moment)

    def _span(self, first: datetime, last: datetime) -> str:
        return f"{self._time(first)}–{self._time(last)}" if last > first else self._time(first)

    def _what_happened(self) -> Block:
        """The upsets, wind cuts, stoppages and warnings in order of time. The worst episode has its run-up."""
        log, gravest, rows = self.log, worst(self.episodes, 1), []
        for episode in self.episodes:
            start = episode.started_at
            detail = run_up_text(log, episode, run_up(log.signals, log.unit, start)) if episode in gravest else ""
            cells = {"Hours ending": self._span(start, episode.ended_at)} | episode_cells(episode)
            rows.append((start, Row(cells, detail=detail)))
        # A wind cut is listed already, as an episode.
        for each in (each for each in self.warnings if each.kind is not Kind.REDUCED_WIND):
            stands = each in self.handover.standing
            size = say("furnace.warning_size", episode=each, stands=stands, origin=ORIGIN[each.origin])
            cells = {"Hours ending": self._span(each.first, each.last), "What": f"Warning: {_name(each)}"}
            rows.append((each.first, Row(cells | {"How much": size}, stands)))
        if not rows:
            return Text(say("furnace.nothing_happened", forecast=len(log.issued) > 0, judged=log.judged_h))
        counts = {"episode": len(self.episodes), "warning": len(rows) - len(self.episodes)}
        title = f"What happened: {listed(counted(count, noun) for noun, count in counts.items() if count)}"
        return Table(title, [row for _, row in sorted(rows, key=lambda row: row[0])], most_rows=10)

    def _what_to_do(self) -> Block:
        latest, hour = self.latest, self.latest.hour
        causes = [each.kind for each in latest.standing]
        if latest.position in OUTSIDE:
            causes.insert(0, Kind.TIGHT if latest.position == "tight" else Kind.CHANNELLING)
        checks = {say("furnace.warning_name", kind=kind): say("furnace.action", cause=kind) for kind in causes}
        if latest.position in UNHEARD:
            checks[IN_BRIEF[latest.position].capitalize()] = say("furnace.action", cause="feed")
        if causes and hour is not None and (moved := run_up(latest.log.signals, latest.log.unit, hour["time"] + HOUR)):
            checks["Look first at"] = departures_text(latest.log, moved[:3])
        rows = [Row({"Because of": cause, "Check": check}) for cause, check in checks.items()]
        return Table(f"What to do {latest.when}", rows) or Text(say("furnace.nothing_to_do", when=latest.when))


def _name(episode: WarningEpisode) -> str:
    return say("furnace.warning_name", kind=episode.kind).lower()
