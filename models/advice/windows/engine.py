"""Finds the windows of one regime: chosen on its earlier rows, and kept only if they hold on the later ones."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from models.advice.effects import Effect
from models.advice.windows.facts import Window
from models.advice.windows.ranges import RANGES_A_CONTROL, Control, Span, candidate_spans
from models.advice.windows.study import CHOOSING_SHARE, Study
from models.common.contracts import Mask

FEWEST_ROWS = 120
FALSE_WINDOW_RATE = 0.03
"""For a whole unit, over every regime, control and range tried."""
AS_GOOD = 0.75
"""Ranges whose z-scores are this close cannot be told apart, and the widest asks least of the operators."""
CLEARLY_BETTER = 1.5
"""The lead in z-score by which new bounds replace those in force."""
SETTLING = timedelta(days=21)
SETTLING_ROWS = 40
"""After an event, windows are provisional until both this long has passed and the regime has this many new rows."""
LATELY = timedelta(days=30)
FEWEST_LATELY_ROWS = 20


@dataclass(frozen=True)
class Threshold:
    """The z-scores that a window needs on all rows, and on the later rows alone."""

    overall: float
    later: float = 1.96


SHOWN_ELSEWHERE = Threshold(2.9, 1.8)
"""A move already shown to work in another regime is no longer one guess among dozens."""
STAYING = Threshold(2.4, 1.65)
"""A window leaves on weaker evidence than it entered on, so that one near the line does not come and go. Its 90%
interval still excludes zero."""


@dataclass(frozen=True)
class Candidate:
    """A range, with the effect of being inside it on the earlier rows, the later rows and all."""

    study: Study
    control: Control
    span: Span
    earlier: Effect
    later: Effect
    overall: Effect

    @property
    def inside(self) -> Mask:
        """Which of the study's rows lie in the range."""
        return self.span.holds(self.study.values(self.control))

    @property
    def leads_up(self) -> bool:
        """Whether most rows outside would have to raise the control."""
        values = self.study.values(self.control)
        return bool((values < self.span.low).sum() > (values > self.span.high).sum())

    def clears(self, threshold: Threshold) -> bool:
        """Returns whether the evidence for a lower outcome inside is strong enough."""
        smallest = self.study.smallest_effect / (2 if threshold is STAYING else 1)
        holds = -self.overall.z_score > threshold.overall and -self.later.z_score > threshold.later
        return holds and -self.earlier.z_score > 1 and -self.later.size >= smallest

    def as_window(self, changed_at: datetime | None, **effect: Any) -> Window:
        """Returns the facts, with those of the effect. `changed_at` is the unit's latest event, if it had one."""
        times, limits = self.study.times, self.control.limits
        known = np.isfinite(self.study.values(self.control))
        lately = max(FEWEST_LATELY_ROWS, int((times[known] > times[-1] - LATELY).sum()))
        # An upper limit alone does not make "go colder" safe. Leaving an addition out needs no lower limit.
        guard = limits.high if self.leads_up or (self.span.low == 0 and not isfinite(limits.low)) else limits.low
        return Window(
            self.study.regime,
            self.control.name,
            self.span.low,
            self.span.high,
            support=int(self.inside.sum()),
            share_inside=float(self.inside[known][-lately:].mean()),
            is_advice=isfinite(guard),
            provisional=changed_at is not None
            and bool(times[-1] - changed_at < SETTLING or (times >= pd.Timestamp(changed_at)).sum() < SETTLING_ROWS),
            **effect,
        )


def find_windows(studies: list[Study], previous: pd.DataFrame) -> list[Candidate]:
    """Returns at most one window a regime and control. `previous` holds the windows in force, and may be empty."""
    in_force = {(row["regime"], row["signal"]): Span(row["low"], row["high"]) for row in previous.to_dict("records")}
    pairs = [
        pair
        for study in studies
        for control in study.controls
        if (pair := _best_and_in_force(study, control, in_force.get((study.regime, control.name))))
    ]
    # The ranges of a control overlap so much that they count as about a third as many independent tests.
    unproven = Threshold(-float(ndtri(FALSE_WINDOW_RATE / max(1, len(pairs) * RANGES_A_CONTROL / 3))))
    shown = {(best.control.name, best.leads_up) for best, _ in pairs if best.clears(unproven)}
    windows = []
    for best, kept in pairs:
        enters = best.clears(unproven) or ((best.control.name, best.leads_up) in shown and best.clears(SHOWN_ELSEWHERE))
        if (
            kept
            and kept.clears(STAYING)
            and not (enters and kept.earlier.z_score - best.earlier.z_score > CLEARLY_BETTER)
        ):
            windows.append(kept)
        elif enters:
            windows.append(best)
    return windows


def _best_and_in_force(
    study: Study, control: Control, in_force: Span | None
) -> tuple[Candidate, Candidate | None] | None:
    values = study.values(control)
    # Rows beyond the plant's limits are no alternative, so they take no part in the comparison.
    rows = control.limits.holds(values)
    earlier = rows & ~study.later
    spans = candidate_spans(values[earlier], control.may_rise) if earlier.sum() >= CHOOSING_SHARE * FEWEST_ROWS else []
    if not spans:
        return None
    kept = [in_force] if in_force and in_force.within(Span(values[rows].min(), values[rows].max())) else []
    inside = np.column_stack([span.holds(values) for span in spans + kept])
    choosing, overall = study.contrasts(control, inside, [earlier, rows])

    def measured(column: int) -> Candidate:
        effects = choosing.effect(column), overall.effect(column, study.later[rows]), overall.effect(column)
        return Candidate(study, control, (spans + kept)[column], *effects)

    scores = np.array([choosing.effect(column).z_score for column in range(len(spans))])
    widest = np.argmax(inside[earlier, : len(spans)].sum(axis=0) * (scores <= scores.min() + AS_GOOD))
    return measured(int(widest)), measured(len(spans)) if kept else None
