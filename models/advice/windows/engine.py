"""Finds the windows of one regime: chosen on its earlier rows, and kept only if they hold on the later ones."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil, inf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from models.advice.effects import POWER, Effect, rows_to_find
from models.advice.windows.facts import ControlTest, Result, Window, WindowBin, WindowSettings
from models.advice.windows.ranges import ALL_PARTS, Control, Part, Span, candidates, practice
from models.advice.windows.study import CHOOSING_SHARE, Study
from models.common.contracts import Mask
from models.common.findings import Findings
from plant.config import Unit

MOST_WINDOWS = 5
"""For one regime. A shift does not keep more in mind."""
FEWEST_ROWS = 120
CHOSEN_AT = 1.65
"""The z-score that a range needs on the earlier rows. Chance alone gives the best of twelve about that much."""
AS_GOOD = 0.75
"""Ranges whose z-scores are this close cannot be told apart, and the widest asks least of the operators."""
CLEARLY_BETTER = 1.5
"""The lead in z-score by which new bounds replace those in force."""
SETTLING = timedelta(days=21)
SETTLING_ROWS = 40
"""After an event, windows are provisional until both this long has passed and the regime has this many new rows."""
LATELY = timedelta(days=30)
FEWEST_LATELY_ROWS = 20
GUARDED_SHARE = 0.9
"""A limit guards a window if it binds this share of the rows. The rest have a blank, or are of a rare grade."""
FEWEST_TRIAL_RUNS = 24
BINS, FEWEST_IN_A_BIN = 8, 6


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


@dataclass(frozen=True, eq=False)
class Candidate:
    """A range for each class of rows, with the effect of being inside on the earlier rows, the later rows and all."""

    study: Study
    control: Control
    parts: tuple[Part, ...]
    earlier: Effect
    later: Effect
    overall: Effect
    noise: float
    was_in_force: bool

    @cached_property
    def inside(self) -> Mask:
        """Which of the study's rows lie in the range of their class."""
        return self.study.inside(self.control, self.parts)

    def outside(self, part: Part) -> Mask:
        """Returns which rows of one class would have to move. Those beyond a limit must move in any case."""
        values = self.study.values(self.control)
        return part.covers(self.study.silicon) & ~self.inside & np.isfinite(values) & self.control.obeys(values)

    def leads_up(self, part: Part) -> bool:
        """Returns whether most of those rows would have to raise the control."""
        values = self.study.values(self.control)[self.outside(part)]
        return bool(2 * (values < part.span.low).sum() > len(values))

    def clears(self, threshold: Threshold) -> bool:
        """Returns whether the evidence for a lower outcome inside is strong enough."""
        smallest = self.study.smallest_effect / (2 if threshold is STAYING else 1)
        holds = -self.overall.z_score > threshold.overall and -self.later.z_score > threshold.later
        return holds and -self.earlier.z_score > CHOSEN_AT and -self.later.size >= smallest

    def as_window(self, part: Part, changed_at: datetime | None, **effect: Any) -> Window:
        """Returns one class's facts, with those of the effect. `changed_at` is the unit's latest event, if any."""
        times, of_class = self.study.times, part.covers(self.study.silicon)
        known = of_class & np.isfinite(self.study.values(self.control))
        lately = max(FEWEST_LATELY_ROWS, int((times[known] > times[-1] - LATELY).sum()))
        # An upper limit alone does not make "go colder" safe. Leaving an addition out needs no lower limit.
        room = self.control.room
        floor, ceiling = (each[of_class].mean() >= GUARDED_SHARE for each in (room.has_floor, room.has_ceiling))
        guarded = ceiling if self.leads_up(part) else floor or (part.span.low == 0 and ceiling)
        allowed = self.control.allowed(of_class)
        # Half the rows are inside, and the other half are not known without error either.
        runs = max(4 * rows_to_find(self.later.size, self.noise) / self.study.trial_run, FEWEST_TRIAL_RUNS)
        return Window(
            self.study.regime,
            self.control.name,
            part.span.low,
            part.span.high,
            support=int((self.inside & of_class).sum()),
            share_inside=float(self.inside[known][-lately:].mean()),
            is_advice=bool(guarded),
            provisional=changed_at is not None
            and bool(times[-1] - changed_at < SETTLING or (times >= pd.Timestamp(changed_at)).sum() < SETTLING_ROWS),
            outcome=self.study.outcome_name,
            trial_rows=2 * ceil(runs / 2) * self.study.trial_run,
            lowest=allowed.low,
            highest=allowed.high,
            si_low_pct=part.si_low,
            si_high_pct=part.si_high,
            **effect,
        )

    def bins(self, part: Part, priority: int, in_units: Callable[[float], float]) -> list[WindowBin]:
        """Returns the practice of one class in even stretches, each with its outcome."""
        values = np.where(part.covers(self.study.silicon), self.study.values(self.control), np.nan)
        seen = np.nanquantile(values, [0.01, 0.99])
        edges = np.linspace(min(seen[0], part.span.low), max(seen[1], part.span.high), BINS + 1)
        places = np.where(Span(edges[0], edges[-1]).holds(values), np.digitize(values, edges[1:-1]), -1)
        inside = places[:, None] == np.arange(BINS)
        told = inside.sum(axis=0) >= FEWEST_IN_A_BIN
        (contrasts,) = self.study.contrasts(self.control, inside[:, told], [np.ones(len(values), bool)])
        found = zip(np.flatnonzero(told).tolist(), contrasts.each_against_mean() if told.any() else [], strict=True)
        ends = {place: [in_units(end) for end in (each.size, each.low, each.high)] for place, each in found}
        return [
            WindowBin(priority, edges[place], edges[place + 1], int(rows), *ends.get(place, [nan] * 3))
            for place, rows in enumerate(inside.sum(axis=0))
        ]


@dataclass(frozen=True)
class Search:
    """The ranges that the evidence bears out, at most one a regime and control, and all that was tested."""

    found: list[Candidate]
    tests: list[ControlTest]

    def findings(
        self, unit: Unit, results: dict[tuple[str, str], Result], windows: list[Window], bins: list[WindowBin]
    ) -> Findings:
        """Returns what is stored of any unit's windows. `results` says, by regime and signal, what was decided."""
        tests = [replace(test, result=results.get((test.regime, test.signal), test.result)) for test in self.tests]
        return {
            ControlTest: ControlTest.table(tests).astype({"result": str}),
            Window: Window.table(windows),
            WindowBin: WindowBin.table(bins),
            WindowSettings: WindowSettings.table([WindowSettings.of(unit)]),
        }


def find_windows(studies: list[Study], previous: Findings, false_window_rate: float) -> Search:
    """Returns what a search of these studies finds. `previous` holds the windows in force, and may be empty.

    `false_window_rate` is the chance of any false window, over every regime, control and range tried.
    """
    in_force: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for row in previous.get(Window, pd.DataFrame()).to_dict("records"):
        in_force[row["regime"], row["signal"]].append(Part.of(row))
    tried = {
        (study, control): _best_and_in_force(study, control, tuple(in_force[study.regime, control.name]))
        for study in studies
        for control in study.controls
    }
    pairs = [pair for pair in tried.values() if pair]
    # The ranges of a control overlap so much that they count as about a third as many independent tests.
    unproven = Threshold(-float(ndtri(false_window_rate / max(1, len(pairs) * len(ALL_PARTS) / 3))))

    def move(candidate: Candidate) -> tuple[str, bool]:
        return candidate.control.name, candidate.leads_up(candidate.parts[0])

    shown, found = {move(best) for best, *_ in pairs if best.clears(unproven)}, []
    for best, *kept in pairs:
        enters = best.clears(unproven) or (move(best) in shown and best.clears(SHOWN_ELSEWHERE))
        beaten = enters and kept and kept[0].earlier.z_score - best.earlier.z_score > CLEARLY_BETTER
        found += kept if kept and kept[0].clears(STAYING) and not beaten else [best] * enters
    return Search(found, [_test(*key, pair[0] if pair else None, unproven) for key, pair in tried.items()])


def _test(study: Study, control: Control, best: Candidate | None, threshold: Threshold) -> ControlTest:
    usual, detectable = practice(study.values(control)), nan
    if best and max(best.overall.error, best.later.error) < inf:
        errors = (threshold.overall + POWER) * best.overall.error, (threshold.later + POWER) * best.later.error
        detectable = max(*errors, study.smallest_effect)
    result = Result.UNTESTABLE if isnan(detectable) else Result.NO_EVIDENCE
    return ControlTest(
        study.regime, control.name, result, len(study.times), usual.low, usual.high, study.outcome_name, detectable
    )


def _best_and_in_force(study: Study, control: Control, in_force: tuple[Part, ...]) -> list[Candidate]:
    """The range that the earlier rows choose, if there is any, and then the one in force, if it is still allowed."""
    values, silicon = study.values(control), study.silicon
    # Rows beyond the plant's limits are no alternative, so they take no part in the comparison.
    rows = control.obeys(values) & np.isfinite(values)
    earlier = rows & ~study.later
    if earlier.sum() < CHOOSING_SHARE * FEWEST_ROWS or not (options := candidates(control, values, silicon, earlier)):
        return []
    tried, seen = len(options), Span(values[rows].min(), values[rows].max())
    if in_force and all(
        isnan(part.si_low) == isnan(options[0][0].si_low)
        and part.span.within(seen)
        and part.span.within(control.allowed(part.covers(silicon)))
        for part in in_force
    ):
        options.append(in_force)
    inside = np.column_stack([study.inside(control, parts) for parts in options])
    choosing, overall = study.contrasts(control, inside, [earlier, rows])

    def measured(column: int) -> Candidate:
        effects = choosing.effect(column), overall.effect(column, study.later[rows]), overall.effect(column)
        return Candidate(study, control, options[column], *effects, overall.noise(study.trial_run), column == tried)

    scores = np.array([choosing.effect(column).z_score for column in range(tried)])
    widest = np.argmax(inside[earlier, :tried].sum(axis=0) * (scores <= scores.min() + AS_GOOD))
    return [measured(column) for column in (int(widest), *range(tried, len(options)))]
