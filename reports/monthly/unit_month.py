"""What the monthly pages of furnaces and converters share."""

from abc import ABC, abstractmethod
from enum import Enum

from db import report_queries
from plant.catalogue import Signal
from reports.accuracy import Outcomes
from reports.charts.errors import error_distribution, error_trend, predicted_against_measured
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Beside, Blocks, Concern, Item, Summary, Tile
from reports.log import Log
from reports.monthly.changes import decision_block, drift_block, drift_items
from reports.monthly.known_model import read_known_model
from reports.occasion import Occasion
from reports.trials import Studies
from reports.window_pages import window_pages
from reports.windows import window_items
from templates.wording import BLANK, clipped, percent

LOW_COVERAGE = 0.8
DECISIONS, OPERATION = "What to decide", "Operation"
TRUST, APPENDIX = "How far to trust the figures", "Appendix: the models"


class Topic(Enum):
    """A section of the monthly report, in their order, with its part and title. Within a topic the units take turns."""

    MONEY = DECISIONS, "flux given away and avoidable misses"
    MISSES = DECISIONS, "heats over the P limit"
    TRIALS = DECISIONS, "trials"
    CHARGE_TABLE = DECISIONS, "charge table"
    WINDOWS = DECISIONS, "operating windows"
    EPISODES = DECISIONS, "the worst episodes"
    RUNNING = OPERATION, "how it ran"
    TURNDOWN = OPERATION, "tapping without the lab"
    COMPARISONS = OPERATION, "groups compared"
    ACCURACY = TRUST, "accuracy"
    UPKEEP = TRUST, "data quality, drift and model changes"
    CHOICE = APPENDIX, "how the model was chosen"
    DRIVERS = APPENDIX, "what drives the predictions"


class UnitMonth(ABC):
    """One unit's part of the report."""

    outcomes: Outcomes
    """Of the predictions that stand for the whole model."""
    outcomes_before: Outcomes
    studies = Studies()

    def __init__(self, occasion: Occasion, both: Log, signals: dict[str, Signal]) -> None:
        """`both` is the log of the month and the one before it."""
        connection, period, as_of = occasion.connection, occasion.period, occasion.as_of
        self.log, self.before = both.during(period.start, period.end), both.during(both.start, period.start)
        self.clock, self.name = occasion.clock, clipped(both.unit.name, 30)
        self.model = read_known_model(connection, both.unit, as_of, signals)
        self.checks = self.log.adherence(self.model.windows)
        self.problems = find_problems(connection, self.log, as_of)
        self.decisions = report_queries.model_decisions(connection, both.unit.name, period.start, as_of)

    @abstractmethod
    def summary(self) -> Summary:
        """Returns what page one says about the unit."""

    def sections(self) -> dict[Topic, Blocks]:
        """Returns the unit's pages. A topic without blocks is left out."""
        model = self.model
        upkeep = [problem_block(self.problems, 15), drift_block(model), decision_block(self.decisions, self.clock)]
        return {
            Topic.WINDOWS: window_pages(model, self.checks, self.before.adherence(model.windows), self.log.row_noun),
            Topic.TRIALS: self.studies.trials,
            Topic.COMPARISONS: self.studies.comparisons,
            Topic.UPKEEP: upkeep,
        }

    def _attention(self) -> list[Item]:
        outcomes, doubts = self.outcomes, []
        if outcomes.enough and outcomes.gain < -0.02:
            doubts.append(f"The model's error was {outcomes.against_naive()}: trust it no further.")
        if outcomes.enough and outcomes.scores.coverage < LOW_COVERAGE:
            doubts.append(f"The 90% interval held only {percent(outcomes.scores.coverage)} of outcomes.")
        items = [Item(Concern.WATCH, text) for text in doubts] + window_items(self.model.windows, self.checks)
        return items + problem_items(self.problems) + drift_items(self.model)

    def _error_tile(self, label: str) -> Tile:
        now, before = self.outcomes, self.outcomes_before
        others = {"naive": now.number(now.naive.mae), "last month": before.number(before.scores.mae)}
        detail = "; ".join(f"{name} {error}" for name, error in others.items() if error != BLANK)
        return Tile(label, now.number(now.scores.mae), detail)

    def _error_charts(self) -> Blocks:
        if (outcomes := self.outcomes).enough:
            yield Beside([predicted_against_measured(outcomes, 52), error_distribution(outcomes, 52)])
            yield error_trend(outcomes, self.log) if outcomes.naive.rows else None
