"""What the monthly pages of furnaces and converters share."""

from abc import ABC, abstractmethod
from enum import Enum
from math import isfinite

from db import report_queries
from plant.catalogue import Signal
from reports.accuracy import Outcomes
from reports.charts.errors import error_distribution, error_trend, predicted_against_measured
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Beside, Block, Concern, Item, Summary, Text, Tile
from reports.log import Log
from reports.monthly.changes import change_blocks, drift_blocks, drift_items, event_blocks
from reports.monthly.known_model import read_known_model
from reports.occasion import Occasion
from reports.trials import Studies
from reports.window_pages import window_pages
from reports.windows import window_items
from templates.wording import BLANK, ORIGIN, clipped, percent

LOW_COVERAGE = 0.8
DECISIONS, OPERATION, TRUST, APPENDIX = (
    "What to decide",
    "Operation",
    "How far to trust the figures",
    "Appendix: the models",
)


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
    log: Log
    before: Log
    """The month before."""
    studies = Studies()

    def __init__(self, occasion: Occasion, log: Log, before: Log, signals: dict[str, Signal]) -> None:
        connection, as_of = occasion.connection, occasion.as_of
        self.occasion, self.log, self.before = occasion, log, before
        self.clock, self.name = occasion.clock, clipped(log.unit.name, 30)
        self.model = read_known_model(connection, log.unit, as_of, signals)
        self.problems = find_problems(connection, log, as_of, self.clock)
        self.decisions = report_queries.model_decisions(connection, log.unit.name, log.start, as_of)

    @abstractmethod
    def summary(self) -> Summary:
        """Returns what page one says about the unit."""

    @abstractmethod
    def sections(self) -> dict[Topic, list[Block]]:
        """Returns the unit's pages. A topic without blocks is left out."""

    def advice(self) -> list[Block]:
        if self.model.record is None:
            return [Text("Windows are derived with each model, and there was no model yet.")]
        return window_pages(self.model, self.log, self.before)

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
