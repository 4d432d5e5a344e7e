"""The plant clock's hours."""

from datetime import timedelta

import pandas as pd

from plant.config import Furnace


def hour_ends(times: pd.DatetimeIndex, unit: Furnace) -> pd.DatetimeIndex:
    """Returns the end of the plant-clock hour (t - 1 h, t] that holds each time."""
    if times.empty:
        return times
    local = times[-1].tz_convert(unit.timezone)
    offset = ((local.utcoffset() or timedelta()) - (local.dst() or timedelta())) % timedelta(hours=1)
    return (times.tz_convert("UTC") + offset).ceil("h") - offset
