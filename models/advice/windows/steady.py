"""Which furnace hours count as steady running."""

import pandas as pd

from models.permeability.hours import FLOW, INDEX, REDUCED_WIND_SHARE, running_index, usual_level

FOLLOWING_H = 8
"""A setting is judged by this many hours after it."""
JUMP_QUANTILE = 0.9
"""An hour is not steady when the index moves further than it does in this share of running hours."""


def undisturbed(hours: pd.DataFrame) -> pd.Series[bool]:
    """Returns which hours ran on full wind with the index not out of its band. Only to these does a window apply."""
    out_of_band = (hours[INDEX] < hours["band_low"]) | (hours[INDEX] > hours["band_high"])
    running = hours["state"] == "running"
    flow = hours.reindex(columns=[FLOW])[FLOW].where(running)
    return running & ~out_of_band & ~(flow < REDUCED_WIND_SHARE * usual_level(flow))


def steady(hours: pd.DataFrame) -> pd.Series[float]:
    """Returns 1 for an undisturbed hour without a jump of the index, 0 for another running hour, and else NaN."""
    index = running_index(hours)
    movement = index.diff().abs()
    return (undisturbed(hours) & ~(movement > movement.quantile(JUMP_QUANTILE))).astype(float).where(index.notna())
