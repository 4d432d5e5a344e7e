"""Finds the windows of one regime: chosen on its earlier rows, and kept only if they hold on the later ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from models.contracts import Floats
from models.windows.effects import Comparison, Effect, Mask, smooth_terms, time_terms
from models.windows.ranges import RANGES_A_CONTROL, Control, Span, candidate_spans

FEWEST_ROWS = 120
CHOOSING_SHARE = 0.6
FALSE_WINDOW_RATE = 0.05
"""For a whole unit, over every regime, control and range tried."""
HOLDS_LATER = 1.96
"""The strength that a new window needs on the later rows alone."""

# A window in force leaves on weaker evidence than it entered on, so that one near the line does not come and go.
STAYS_OVERALL = 2.6
STAYS_LATER = 1.65
CLEARLY_BETTER = 1.5
"""The lead in strength by which new bounds replace those in force."""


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
    rows_a_knot: int
    """How finely drift is followed."""

    @cached_property
    def hours(self) -> Floats:
        return np.asarray((self.times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(hours=1), float)

    @cached_property
    def later(self) -> Mask:
        return np.arange(len(self.times)) >= CHOOSING_SHARE * len(self.times)

    @cached_property
    def blocks(self) -> NDArray[np.intp]:
        # Blocks are fixed in the calendar and grow by doubling, so a night's new rows seldom regroup the old ones.
        doublings = np.clip(np.floor(np.log2(max(np.ptp(self.hours), 1) / 60 / self.shortest_block_h)), 0, None)
        numbers = (self.hours // (self.shortest_block_h * 2**doublings)).astype(np.intp)
        return numbers - numbers[0]

    @cached_property
    def terms(self) -> dict[str, Floats]:
        return smooth_terms(self.signals)

    def values(self, control: Control) -> Floats:
        return self.signals[control.signal.name].to_numpy(float)

    def compare(self, control: Control, spans: list[Span], rows: Mask) -> Comparison:
        free = (control.signal.name, *control.moves_with)
        held = [terms[rows] for name, terms in self.terms.items() if name not in free]
        held_equal = np.column_stack([time_terms(self.hours[rows], self.rows_a_knot), *held])
        inside = np.column_stack([span.holds(self.values(control)[rows]) for span in spans])
        return Comparison(self.outcome[rows], inside, held_equal, self.blocks[rows])


@dataclass(frozen=True)
class Window:
    study: Study
    control: Control
    span: Span
    effect: Effect
    """On the later rows alone: the rows that chose a range flatter it."""
    strength: float
    """On all rows."""

    @property
    def inside(self) -> Mask:
        return self.span.holds(self.study.values(self.control))

    def effects_among(self, *groups: Mask) -> list[Effect]:
        rows = _allowed(self.study, self.control)
        comparison = self.study.compare(self.control, [self.span], rows)
        return [comparison.effect(0, group[rows]) for group in groups]


def find_windows(studies: list[Study], previous: pd.DataFrame) -> list[Window]:
    """At most one window a regime and control. `previous` holds the windows in force, and may be empty."""
    trials = [(study, control) for study in studies if len(study.times) >= FEWEST_ROWS for control in study.controls]
    # The ranges of a control overlap so much that they count as about a third as many independent tests.
    needed = -float(ndtri(FALSE_WINDOW_RATE / max(1, len(trials) * RANGES_A_CONTROL / 3)))
    in_force = {(row["regime"], row["signal"]): Span(row["low"], row["high"]) for row in previous.to_dict("records")}
    found = (
        _best_window(study, control, in_force.get((study.regime, control.signal.name)), needed)
        for study, control in trials
    )
    return [window for window in found if window]


def _allowed(study: Study, control: Control) -> Mask:
    """Rows beyond the plant's limits are no alternative, so they take no part in the comparison."""
    return control.limits.holds(study.values(control))


def _best_window(study: Study, control: Control, in_force: Span | None, needed: float) -> Window | None:
    rows, values = _allowed(study, control), study.values(control)
    earlier = rows & ~study.later
    if earlier.sum() < CHOOSING_SHARE * FEWEST_ROWS:
        return None
    spans = candidate_spans(values[earlier], control.may_rise)
    if in_force and not in_force.within(Span(values[rows].min(), values[rows].max())):
        in_force = None
    if in_force:
        spans.append(in_force)
    if not spans:
        return None

    choosing, overall = study.compare(control, spans, earlier), study.compare(control, spans, rows)
    strengths = [choosing.effect(column).strength for column in range(len(spans))]

    def confirmed(column: int, needed_overall: float, needed_later: float, smallest: float) -> Window | None:
        later, strength = overall.effect(column, study.later[rows]), overall.effect(column).strength
        holds = strengths[column] > 1 and strength > needed_overall and later.strength > needed_later
        return Window(study, control, spans[column], later, strength) if holds and -later.size >= smallest else None

    best = int(np.argmax(strengths))
    new = confirmed(best, needed, HOLDS_LATER, study.smallest_effect)
    kept = confirmed(-1, STAYS_OVERALL, STAYS_LATER, study.smallest_effect / 2) if in_force else None
    if new and kept and strengths[best] > strengths[-1] + CLEARLY_BETTER:
        return new
    return kept or new
