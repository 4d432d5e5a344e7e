"""What the monthly pages of furnaces and converters share."""

from abc import ABC, abstractmethod
from datetime import datetime
from math import isfinite

from sqlalchemy import Connection

from db import report_queries
from plant.catalogue import Signal
from plant.shifts import Period
from reports.accuracy import Outcomes
from reports.charts.errors import error_distribution, error_trend, predicted_against_measured
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Beside, Block, Concern, Item, Summary, Text, Tile
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from reports.monthly.changes import change_blocks, drift_blocks, drift_items, event_blocks
from reports.monthly.known_model import read_known_model
from reports.windows import window_blocks, window_items
from templates.wording import BLANK, ORIGIN, Clock, clipped, percent

LOW_COVERAGE = 0.8


class UnitMonth[Log: (FurnaceLog, HeatLog)](ABC):
    def __init__(
        self,
        connection: Connection,
        both: Log,
        period: Period,
        as_of: datetime,
        clock: Clock,
        signals: dict[str, Signal],
    ) -> None:
        """`both` covers last month and this one."""
        self.log: Log = both.during(period.start, period.end)
        self.before: Log = both.during(both.start, period.start)
        self.clock, self.name = clock, clipped(both.unit.name, 30)
        self.model = read_known_model(connection, both.unit, as_of, signals)
        self.problems = find_problems(connection, self.log, as_of, clock)
        self.decisions = report_queries.model_decisions(connection, both.unit.name, period.start, as_of)

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def running(self) -> list[Block]: ...

    @abstractmethod
    def accuracy(self) -> list[Block]: ...

    @abstractmethod
    def choice(self) -> list[Block]: ...

    @abstractmethod
    def drivers(self) -> list[Block]: ...

    def advice(self) -> list[Block]:
        if self.model.record is None:
            return [Text("Windows are derived with each model, and there was no model yet.")]
        return window_blocks(self.model.windows, self.log, self.before)

    def upkeep(self) -> list[Block]:
        return [
            problem_block(self.problems, most_rows=15),
            *drift_blocks(self.model),
            *change_blocks(self.decisions, self.clock),
        ]

    def _events(self) -> list[Block]:
        return event_blocks([each for each in self.log.events if self.log.start <= each.at < self.log.end], self.clock)

    def _attention(self, outcomes: Outcomes) -> list[Item]:
        items: list[Item] = []
        if outcomes.enough and outcomes.gain < -0.02:
            items.append(Item(Concern.WATCH, f"The model's error was {outcomes.against_naive()}: trust it no further."))
        if outcomes.enough and outcomes.scores.coverage < LOW_COVERAGE:
            items.append(
                Item(Concern.WATCH, f"The 90% interval held only {percent(outcomes.scores.coverage)} of outcomes.")
            )
        return [
            *items,
            *window_items(self.model.windows, self.log),
            *problem_items(self.problems),
            *drift_items(self.model),
        ]

    def _accuracy_sentence(self, outcomes: Outcomes, subject: str) -> str:
        if not outcomes.enough:
            return "There are too few predictions to judge their accuracy."
        made = " and ".join(ORIGIN[origin] for origin in sorted(outcomes.rows["origin"].unique()))
        error = outcomes.amount(outcomes.scores.mae)
        return f"{subject} ({made}) were off by {error} on average, {outcomes.against_naive()}."

    def _error_tile(self, label: str, outcomes: Outcomes, before: Outcomes) -> Tile:
        others = {"naive": outcomes.number(outcomes.naive.mae), "last month": before.number(before.scores.mae)}
        detail = "; ".join(f"{name} {error}" for name, error in others.items() if error != BLANK)
        return Tile(label, outcomes.number(outcomes.scores.mae), detail)

    def _error_charts(self, outcomes: Outcomes) -> list[Block]:
        if not outcomes.enough:
            return []
        pair = Beside([predicted_against_measured(outcomes, 52), error_distribution(outcomes, 52)])
        return [pair, error_trend(outcomes, self.log)] if outcomes.naive.rows else [pair]


def against_last_month(share: float, earlier: float) -> str:
    """In shares, since months differ in length and in how much of them is on record."""
    return f"({percent(share)}, was {percent(earlier)})" if isfinite(earlier) else f"({percent(share)})"
