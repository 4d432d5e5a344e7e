"""What is known about a unit's windows, as it is stored. The sentences are made from it in `tasks.windows`."""

from dataclasses import dataclass
from math import nan

import pandas as pd

from models.common.findings import Finding, Findings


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
class Advice:
    windows: pd.DataFrame
    """A `Window` a row, the most urgent first."""
    findings: Findings
