"""The ranges of a control that are worth testing: round numbers, inside observed practice and the plant's limits."""

from dataclasses import dataclass
from math import ceil, floor, inf, log10

import numpy as np

from models.common.contracts import Floats, Mask
from plant.config import Range

PRACTICE = (0.02, 0.98)
CUTS = (0.25, 0.375, 0.5, 0.625, 0.75)
MIDDLES = ((0.15, 0.85), (0.25, 0.75))
"""All three are quantiles of the control."""
RANGES_A_CONTROL = 2 * len(CUTS) + len(MIDDLES)


@dataclass(frozen=True)
class Span:
    """A closed range."""

    low: float = -inf
    high: float = inf

    def holds(self, values: Floats) -> Mask:
        """Returns which values lie in the range."""
        return (values >= self.low) & (values <= self.high)

    def within(self, other: "Span") -> bool:
        """Returns whether all of this range lies in the other."""
        return other.low <= self.low and self.high <= other.high


def limits_span(*limits: Range | None) -> Span:
    """Returns what all of these limits allow."""
    lows = [limit.low for limit in limits if limit and limit.low is not None]
    highs = [limit.high for limit in limits if limit and limit.high is not None]
    return Span(max(lows, default=-inf), min(highs, default=inf))


@dataclass(frozen=True)
class Control:
    """Something that operators set."""

    name: str
    limits: Span
    followers: frozenset[str] = frozenset()
    """Signals that change when this one does, and so are not held equal."""
    may_rise: bool = True
    """False where "more" is never advice, whatever the data say."""


def practice(values: Floats) -> Span:
    """Returns the range of all but the rarest values, rounded inward."""
    low, high = (float(end) for end in np.quantile(values, PRACTICE))
    if low == high:
        return Span(low, high)
    step = _step(high - low)
    return Span(round(ceil(low / step - 1e-9) * step, 12), round(floor(high / step + 1e-9) * step, 12))


def candidate_spans(values: Floats, may_rise: bool) -> list[Span]:
    """Returns the lower parts, upper parts and middles of practice."""
    usual = practice(values)
    if usual.low == usual.high:
        return []
    step = _step(usual.high - usual.low)
    # An addition that is mostly left out is cut among the heats that got it; a switch has only its two ends.
    between = values[(values > usual.low) & (values < usual.high)]

    def cut(share: float, otherwise: float) -> float:
        return round(round(np.quantile(between, share) / step) * step, 12) if len(between) else otherwise

    spans = [Span(usual.low, cut(share, usual.low)) for share in CUTS]
    if may_rise:
        spans += [Span(cut(share, usual.high), usual.high) for share in CUTS]
        spans += [Span(cut(low, usual.low), cut(high, usual.high)) for low, high in MIDDLES]
    return [span for span in dict.fromkeys(spans) if span.within(usual) and 0.15 <= span.holds(values).mean() <= 0.88]


def _step(width: float) -> float:
    """1, 2 or 5 times a power of ten, of which the width holds 20 to 50."""
    power = 10.0 ** floor(log10(width / 20))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= width / 20 * (1 + 1e-9))
