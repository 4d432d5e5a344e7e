"""Rows that speak of the same time or heat become one."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.sources.cells import Integers, Mask, quoted


def name_rows(index: pd.DatetimeIndex, timezone: str) -> str:
    """Returns the first few times, for a message."""
    index = index.tz_convert(timezone)
    return quoted(index[:3].tolist(), 3) + (f" and {len(index) - 3:,} more" if len(index) > 3 else "")


def collapse(values: NDArray[Any], places: Integers, size: int) -> tuple[NDArray[Any], Mask]:
    """Returns one value a place, and which cells disagree with another of their place, which then gets none."""
    if len(values) == size and (places[1:] > places[:-1]).all():
        return values, np.zeros(size, bool)
    nothing = {"f": np.nan, "M": np.datetime64("NaT", "us"), "O": None}[values.dtype.kind]
    given = ~pd.isna(values)
    merged = np.full(size, nothing, values.dtype)
    merged[places[given]] = values[given]
    disputed = np.zeros(size, bool)
    disputed[places[given & (merged[places] != values)]] = True
    merged[disputed] = nothing
    return merged, disputed[places] & given
