"""Whether heats and hours kept to the windows.

Both functions give a row for each heat or hour and each window that applied to it, in COLUMNS; `row` and `window` are
their index labels. A window does not apply where its signal is blank, and it is cut to what the limits allow each heat.
"""

from collections.abc import Callable
from math import nan

import numpy as np
import pandas as pd

from models.advice.metallurgy import SILICON
from models.advice.windows.limits import heat_room
from models.advice.windows.ranges import Part
from models.advice.windows.steady import undisturbed
from models.common.contracts import Floats
from models.phosphorus.features import Columns, columns_of, feature_columns
from plant.config import Converter

COLUMNS = ["row", "window", "regime", "signal", "label", "value", "low", "high", "inside"]


def heat_departures(
    windows: pd.DataFrame, inputs: pd.DataFrame, regimes: pd.Series[str], unit: Converter
) -> pd.DataFrame:
    """Returns the heats held against the windows of their regimes. `regimes` is aligned with `inputs`."""
    recorded = columns_of(inputs, list(unit.measured))
    grades = inputs["grade"].to_list() if "grade" in inputs else [""] * len(inputs)

    def allowed(name: str) -> tuple[Floats, Floats] | None:
        return heat_room(recorded, grades, name, unit)[:2] if name in recorded else None

    return _departures(windows, inputs.index, feature_columns(recorded, unit) | recorded, regimes.to_list(), allowed)


def furnace_departures(windows: pd.DataFrame, hours: pd.DataFrame, warned_hours: pd.DatetimeIndex) -> pd.DataFrame:
    """Returns the hours held against the windows, but for stoppages, wind cuts, hours out of band and warned hours.

    A cut is told from the week before it, so `hours` should begin that much before the period of interest.
    """
    steady = hours[undisturbed(hours) & ~hours.index.isin(warned_hours)]
    signals = columns_of(steady, list(windows.get("signal", [])))
    return _departures(windows, steady.index, signals, ["all"] * len(steady), lambda _: None)


def _departures(
    windows: pd.DataFrame,
    rows: pd.Index[int],
    signals: Columns,
    regimes: list[str],
    allowed: Callable[[str], tuple[Floats, Floats] | None],
) -> pd.DataFrame:
    checks, blank = [], np.full(len(rows), nan)
    for label, window in zip(windows.index, windows.to_dict("records"), strict=True):
        values = signals.get(window["signal"], blank)
        applies = (np.array(regimes, object) == window["regime"]) & Part.of(window).covers(signals.get(SILICON, blank))
        if not (applies := applies & np.isfinite(values)).any():
            continue
        lowest, highest = allowed(window["signal"]) or (blank, blank)
        low, high = np.fmax(lowest, window["low"]), np.fmin(highest, window["high"])
        names = label, window["regime"], window["signal"], window["label"]
        checks += [
            (at, *names, values[at], low[at], high[at], low[at] <= values[at] <= high[at])
            for at in np.flatnonzero(applies & (low <= high))
        ]
    table = pd.DataFrame(sorted(checks, key=lambda check: check[0]), columns=COLUMNS)
    return table.assign(row=rows[table["row"].to_numpy(int)], inside=table["inside"].to_numpy(bool))
