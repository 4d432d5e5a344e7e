"""Whether heats and hours kept to the windows.

Both functions give a row for each heat or hour and each window that applied to it: `row` and `window` (their index
labels), `regime`, `signal`, `label`, `value`, `low`, `high` and `inside`. A window does not apply where its signal is
blank, and it is cut to what the limits allow each heat.
"""

import numpy as np
import pandas as pd

from models.advice.metallurgy import SILICON
from models.advice.windows.limits import heat_bounds
from models.advice.windows.steady import undisturbed
from models.phosphorus.features import heat_features
from plant.config import Converter


def heat_departures(
    windows: pd.DataFrame, inputs: pd.DataFrame, regimes: "pd.Series[str]", unit: Converter
) -> pd.DataFrame:
    """Returns the heats held against the windows of their regimes. `regimes` is aligned with `inputs`."""
    features = heat_features(inputs, unit)
    checks = _departures(windows, inputs.join(features[features.columns.difference(inputs.columns)]), regimes.to_list())
    for name in set(checks["signal"]) & set(inputs):
        own = checks["signal"] == name
        bounds = heat_bounds(inputs, name, unit).loc[checks.loc[own, "row"]]
        checks.loc[own, "low"] = np.maximum(checks.loc[own, "low"], bounds["lowest"].to_numpy())
        checks.loc[own, "high"] = np.minimum(checks.loc[own, "high"], bounds["highest"].to_numpy())
    checks = checks[checks["low"] <= checks["high"]].reset_index(drop=True)
    return checks.assign(inside=checks["value"].between(checks["low"], checks["high"]))


def furnace_departures(windows: pd.DataFrame, hours: pd.DataFrame, warned_hours: pd.DatetimeIndex) -> pd.DataFrame:
    """Returns the hours held against the windows, but for stoppages, wind cuts, hours out of band and warned hours.

    A cut is told from the three days before it, so `hours` should begin that much before the period of interest.
    """
    steady = hours[undisturbed(hours) & ~hours.index.isin(warned_hours)]
    return _departures(windows, steady, ["all"] * len(steady))


def _departures(windows: pd.DataFrame, signals: pd.DataFrame, regimes: list[str]) -> pd.DataFrame:
    bounds = windows.reindex(columns=["regime", "signal", "label", "low", "high", "si_low_pct", "si_high_pct"])
    bounds = bounds.astype(dict.fromkeys(bounds, float) | dict.fromkeys(["regime", "signal", "label"], str))
    bounds = bounds.assign(window=bounds.index)
    rows = pd.DataFrame({"row": signals.index, "position": range(len(signals)), "regime": pd.array(regimes, str)})
    pairs = rows.merge(bounds, on="regime")
    silicon = signals.reindex(columns=[SILICON]).to_numpy(float)[pairs["position"].to_numpy(int), 0]
    pairs = pairs[pairs["si_low_pct"].isna() | ((silicon >= pairs["si_low_pct"]) & (silicon < pairs["si_high_pct"]))]
    names = pd.Index(bounds["signal"].unique())
    values = signals.reindex(columns=names).to_numpy(float)
    pairs["value"] = values[pairs["position"].to_numpy(int), names.get_indexer(pd.Index(pairs["signal"]))]
    pairs["inside"] = pairs["value"].between(pairs["low"], pairs["high"])
    columns = ["row", "window", "regime", "signal", "label", "value", "low", "high", "inside"]
    return pd.DataFrame(pairs[columns]).dropna(subset="value").reset_index(drop=True)
