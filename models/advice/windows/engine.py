"""Finds the windows of one regime: chosen on its earlier rows, and kept only if they hold on the later ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from models.advice.effects import DriftFilter, Effect, recent_history, regress, remainders, smooth_terms, time_blocks
from models.advice.windows.ranges import RANGES_A_CONTROL, Control, Span, candidate_spans
from models.common.contracts import Floats, Mask, Positions

FEWEST_ROWS = 120
FEWEST_ROWS_A_SIDE = 15
FEWEST_BLOCKS_A_SIDE = 8
"""A side seen in only a few blocks of time is a few anecdotes, however many rows it has."""
SMALLEST_FREE_SHARE = 0.1
"""With less, other signals dictate the control, and its own effect cannot be told."""
CHOOSING_SHARE = 0.6
FALSE_WINDOW_RATE = 0.03
"""For a whole unit, over every regime, control and range tried."""
AS_GOOD = 0.75
"""Ranges this close in strength cannot be told apart, and the widest asks least of the operators."""
CLEARLY_BETTER = 1.5
"""The lead in strength by which new bounds replace those in force."""


@dataclass(frozen=True)
class Bar:
    """The strengths that a window needs on all rows, and on the later rows alone."""

    overall: float
    later: float = 1.96


VOUCHED = Bar(2.9, 1.8)
"""A move already shown to work, in another regime or in other terms, is no longer one guess among dozens."""
STAYING = Bar(2.4, 1.65)
"""A window leaves on weaker evidence than it entered on, so that one near the line does not come and go. Its 90%
interval still excludes zero."""


@dataclass(frozen=True)
class Study:
    """The rows of one regime in time order, each with an outcome that is better when lower."""

    regime: str
    times: pd.DatetimeIndex
    outcome: Floats
    signals: pd.DataFrame
    """The controls, and all else that may explain the outcome."""
    controls: list[Control]
    smallest_effect: float
    shortest_block_h: float
    """Rows further apart than this share little but drift."""
    outcome_rows: int = 1
    """How many following rows an outcome covers."""

    @cached_property
    def hours(self) -> Floats:
        return np.asarray((self.times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(hours=1), float)

    @cached_property
    def later(self) -> Mask:
        return np.arange(len(self.times)) >= CHOOSING_SHARE * len(self.times)

    @cached_property
    def blocks(self) -> Positions:
        return time_blocks(self.hours, self.shortest_block_h)

    @cached_property
    def terms(self) -> dict[str, Floats]:
        return {"": np.ones((len(self.times), 1))} | smooth_terms(self.signals)

    @cached_property
    def without_drift(self) -> DriftFilter:
        return DriftFilter.fit(self.outcome, np.column_stack([*self.terms.values()]), delay=self.outcome_rows)

    def values(self, control: Control) -> Floats:
        return self.signals[control.signal.name].to_numpy(float)

    def compare(self, control: Control, spans: list[Span], rows: Mask) -> "Comparison":
        name = control.signal.name
        held = np.column_stack(
            [terms for other, terms in self.terms.items() if other not in (name, *control.moves_with)]
        )
        if self.outcome_rows == 1:
            held = np.column_stack([held, recent_history(self.outcome, self.terms[name].sum(axis=1), held)])
        inside = np.column_stack([span.holds(self.values(control)) for span in spans]).astype(float)
        sides = self.without_drift(np.column_stack([self.outcome, inside]))
        free = remainders(sides[rows], self.without_drift(held)[rows])
        return Comparison(free, inside[rows], self.blocks[rows], held.shape[1] / rows.sum())


@dataclass(frozen=True)
class Comparison:
    """Several ranges of one control, each set against the rows outside it."""

    free: Floats
    """The remainders of the outcome, and then of each range's indicator."""
    inside: Floats
    blocks: Positions
    spent_share: float

    def effect(self, column: int, rows: Mask | slice = slice(None)) -> Effect:
        inside, blocks, free = self.inside[rows][:, [column]], self.blocks[rows], self.free[rows]
        sides = [blocks[inside[:, 0] == side] for side in (0, 1)]
        if any(len(side) < FEWEST_ROWS_A_SIDE or len(np.unique(side)) < FEWEST_BLOCKS_A_SIDE for side in sides):
            return Effect()
        effects = regress(free[:, 0], free[:, 1:][:, [column]], blocks, self.spent_share, inside)
        return effects.contrast(np.ones(1)) if effects.free_share[0] >= SMALLEST_FREE_SHARE else Effect()


@dataclass(frozen=True)
class Window:
    study: Study
    control: Control
    span: Span
    effect: Effect
    """On the later rows alone: the rows that chose a range flatter it."""
    strength: float
    """On all rows."""
    earlier: float
    """The strength on the earlier rows."""

    @property
    def inside(self) -> Mask:
        return self.span.holds(self.study.values(self.control))

    @property
    def leads_up(self) -> bool:
        """Whether most rows outside would have to raise the control."""
        values = self.study.values(self.control)
        return bool((values < self.span.low).sum() > (values > self.span.high).sum())

    def repeats(self, other: "Window") -> bool:
        return self.study is other.study and self.control.repeats == other.control.signal.name

    def vouches_for(self, other: "Window") -> bool:
        same_move = self.control.signal.name == other.control.signal.name and self.leads_up == other.leads_up
        return same_move or self.repeats(other)

    def clears(self, bar: Bar) -> bool:
        smallest = self.study.smallest_effect / (2 if bar is STAYING else 1)
        holds = self.earlier > 1 and self.strength > bar.overall and -self.effect.z_score > bar.later
        return holds and -self.effect.size >= smallest

    def effects_among(self, *groups: Mask) -> list[Effect]:
        rows = _allowed(self.study, self.control)
        comparison = self.study.compare(self.control, [self.span], rows)
        return [comparison.effect(0, group[rows]) for group in groups]


def find_windows(studies: list[Study], previous: pd.DataFrame) -> list[Window]:
    """At most one window a regime and control. `previous` holds the windows in force, and may be empty."""
    in_force = {(row["regime"], row["signal"]): Span(row["low"], row["high"]) for row in previous.to_dict("records")}
    trials = [
        trial
        for study in studies
        for control in study.controls
        if (trial := _try(study, control, in_force.get((study.regime, control.signal.name))))
    ]
    # The ranges of a control overlap so much that they count as about a third as many independent tests.
    unproven = Bar(-float(ndtri(FALSE_WINDOW_RATE / max(1, len(trials) * RANGES_A_CONTROL / 3))))
    proven = [trial.best for trial in trials if trial.best.clears(unproven)]
    windows = []
    for trial in trials:
        best, kept = trial.best, trial.in_force
        enters = best.clears(unproven) or (best.clears(VOUCHED) and any(each.vouches_for(best) for each in proven))
        if kept and kept.clears(STAYING) and not (enters and best.earlier > kept.earlier + CLEARLY_BETTER):
            windows.append(kept)
        elif enters:
            windows.append(best)
    return windows


@dataclass(frozen=True)
class _Trial:
    best: Window
    in_force: Window | None


def _allowed(study: Study, control: Control) -> Mask:
    """Rows beyond the plant's limits are no alternative, so they take no part in the comparison."""
    return control.limits.holds(study.values(control))


def _try(study: Study, control: Control, in_force: Span | None) -> _Trial | None:
    """Chooses a range on the earlier rows, and measures it and the one in force."""
    rows, values = _allowed(study, control), study.values(control)
    earlier = rows & ~study.later
    if earlier.sum() < CHOOSING_SHARE * FEWEST_ROWS or not (
        spans := candidate_spans(values[earlier], control.may_rise)
    ):
        return None
    still_allowed = [in_force] if in_force and in_force.within(Span(values[rows].min(), values[rows].max())) else []
    choosing, overall = (study.compare(control, spans + still_allowed, part) for part in (earlier, rows))
    strengths = [-choosing.effect(column).z_score for column in range(len(spans))]
    as_good = [column for column, strength in enumerate(strengths) if strength >= max(strengths) - AS_GOOD]

    def measure(column: int, span: Span) -> Window:
        later, strength = overall.effect(column, study.later[rows]), -overall.effect(column).z_score
        return Window(study, control, span, later, strength, -choosing.effect(column).z_score)

    widest = max(as_good, key=lambda column: spans[column].holds(values[earlier]).sum())
    return _Trial(measure(widest, spans[widest]), measure(-1, still_allowed[0]) if still_allowed else None)
