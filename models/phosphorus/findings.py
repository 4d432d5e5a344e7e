"""What a converter's search, fit and study leave for the reports. Errors are in ppm.

A segment is a regime's name, or "global" for the paper's model of all heats.
"""

from dataclasses import dataclass
from typing import Literal

from models.common.findings import Finding, ShapSample

type FeatureOutcome = Literal["selected", "forced in", "forced out", "correlated", "eliminated"]


@dataclass(frozen=True)
class ChoiceOfK(Finding):
    """One number of regimes that was tried. None is chosen in a shop with a single regime."""

    k: int
    wcss: float
    silhouette: float
    calinski_harabasz: float
    stability: float
    """The agreement with halves of the heats, 1 at best."""
    valley: float
    """How crowded the gap between the closest regimes is, 0 at best."""
    p_gap: float
    """The least difference in P between two regimes, in standard deviations."""
    mixing: float
    """How far the regimes are made side by side, 1 at best."""
    chosen: bool = False


@dataclass(frozen=True)
class FeatureSelection(Finding):
    segment: str
    signal: str
    label: str
    kept: bool
    reason: FeatureOutcome


@dataclass(frozen=True)
class Rfecv(Finding):
    segment: str
    features: int
    rmse: float


@dataclass(frozen=True)
class Screening(Finding):
    segment: str
    family: str
    tuned: bool
    rmse: float
    mae: float


@dataclass(frozen=True)
class Regimes(Finding):
    regime: str
    heats: int
    mean_p_ppm: float
    grades: str
    """The main ones, separated by commas."""
    hit_tolerance_ppm: float


@dataclass(frozen=True)
class Coupling(ShapSample):
    """A signal of the paper's coupling plots, with the SHAP values of what is worked out from it added to its own."""


@dataclass(frozen=True)
class RegimeMap(Finding):
    """One heat on the first two principal components of the standardised features."""

    x: float
    y: float
    regime: str


@dataclass(frozen=True)
class Stability(Finding):
    """One measure over the paper's repeated random splits, with the 95% interval of its mean."""

    segment: str
    metric: str
    mean: float
    std: float
    minimum: float
    maximum: float
    ci_low: float
    ci_high: float
