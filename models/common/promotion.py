"""When to search for a recipe, whether it displaces the incumbent, and whether its fit may serve."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum, auto
from math import nan
from typing import Literal

import numpy as np

from models.common.contracts import Floats, Training

BLOCKS = 12
MIN_GAIN = 0.005
"""A smaller fall in the loss is not worth a change of model, however sure it is."""
WORST_RATIO_TO_BASELINE = 1.25
DRIFT_SEARCH_GAP = timedelta(days=3)
"""Drift lasts, and a search every night would chase it."""
GROWTH_FOR_SEARCH = 1.25
SCHEDULE_SLACK = timedelta(hours=12)
"""Keeps the scheduled search on the same night of the week."""


class SearchTrigger(StrEnum):
    """Why a retrain searches, and does not only refit."""

    FIRST_RUN = auto()
    REQUESTED = auto()
    REFIT_REJECTED = auto()
    SETTINGS_CHANGED = auto()
    SCHEDULED = auto()
    HISTORY_GREW = auto()
    DRIFT = auto()


def search_trigger(
    *, settings_changed: bool, age: timedelta, every: timedelta, growth: float, drifted: bool
) -> SearchTrigger | None:
    """Returns why a search is due, if one is. `age` and `growth` compare the data with that of the last search."""
    due = {
        SearchTrigger.SETTINGS_CHANGED: settings_changed,
        SearchTrigger.SCHEDULED: age >= every - SCHEDULE_SLACK,
        SearchTrigger.HISTORY_GREW: growth > GROWTH_FOR_SEARCH,
        SearchTrigger.DRIFT: drifted and age >= DRIFT_SEARCH_GAP,
    }
    return next((trigger for trigger, is_due in due.items() if is_due), None)


def beats(challenger_loss: Floats, incumbent_loss: Floats) -> bool:
    """Returns whether, over the same rows in time order, the loss falls by MIN_GAIN and by one standard error.

    The standard error comes from block means, because neighbouring errors are correlated.
    """
    both = np.isfinite(challenger_loss) & np.isfinite(incumbent_loss)
    if both.sum() < BLOCKS:
        return False
    gains = (incumbent_loss - challenger_loss)[both]
    block_gains = [block.mean() for block in np.array_split(gains, BLOCKS)]
    standard_error = np.std(block_gains, ddof=1) / BLOCKS**0.5
    return bool(gains.mean() > max(standard_error, MIN_GAIN * incumbent_loss[both].mean()))


@dataclass(frozen=True)
class Contest:
    """The outcome of comparing candidates on the same rows."""

    winner: str
    leader: str
    """The candidate with the lowest mean loss. It is the winner unless a defender held."""
    rows: int
    mean_loss: dict[str, float]


def contest(losses: Mapping[str, Floats], defenders: Iterable[str | None] = ()) -> Contest:
    """Returns the incumbent rule's outcome: the first defender that the leader does not beat wins, or else the leader.

    Only rows on which every candidate has a loss count. Without any, the first candidate leads.
    """
    shared = np.isfinite(np.stack(list(losses.values()))).all(axis=0)
    mean_loss = {name: float(loss[shared].mean()) if shared.any() else nan for name, loss in losses.items()}
    leader = min(mean_loss, key=lambda name: mean_loss[name])
    holding = (name for name in defenders if name is not None and name in losses)
    winner = next((name for name in holding if not beats(losses[leader], losses[name])), leader)
    return Contest(winner, leader, int(shared.sum()), mean_loss)


@dataclass(frozen=True)
class Promotion:
    """What becomes of a new fit."""

    action: Literal["promoted", "rejected", "held"]
    ground: Literal["first_model", "passed", "not_finite", "worse_than_baseline", "pinned"]
    rmse_ratio: float
    """Validation RMSE over that of the best naive baseline, as the median of the segments."""


def promotion(training: Training, *, has_champion: bool, pinned: bool = False) -> Promotion:
    """Returns whether a fit replaces the champion. A unit's first model always serves."""
    metrics = training.metrics.set_index("segment")
    served = metrics["served"].astype(bool)
    ratios = (metrics["rmse"][served] / metrics["rmse"][~served].groupby("segment").min()).dropna()
    ratio = float(ratios.median()) if len(ratios) else nan
    if not has_champion:
        return Promotion("promoted", "first_model", ratio)
    if not np.isfinite(training.validation.rows["predicted"].to_numpy(float)).all():
        return Promotion("rejected", "not_finite", ratio)
    if ratio > WORST_RATIO_TO_BASELINE:
        return Promotion("rejected", "worse_than_baseline", ratio)
    return Promotion("held", "pinned", ratio) if pinned else Promotion("promoted", "passed", ratio)
