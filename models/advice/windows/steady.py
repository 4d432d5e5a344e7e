"""Which furnace hours count as steady running."""

import pandas as pd

from models.permeability.hours import FLOW, INDEX

USUAL_WIND_H = 72
CUT_SHARE = 0.95
"""Wind below this share of the usual is a protective cut."""


def wind_cut(hours: pd.DataFrame) -> "pd.Series[bool]":
    flow = hours.reindex(columns=[FLOW])[FLOW].where(hours["state"] == "running")
    return flow < CUT_SHARE * flow.rolling(USUAL_WIND_H, min_periods=1).quantile(0.75)


def undisturbed(hours: pd.DataFrame) -> "pd.Series[bool]":
    """Running on full wind with the index not out of its band: the only hours to which a window applies."""
    out_of_band = (hours[INDEX] < hours["band_low"]) | (hours[INDEX] > hours["band_high"])
    return (hours["state"] == "running") & ~out_of_band & ~wind_cut(hours)
