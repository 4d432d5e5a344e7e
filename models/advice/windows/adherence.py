"""Whether heats and hours kept to the windows.

Both functions give a row for each heat or hour and each window that applied to it: `row` (its index label), `regime`,
`signal`, `label`, `value`, `low`, `high` and `inside`. A window does not apply where its signal is blank.
"""

import pandas as pd

from models.advice.windows.steady import undisturbed
from models.phosphorus.features import heat_features
from plant.config import Converter


def heat_departures(
    windows: pd.DataFrame, inputs: pd.DataFrame, regimes: "pd.Series[str]", unit: Converter
) -> pd.DataFrame:
    """Returns the heats held against the windows of their regimes. `regimes` is aligned with `inputs`."""
    features = heat_features(inputs, unit)
    signals = inputs.join(features[features.columns.difference(inputs.columns)])
    return _departures(windows, signals, regimes.to_list())


def furnace_departures(windows: pd.DataFrame, hours: pd.DataFrame, warned_hours: pd.DatetimeIndex) -> pd.DataFrame:
    """Returns the hours held against the windows, but for stoppages, wind cuts, hours out of band and warned hours.

    A cut is told from the three days before it, so `hours` should begin that much before the period of interest.
    """
    steady = hours[undisturbed(hours) & ~hours.index.isin(warned_hours)]
    return _departures(windows, steady, ["all"] * len(steady))


def _departures(windows: pd.DataFrame, signals: pd.DataFrame, regimes: list[str]) -> pd.DataFrame:
    bounds = windows.reindex(columns=["regime", "signal", "label", "low", "high"])
    bounds = bounds.astype({"regime": str, "signal": str, "label": str, "low": float, "high": float})
    rows = pd.DataFrame({"row": signals.index, "position": range(len(signals)), "regime": pd.array(regimes, str)})
    pairs = rows.merge(bounds, on="regime")
    names = pd.Index(bounds["signal"].unique())
    values = signals.reindex(columns=names).to_numpy(float)
    pairs["value"] = values[pairs["position"].to_numpy(int), names.get_indexer(pd.Index(pairs["signal"]))]
    pairs["inside"] = pairs["value"].between(pairs["low"], pairs["high"])
    columns = ["row", "regime", "signal", "label", "value", "low", "high", "inside"]
    return pairs.loc[pairs["value"].notna(), columns].reset_index(drop=True)
