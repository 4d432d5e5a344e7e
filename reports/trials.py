"""Trials and comparisons in words and tables, for the commands and the monthly report alike."""

from dataclasses import dataclass, field
from datetime import datetime

import pandas as pd

from models.advice.comparisons import Comparison
from models.advice.trials.judging import Judgement
from models.advice.trials.verdicts import Change, Verdict
from plant.catalogue import Signal
from plant.config import Plant, Unit
from plant.entries import Trial
from reports.document import Block, Concern, Item, Row, Table, Text
from templates.sentences import say
from templates.wording import Clock, clipped, figure
lazy from reports.charts.trials import trial_course

DIFFERENT = (Verdict.BETTER, Verdict.WORSE, Verdict.HIGHER, Verdict.LOWER)
MOST_GROUPS_SHOWN = 8


@dataclass(frozen=True)
class Studies:
    """What trials and comparisons add to a unit's monthly report."""

    items: list[Item] = field(default_factory=list)
    trials: list[Block] = field(default_factory=list)
    comparisons: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Wording:
    """How one unit's outcomes are named."""

    plant: Plant
    unit: Unit
    noun: str

    @property
    def clock(self) -> Clock:
        """The plant's time."""
        return Clock(self.plant.zone)

    def signal(self, name: str) -> Signal:
        """Returns a signal of the unit, or one made from a derived quantity's name."""
        return self.unit.measured.get(name) or Signal(name, name.replace("_", " "))

    def label(self, outcome: str) -> str:
        """Returns the outcome's name in plant words."""
        return say("trials.label", outcome=outcome, signal=self.signal(outcome))

    def unit_of(self, outcome: str) -> str:
        """Returns the unit of the outcome's effect."""
        return say("trials.unit", outcome=outcome, signal=self.signal(outcome), currency=self.plant.currency)

    def titled(self, outcome: str) -> str:
        """Returns the outcome's name with its unit."""
        return ", ".join(filter(None, [self.label(outcome), self.unit_of(outcome)]))

    def outcome(self, change: Change) -> str:
        """Returns the verdict on one outcome, as a sentence."""
        return say("trials.outcome", change=change, label=self.label(change.outcome), unit=self.unit_of(change.outcome))

    def trial_verdict(self, judgement: Judgement, most: int | None = None) -> str:
        """Returns the verdicts on the first outcomes of a trial, or how much longer it must run."""
        told = [each for each in judgement.changes[:most] if each.verdict in (*DIFFERENT, Verdict.NO_DIFFERENCE)]
        return say("trials.summary", judgement=judgement, noun=self.noun, sentences=map(self.outcome, told))

    def trial_notes(self, trial: Trial, judgement: Judgement, as_of: datetime) -> list[str]:
        """Returns what the trial was compared with, and what else changed in it."""
        freed = [self.signal(name).label for name in judgement.freed]
        events = [event for event in self.unit.events if trial.start <= event.at < min(trial.end or as_of, as_of)]
        return [
            say("trials.compared_with", judgement=judgement, noun=self.noun, freed=freed),
            *(say("trials.moved", signal=self.signal(name), shift=shift) for name, shift in judgement.moved.items()),
            *(say("trials.event", event=event, day=self.clock.date(event.at)) for event in events),
        ]

    def trial_heading(self, trial: Trial, as_of: datetime) -> str:
        """Returns the trial's name with its dates and grades."""
        start, end = self.clock.date(trial.start), self.clock.date(trial.end or as_of)
        return say("trials.heading", trial=trial, start=start, end=end, running=not trial.end or trial.end > as_of)

    def trial_table(self, judgement: Judgement) -> pd.DataFrame:
        """Returns a row an outcome."""
        return pd.DataFrame(
            {
                "Outcome": self.titled(change.outcome),
                "In the trial": figure(change.level),
                "Change (90% interval)": say("trials.interval", change=change),
                "Verdict": say("trials.verdict", change=change, unit=""),
            }
            for change in judgement.changes
        )

    def comparison_verdict(self, comparison: Comparison, name: str, main: str) -> str:
        """Returns which groups differ and in what, or that none does."""
        differing: dict[str, list[str]] = {self.label(main): []}
        pairs = [(group, change) for group, changes in comparison.changes.items() for change in changes]
        for group, change in sorted(
            pairs, key=lambda pair: -abs(pair[1].effect) if pair[1].verdict in DIFFERENT else 0
        ):
            if change.verdict in DIFFERENT:
                phrase = say(
                    "trials.difference", name=name, group=group, change=change, unit=self.unit_of(change.outcome)
                )
                differing.setdefault(self.label(change.outcome), []).append(phrase)
        groups, words = [changes[0] for changes in comparison.changes.values()], self.label(main)
        return say(
            "trials.comparison",
            name=name,
            groups=groups,
            noun=self.noun,
            label=words,
            unit=self.unit_of(main),
            differing=differing,
        )

    def comparison_table(self, comparison: Comparison, name: str) -> pd.DataFrame:
        """Returns a row a group."""
        return pd.DataFrame(
            {name: clipped(group, 20), f"{self.noun.capitalize()}s": f"{changes[0].rows:,}"}
            | {self.titled(change.outcome): say("trials.interval", change=change) for change in changes}
            for group, changes in comparison.changes.items()
        )

    def comparison_note(self, too_small: list[str], times: pd.Series[pd.Timestamp]) -> str:
        """Returns the period of a comparison, and how to read it."""
        start, end = self.clock.date(times.min()), self.clock.date(times.max())
        return say("trials.comparison_note", noun=self.noun, start=start, end=end, too_small=too_small)


def trial_item(words: Wording, trial: Trial, judgement: Judgement) -> Item:
    """Returns what page one says of a trial."""
    worse = any(change.verdict is Verdict.WORSE for change in judgement.changes)
    text = f"Trial “{clipped(trial.name, 50)}”. {words.trial_verdict(judgement, most=4)}"
    return Item(Concern.WATCH if worse else Concern.NONE, text)


def trial_blocks(words: Wording, trial: Trial, judgement: Judgement, as_of: datetime) -> list[Block]:
    """Returns a trial's one picture, with its verdicts below it."""
    heading, main = words.trial_heading(trial, as_of), judgement.changes[0]
    text = " ".join([words.trial_verdict(judgement), *words.trial_notes(trial, judgement, as_of)])
    if judgement.course.empty:
        return [Text(f"{heading}. {words.trial_verdict(judgement)}")]
    title = f"{heading}. {words.outcome(main).removesuffix('.')}"
    return [trial_course(judgement.course, words.titled(main.outcome), words.clock, title, text)]


def comparison_blocks(words: Wording, comparison: Comparison, name: str, main: str) -> list[Block]:
    """Returns a table with the groups that differ first, or one sentence if none does."""
    verdict = words.comparison_verdict(comparison, name, main)
    marks = [any(change.verdict in DIFFERENT for change in changes) for changes in comparison.changes.values()]
    if not any(marks):
        return [Text(verdict)]
    cells = words.comparison_table(comparison, name).to_dict("records")
    rows = sorted(map(Row, cells, marks, strict=True), key=lambda row: not row.marked)
    return [Text(verdict), Table(f"By {name.lower()}: differences from the whole", rows, most_rows=MOST_GROUPS_SHOWN)]
