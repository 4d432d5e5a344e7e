"""One furnace's month."""

from db.episodes import known_episodes
from models.permeability.episodes import worst
from models.permeability.hours import DROP, FLOW, INDEX, UNHEARD, running_index, while_running
from models.permeability.outlook import HEADLINE_HORIZON_H
from plant.config import Furnace
from reports.accuracy import origin_table
from reports.document import Block, Column, Concern, Item, Row, Summary, Table, Text, Tile
from reports.furnace import appendix
from reports.furnace.accuracy import against_daily_mean, forecast_outcomes, forecast_table
from reports.furnace.charts import forecasts_over_index, hours_by_day, month_trend
from reports.furnace.episodes import episode_blocks
from reports.furnace.log import FurnaceLog, read_furnace_log
from reports.furnace.warnings import warning_record
from reports.monthly.unit_month import Topic, UnitMonth, against_last_month
from reports.occasion import Occasion
from templates.sentences import say
from templates.wording import BLANK, figure, percent, share_of

HOURS = {
    "Tight: below the band": ("tight",),
    "Above the band": ("high",),
    "In band": ("in band",),
    "Running with no index or band": ("unjudged",),
    "Stopped or restarting": ("stopped", "restart"),
    "Without readings": ("missing",),
    "Dead feed": ("frozen",),
}
PATCHY = 0.05
LEVELS = {INDEX: "Mean index", FLOW: "Mean wind, Nm³/min", DROP: "Mean pressure drop, kPa"}


class FurnaceMonth(UnitMonth):
    log: FurnaceLog
    before: FurnaceLog

    def __init__(self, occasion: Occasion, unit: Furnace) -> None:
        period = occasion.period
        both = read_furnace_log(occasion.connection, unit, occasion.month_before.start, period.end, occasion.as_of)
        log, before = both.during(period.start, period.end), both.during(both.start, period.start)
        super().__init__(occasion, log, before, unit.measured)
        self.episodes = known_episodes(occasion.connection, unit, period.start, period.end, occasion.as_of)

    def sections(self) -> dict[Topic, list[Block]]:
        return {
            Topic.WINDOWS: self.advice(),
            Topic.EPISODES: episode_blocks(self.log, self.episodes, self.clock),
            Topic.RUNNING: self.running(),
            Topic.ACCURACY: self.accuracy(),
            Topic.UPKEEP: self.upkeep(),
            Topic.CHOICE: appendix.choice(self.model, self.clock),
            Topic.DRIVERS: appendix.forecast_drivers(self.model),
        }

    def summary(self) -> Summary:
        log, outcomes = self.log, forecast_outcomes(self.log)
        if not log.judged_h:
            phrase, text = self._nothing_to_judge()
            return Summary(log.unit.name, Concern.WATCH, phrase, [f"{self.name} {text}."], self._tiles(), [], None)
        tight, earlier = (share_of(each.count("tight"), each.judged_h) for each in (log, self.before))
        first = f"{self.name} ran tight for {log.count('tight')} of {log.judged_h} running hours ({percent(tight)})"
        first += f", against {percent(earlier)} last month." if self.before.judged_h else "; last month has no record."
        sentences = [first, self._accuracy_sentence(outcomes, f"Forecasts of the index {HEADLINE_HORIZON_H} h ahead")]
        if rival := against_daily_mean(log):
            sentences[1] = f"{sentences[1].removesuffix('.')} and {rival.against_naive('a 24 h average')}."
        patchy = log.count(*UNHEARD) > PATCHY * len(log.hours)
        if patchy:
            sentences[0] += f" {log.count(*UNHEARD)} hours have no readings, or a dead feed."
        return Summary(
            log.unit.name,
            Concern.WATCH if tight > earlier or patchy else Concern.NONE,
            f"tight {log.count('tight')} h {against_last_month(tight, earlier)}",
            sentences,
            self._tiles(),
            [*self._episode_items(), *self._attention(outcomes)],
            hours_by_day(log, self.clock),
        )

    def running(self) -> list[Block]:
        """Returns the month's trend, and how its hours were spent."""
        log = self.log
        if (log.position == "missing").all():
            return [Text("There is no reading for this month.")]
        index = running_index(log.hours).dropna()
        title = "No running hour had both an index and a band"
        if log.judged_h:
            title = (
                f"The index stayed in band for {percent(log.count('in band') / log.judged_h)} of running hours, "
                f"and ranged from {figure(index.min(), 4)} to {figure(index.max(), 4)}"
            )
        return [month_trend(log, title), self._hours_table(), *self._events()]

    def accuracy(self) -> list[Block]:
        """Returns the errors of the forecasts, and the record of the warnings."""
        outcomes = forecast_outcomes(self.log)
        if outcomes.rows.empty:
            return [Text("No forecast of this month can be compared with a measured index.")]
        table = forecast_table(self.log, outcomes.finding("this month"))
        drawn = [forecasts_over_index(self.log, self.clock)] if outcomes.enough else []
        record = warning_record(self.log, self.model)
        return [table, *origin_table(outcomes, "Hours"), *drawn, *self._error_charts(outcomes), *record]

    def _episode_items(self) -> list[Item]:
        texts = (say("furnace.worst_episode", episode=each, clock=self.clock) for each in worst(self.episodes, 1))
        return [Item(Concern.NONE, text) for text in texts]

    def _nothing_to_judge(self) -> tuple[str, str]:
        """In a few words, and in full."""
        log = self.log
        if unjudged := log.count("unjudged"):
            return "no band yet", f"ran for {unjudged} h on record, with no index or band to judge them by"
        if stopped := log.count("stopped", "restart"):
            return "stopped", f"was stopped for {stopped} h and has no running hour"
        if frozen := log.count("frozen"):
            return "dead feed", f"had a dead feed for {frozen} h and has no running hour"
        latest = f"; its latest is from {self.clock.date_time(log.latest_reading)}" if log.latest_reading else ""
        return "no data", f"has no readings for this month{latest}"

    def _tiles(self) -> list[Tile]:
        counts = {
            "Hours tight": ["tight"],
            "Hours above band": ["high"],
            "Hours stopped, restarting": ["stopped", "restart"],
        }
        recorded = len(self.before.hours) - self.before.count(*UNHEARD)
        tiles = []
        for label, positions in counts.items():
            earlier = f"last month {self.before.count(*positions) if recorded else 'unknown'}"
            if 0 < recorded < (1 - PATCHY) * len(self.before.hours):
                earlier += f", in {recorded} h on record"
            now = BLANK if self.log.position.isin(UNHEARD).all() else str(self.log.count(*positions))
            tiles.append(Tile(label, now, earlier))
        outcomes = [forecast_outcomes(log) for log in (self.log, self.before)]
        return [*tiles, self._error_tile(f"Mean error, {HEADLINE_HORIZON_H} h ahead", *outcomes)]

    def _hours_table(self) -> Table:
        logs = (self.log, self.before)
        rows = [
            Row([label, *(f"{log.count(*positions):,}" for log in logs)])
            for label, positions in HOURS.items()
            if positions == ("tight",) or any(log.count(*positions) for log in logs)
        ]
        rows += [
            Row([f"{label}, while running", *(figure(while_running(log.hours)[name].mean(), 4) for log in logs)])
            for name, label in LEVELS.items()
            if self.log.hours[name].notna().any()
        ]
        columns = [Column("Hours and levels"), Column("This month", True, 30), Column("Last month", True, 30)]
        return Table(f"How the month's {len(self.log.hours)} hours were spent", columns, rows)
