"""What is known about a unit's windows, as it is stored. The sentences are made from it in `tasks.windows`."""

from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from math import nan
from typing import Self

from models.common.findings import Finding
from plant.config import Unit


@dataclass(frozen=True)
class Window(Finding):
    """A range of one control, in the signal's stored unit. NaN stands for what does not apply."""

    regime: str
    signal: str
    low: float
    high: float
    support: int
    """The heats or hours inside the window."""
    share_inside: float
    """From 0 to 1, over the last 30 days."""
    is_advice: bool
    """Whether a plant limit guards the direction in which the window leads."""
    provisional: bool
    outcome: str
    """"p_ppm" or "steady_hours"."""
    effect: float
    """Inside against outside with all else equal, on rows later than those that chose the range."""
    effect_low: float
    effect_high: float
    trial_rows: int
    """The heats or hours that a trial would take, with every second heat or day inside."""
    lowest: float
    highest: float
    """What all the limits together allow; infinite where none binds."""
    si_low_pct: float
    si_high_pct: float
    """A flux window holds for hot-metal Si from the first to below the second."""
    avoidable_misses: float = nan
    """In 100 of the regime's heats, if those outside moved inside."""
    effect_share: float = nan
    steel_t: float = nan
    """The typical heat, for a control that also has an amount per tonne."""
    at_equal_basicity: bool = False
    hot_metal_p_low: float = nan
    hot_metal_p_high: float = nan
    age_low: float = nan
    age_high: float = nan
    """The circumstances of the heats inside."""


@dataclass(frozen=True)
class WindowBin(Finding):
    """One stretch of a window's control: how often it was run, and the outcome there against its mean."""

    priority: int
    low: float
    high: float
    rows: int
    effect: float
    effect_low: float
    effect_high: float


class Result(StrEnum):
    """What came of a control."""

    WINDOW = "window"
    NO_EVIDENCE = "no_evidence"
    UNTESTABLE = "untestable"
    """Within its limits it varied too little, too seldom, or only along with other signals."""
    NOT_NEEDED = "not_needed"
    """A range did better, but it would avoid next to no misses."""
    OUTRANKED = "outranked"
    IN_CHARGE_TABLE = "in_charge_table"


@dataclass(frozen=True)
class ControlTest(Finding):
    """One control of one regime, whether or not it got a window."""

    regime: str
    signal: str
    result: str
    """A `Result`."""
    rows: int
    low: float
    high: float
    """Its practice."""
    outcome: str
    detectable: float
    """The effect that would have given a window four times in five: a share of P, or points of steady hours."""


@dataclass(frozen=True)
class RegimeRecord(Finding):
    """How a regime's later heats did. The means are not adjusted for anything."""

    regime: str
    heats: int
    misses: float
    """NaN without P limits."""
    median_share_of_limit: float
    heats_met: int
    """Those inside all of the regime's windows."""
    p_met_ppm: float
    p_other_ppm: float


@dataclass(frozen=True)
class GradeReach(Finding):
    """Whether the tightest grades can be made in one class of hot-metal P and of lining age."""

    regime: str
    grades: str
    limit_ppm: float
    hot_metal_p_low: float
    hot_metal_p_high: float
    age_low: float
    age_high: float
    heats: int
    share_made: float
    """As the heats were run."""
    chance: float
    reachable_ppm: float
    """With good practice: the chance of meeting the limit, and the P that nine heats in ten stay under."""
    within_reach: bool
    """Whether the class lies in the largest corner of low P and young lining in which every chance is high."""


@dataclass(frozen=True)
class WindowSettings(Finding):
    """Which limits and prices the windows obey."""

    digest: str

    @classmethod
    def of(cls, unit: Unit) -> Self:
        """Returns the digest of what the plant file says now."""
        settings = unit.model_dump_json(include={"limits", "grades", "prices", "fluxes", "signals", "band"})
        return cls(sha256(settings.encode()).hexdigest())


@dataclass(frozen=True)
class WindowEvidence(Finding):
    """Stands for all that the windows were derived from, so that they are not derived from the same again."""

    digest: str


FINDINGS = (Window, WindowBin, ControlTest, RegimeRecord, GradeReach, WindowSettings, WindowEvidence)
"""What a derivation of windows may give. The rows of `Window` have the most urgent first."""
