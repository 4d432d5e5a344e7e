"""One furnace's month."""

from db.episodes import known_episodes
from models.permeability.episodes import worst
from models.permeability.hours import DROP, FLOW, INDEX, UNHEARD, running_index, while_running
from models.permeability.outlook import HEADLINE_HORIZON_H
from plant.config import Furnace
from reports.document import Blocks, Concern, Item, Row, Summary, Table, Text, Tile
from reports.furnace import appendix
from reports.furnace.accuracy import against_daily_mean, forecast_outcomes, forecast_table
from reports.furnace.charts import forecasts_over_index, hours_by_day, month_trend
from reports.furnace.episodes import episode_blocks
from reports.furnace.log import OFF_BLAST, FurnaceLog, read_furnace_log
from reports.furnace.warnings import warning_record
from reports.monthly.changes import event_table
from reports.monthly.unit_month import Topic, UnitMonth
from reports.occasion import Occasion
from templates.sentences import say
from templates.wording import BLANK, figure, share_of

HOURS = {
    "Tight: below the band": ["tight"],
    "Above the band": ["high"],
    "In band": ["in band"],
    "Running with no index or band": ["unjudged"],
    "Stopped or restarting": OFF_BLAST,
    "Without readings": ["missing"],
    "Dead feed": ["frozen"],
}
TILES = {"Hours tight": ["tight"], "Hours above band": ["high"], "Hours stopped, restarting": OFF_BLAST}
LEVELS = {INDEX: "Mean index", FLOW: "Mean wind, Nm³/min", DROP: "Mean pressure drop, kPa"}
PATCHY = 0.05


class FurnaceMonth(UnitMonth):
    log: FurnaceLog
    before: FurnaceLog

    def __init__(self, occasion: Occasion, unit: Furnace) -> None:
        connection, period, as_of = occasion.connection, occasion.period, occasion.as_of
        both = read_furnace_log(connection, unit, occasion.month_before.start, period.end, as_of)
        super().__init__(occasion, both, unit.measured)
        self.outcomes, self.outcomes_before = forecast_outcomes(self.log), forecast_outcomes(self.before)
        self.episodes = known_episodes(connection, unit, period.start, period.end, as_of)

    def sections(self) -> dict[Topic, Blocks]:
        return super().sections() | {
            Topic.EPISODES: episode_blocks(self.log, self.episodes),
            Topic.RUNNING: self._running(),
            Topic.ACCURACY: self._accuracy(),
            Topic.CHOICE: appendix.choice(self.model, self.clock),
            Topic.DRIVERS: appendix.forecast_drivers(self.model),
        }

    def summary(self) -> Summary:
        log = self.log
        if not log.judged_h:
            text = say("month.unjudged", name=self.name, log=log)
            return Summary(
                log.unit.name, Concern.WATCH, say("month.unjudged_phrase", log=log), [text], self._tiles(), [], None
            )
        tight, earlier = (share_of(each.count("tight"), each.judged_h) for each in (log, self.before))
        patchy_h = log.count(*UNHEARD) if log.count(*UNHEARD) > PATCHY * len(log.hours) else 0
        subject = f"Forecasts of the index {HEADLINE_HORIZON_H} h ahead"
        sentences = [
            say("month.hours", name=self.name, log=log, share=tight, earlier=earlier, patchy_h=patchy_h),
            say("month.accuracy", subject=subject, outcomes=self.outcomes, rival=against_daily_mean(log)),
        ]
        gravest = (say("furnace.worst_episode", episode=each, clock=self.clock) for each in worst(self.episodes, 1))
        attention = [*(Item(Concern.NONE, text) for text in gravest), *self._attention()]
        concern = Concern.WATCH if tight > earlier or patchy_h else Concern.NONE
        phrase = f"tight {log.count('tight')} h {say('month.shares', share=tight, earlier=earlier)}"
        return Summary(log.unit.name, concern, phrase, sentences, self._tiles(), attention, hours_by_day(log))

    def _running(self) -> Blocks:
        log, index = self.log, running_index(self.log.hours)
        if log.count("missing") == len(log.hours):
            return [Text("There is no reading for this month.")]
        title = say("month.trend_title", log=log, least=index.min(), most=index.max())
        return [month_trend(log, title), self._hours_table(), event_table(log)]

    def _accuracy(self) -> Blocks:
        log, outcomes = self.log, self.outcomes
        if outcomes.rows.empty:
            return [Text("No forecast of this month can be compared with a measured index.")]
        table = forecast_table(log, outcomes.finding("this month"))
        week = forecasts_over_index(log) if outcomes.enough else None
        return [table, outcomes.by_origin(), week, *self._error_charts(), warning_record(log, self.model)]

    def _tiles(self) -> list[Tile]:
        log, before, tiles = self.log, self.before, []
        recorded = len(before.hours) - before.count(*UNHEARD)
        part = f", in {recorded} h on record" if 0 < recorded < (1 - PATCHY) * len(before.hours) else ""
        for label, positions in TILES.items():
            now = BLANK if log.count(*UNHEARD) == len(log.hours) else str(log.count(*positions))
            tiles.append(Tile(label, now, f"last month {before.count(*positions) if recorded else 'unknown'}{part}"))
        return [*tiles, self._error_tile(f"Mean error, {HEADLINE_HORIZON_H} h ahead")]

    def _hours_table(self) -> Table:
        logs = (self.log, self.before)
        means = [while_running(log.hours).mean() for log in logs]
        lines = {label: [f"{log.count(*positions):,}" for log in logs] for label, positions in HOURS.items()}
        lines = {label: hours for label, hours in lines.items() if HOURS[label] == ["tight"] or hours != ["0", "0"]}
        for name, label in LEVELS.items():
            if self.log.hours[name].notna().any():
                lines[f"{label}, while running"] = [figure(mean[name], 4) for mean in means]
        rows = [
            Row({"Hours and levels": name, "This month": now, "Last month": was}) for name, (now, was) in lines.items()
        ]
        return Table(f"How the month's {len(self.log.hours)} hours were spent", rows)
