"""Which furnace hours count as steady running."""

import pandas as pd

from models.permeability.hours import outside_band, running_index, wind_cuts

FOLLOWING_H = 8
"""A setting is judged by this many hours after it."""
JUMP_QUANTILE = 0.9
"""An hour is not steady when the index moves further than it does in this share of running hours."""


def undisturbed(hours: pd.DataFrame) -> pd.Series[bool]:
    """Returns which hours ran on full wind with the index not out of its band. Only to these does a window apply."""
    return (hours["state"] == "running") & ~outside_band(hours).any(axis=1) & ~wind_cuts(hours)[0]


def steady(hours: pd.DataFrame) -> pd.Series[float]:
    """Returns 1 for an undisturbed hour without a jump of the index, 0 for another running hour, and else NaN."""
    index = running_index(hours)
    movement = index.diff().abs()
    return (undisturbed(hours) & ~(movement > movement.quantile(JUMP_QUANTILE))).astype(float).where(index.notna())
