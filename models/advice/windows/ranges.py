"""The ranges of a control that are worth testing: round numbers, inside observed practice and the plant's limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, inf, isnan, log10, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions

PRACTICE = (0.02, 0.98)
CUTS = (0.25, 0.375, 0.5, 0.625, 0.75)
LOWER_PARTS = [(0.0, cut) for cut in CUTS]
ALL_PARTS = [*LOWER_PARTS, *((cut, 1.0) for cut in CUTS), (0.15, 0.85), (0.25, 0.75)]
"""The ranges that are tried, as quantiles of practice."""
INSIDE_SHARES = (0.15, 0.88)
"""A range that holds fewer rows is not practice, and one that holds more changes nothing."""
BY_SILICON = 0.3
"""A flux whose rank correlation with hot-metal Si is above this has a practice of its own in each class."""
RARE = 0.005
FEWEST_OF_A_GRADE = 5


@dataclass(frozen=True)
class Span:
    """A closed range."""

    low: float = -inf
    high: float = inf

    def holds(self, values: Floats) -> Mask:
        """Returns which values lie in the range."""
        return (values >= self.low) & (values <= self.high)

    def within(self, other: Span) -> bool:
        """Returns whether all of this range lies in the other."""
        return other.low <= self.low and self.high <= other.high


@dataclass(frozen=True)
class Part:
    """A window's range for hot-metal Si from `si_low` to below `si_high`, or for every row if those are NaN."""

    span: Span
    si_low: float = nan
    si_high: float = nan

    @classmethod
    def of(cls, window: Mapping[Any, Any]) -> Part:
        """Returns the range and the class of a stored window."""
        si_low, si_high = np.array([window.get("si_low_pct"), window.get("si_high_pct")], float).tolist()
        return cls(Span(window["low"], window["high"]), si_low, si_high)

    def covers(self, silicon: Floats) -> Mask:
        """Returns which rows are of this class."""
        return ((silicon >= self.si_low) & (silicon < self.si_high)) | isnan(self.si_low)


class Room(NamedTuple):
    """For each row, the values of one control that break no limit. An end may be infinite."""

    lowest: Floats
    highest: Floats
    has_floor: Mask
    has_ceiling: Mask
    """Whether a limit is meant for the control. Ore moves the basicity, but that does not make more ore safe."""


@dataclass(frozen=True, eq=False)
class Control:
    """Something that operators set."""

    name: str
    room: Room
    grade: Positions
    """A number for each row's grade."""
    followers: frozenset[str] = frozenset()
    """Signals that change when this one does, and so are not held equal."""
    may_rise: bool = True
    """False where "more" is never advice, whatever the data say."""
    is_flux: bool = False

    def obeys(self, values: Floats) -> Mask:
        """Returns which rows' values break no limit. A blank breaks none."""
        return ~((values < self.room.lowest) | (values > self.room.highest))

    def allowed(self, rows: Mask) -> Span:
        """Returns the values that keep all but the rarest of these rows within their limits, in every grade."""
        counts = np.bincount(self.grade[rows], minlength=1)
        common = np.flatnonzero(counts >= np.clip(counts.max(), 1, FEWEST_OF_A_GRADE))
        grades = [rows & (self.grade == grade) for grade in common]
        lows = [np.sort(self.room.lowest[each])[ceil((1 - RARE) * (each.sum() - 1))] for each in grades]
        highs = [np.sort(self.room.highest[each])[floor(RARE * (each.sum() - 1))] for each in grades]
        return Span(float(max(lows, default=nan)), float(min(highs, default=nan)))


def practice(values: Floats) -> Span:
    """Returns the range of all but the rarest values, rounded inward. It is NaN if there are none."""
    if np.isnan(values).all():
        return Span(nan, nan)
    low, high = (float(end) for end in np.nanquantile(values, PRACTICE))
    return Span(low, high) if low == high else _inward(Span(low, high), round_step(high - low))


def class_edges(values: Floats, classes: int) -> list[float]:
    """Returns round numbers that cut practice into about equal classes, and none if the values do not vary."""
    usual = practice(values)
    if not usual.low < usual.high:
        return []
    step = round_step(usual.high - usual.low)
    cuts = np.round(np.nanquantile(values, np.arange(1, classes) / classes) / step) * step
    return sorted({usual.low, usual.high, *cuts.clip(usual.low, usual.high).round(12).tolist()})


def candidates(control: Control, values: Floats, silicon: Floats, rows: Mask) -> list[tuple[Part, ...]]:
    """Returns the lower parts, upper parts and middles of what these rows ran, a flux's by class of silicon."""
    edges = class_edges(silicon[rows], 3) if control.is_flux else []
    own_practice = edges and abs(pd.Series(values).corr(pd.Series(silicon), "spearman")) > BY_SILICON
    options: list[list[Part]] = [[] for _ in (ALL_PARTS if control.may_rise else LOWER_PARTS)]
    for si_class in [Part(Span(), *pair) for pair in pairwise(edges)] or [Part(Span())]:
        if not (of_class := rows & si_class.covers(silicon)).any():
            continue
        allowed, seen = control.allowed(si_class.covers(silicon)), values[of_class]
        spans = _spans(seen[allowed.holds(seen)] if own_practice or not edges else values[rows], allowed)
        for option, span in zip(options, spans, strict=False):
            if span.holds(seen).mean() >= INSIDE_SHARES[0]:
                option.append(Part(span, si_class.si_low, si_class.si_high))
    merged = dict.fromkeys(_merged(option) for option in options if option)
    covered = {parts: [rows & part.covers(silicon) for part in parts] for parts in merged}
    return [
        parts
        for parts, masks in covered.items()
        if np.concatenate([part.span.holds(values[mask]) for part, mask in zip(parts, masks, strict=True)]).mean()
        <= INSIDE_SHARES[1]
    ]


def _spans(values: Floats, allowed: Span) -> list[Span]:
    usual = practice(values)
    if not usual.low < usual.high:
        return []
    step = round_step(usual.high - usual.low)
    # An addition that is mostly left out is cut among the heats that got it; a switch has only its two ends.
    between = values[(values > usual.low) & (values < usual.high)]
    shares = np.array(ALL_PARTS)
    switch = np.where(np.column_stack([shares[:, 1] == 1, shares[:, 0] > 0]), usual.high, usual.low)
    cuts = np.round(np.quantile(between, shares) / step) * step if len(between) else switch
    ends = np.select([shares == 0, shares == 1], [usual.low, usual.high], cuts).tolist()
    return [_inward(Span(max(low, allowed.low), min(high, allowed.high)), step) for low, high in ends]


def _merged(parts: list[Part]) -> tuple[Part, ...]:
    """Neighbouring classes with the same range become one."""
    merged = parts[:1]
    for part in parts[1:]:
        if part.span == merged[-1].span and part.si_low == merged[-1].si_high:
            merged[-1] = Part(part.span, merged[-1].si_low, part.si_high)
        else:
            merged.append(part)
    return tuple(merged)


def _inward(span: Span, step: float) -> Span:
    return Span(round(ceil(span.low / step - 1e-6) * step, 12), round(floor(span.high / step + 1e-6) * step, 12))


def round_step(width: float) -> float:
    """Returns 1, 2 or 5 times a power of ten, of which the width holds 10 to 25."""
    power = 10.0 ** floor(log10(width / 10) + 1e-9)
    return max(digit * power for digit in (1, 2, 5) if digit * power <= width / 10 * (1 + 1e-6))
