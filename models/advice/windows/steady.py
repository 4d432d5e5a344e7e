"""Which furnace hours count as steady running."""

import pandas as pd

from models.permeability.hours import FLOW, INDEX, running_index

FOLLOWING_H = 8
"""A setting is judged by this many hours after it."""
USUAL_WIND_H = 72
CUT_SHARE = 0.95
"""Wind below this share of the usual is a protective cut."""
JUMP_QUANTILE = 0.9
"""An hour is not steady when the index moves further than it does in this share of running hours."""


def wind_cut(hours: pd.DataFrame) -> "pd.Series[bool]":
    """Returns which running hours had clearly less wind than the days before."""
    flow = hours.reindex(columns=[FLOW])[FLOW].where(hours["state"] == "running")
    return flow < CUT_SHARE * flow.rolling(USUAL_WIND_H, min_periods=1).quantile(0.75)


def undisturbed(hours: pd.DataFrame) -> "pd.Series[bool]":
    """Returns which hours ran on full wind with the index not out of its band. Only to these does a window apply."""
    out_of_band = (hours[INDEX] < hours["band_low"]) | (hours[INDEX] > hours["band_high"])
    return (hours["state"] == "running") & ~out_of_band & ~wind_cut(hours)


def steady(hours: pd.DataFrame) -> "pd.Series[float]":
    """Returns 1 for an undisturbed hour without a jump of the index, 0 for another running hour, and else NaN."""
    index = running_index(hours)
    movement = index.diff().abs()
    return (undisturbed(hours) & ~(movement > movement.quantile(JUMP_QUANTILE))).astype(float).where(index.notna())
