"""What a trial or a comparison says of one outcome."""

from dataclasses import dataclass
from enum import StrEnum

FEWEST_HEATS = 12
FEWEST_HOURS = 48
"""With fewer rows there is no verdict, whatever the interval."""


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    HIGHER = "higher"
    LOWER = "lower"
    NO_DIFFERENCE = "no difference"
    TOO_EARLY = "too early"
    CANNOT_TELL = "cannot tell"

    @classmethod
    def of(cls, low: float, high: float, better: int) -> Verdict:
        """Returns what an interval says of an outcome."""
        if not (low > 0 or high < 0):
            return cls.NO_DIFFERENCE
        if not better:
            return cls.HIGHER if low > 0 else cls.LOWER
        return cls.BETTER if low * better > 0 else cls.WORSE


@dataclass(frozen=True)
class Change:
    """The change in one outcome, in its own unit and with a 90% interval."""

    outcome: str
    effect: float
    effect_low: float
    effect_high: float
    rows: int
    verdict: Verdict
    level: float
    """The outcome's mean in these rows."""
