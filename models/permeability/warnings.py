"""Warnings for each furnace hour, and their record on history."""

from collections.abc import Iterator
from math import nan

import numpy as np
import pandas as pd

from models.common.explanations import BASE
from models.permeability.hours import DROP, FLOW, INDEX, SIGMA_PER_MAD
from models.permeability.labels import LAST_VALUE, labels
from plant.config import Furnace, Range

WARNING_COLUMNS = ["issued_at", "kind", "chance", "message"]
WARNING_H = 4
"""How far ahead a warning looks, and so how long before an event it counts as having caught it."""
WARNING_CHANCE = 0.18
INDEPENDENCE = 0.35
"""How much of another hour's chance adds to the worst hour's: errors of neighbouring hours go together."""
REDUCED_WIND_SHARE = 0.95
HIGH_DROP_SIGMAS = 3
USUAL_H = 7 * 24
THRESHOLD_SHARE = 0.7
"""The plain alarm sounds this far from the band's middle to its edge. At the edge it could never be early."""
NO_FORECAST = {
    "stopped": "No forecast: the furnace is off blast.",
    "restart": "No forecast: the furnace is coming back on wind after a stoppage.",
    "missing": "No forecast: there are no readings of the index for this hour.",
    "running": "No forecast: the index is blank or frozen, and flow and pressure drop cannot stand in for it.",
}

type _Warning = tuple[pd.Timestamp, str, float, str]


def raise_warnings(
    hours: pd.DataFrame, first: int, rows: pd.DataFrame, shap: pd.DataFrame, unit: Furnace
) -> pd.DataFrame:
    """For the hours from position `first` on. `chance` is 1 for what is observed, and blank for "no_forecast"."""
    ahead = rows[rows["horizon_h"].between(1, WARNING_H)]
    states = hours["state"].iloc[first:]
    silent = states[~states.index.isin(ahead["issued_at"])]
    found = [
        *_out_of_band(ahead, shap, unit),
        *_observed(hours, first, unit),
        *((time, "no_forecast", nan, NO_FORECAST[state]) for time, state in silent.items()),
    ]
    table = pd.DataFrame(found, columns=WARNING_COLUMNS).astype({"issued_at": "datetime64[us, UTC]", "chance": float})
    return table.sort_values(["issued_at", "kind"], ignore_index=True)


def main_reasons(contributions: "pd.Series[float]", sign: float, unit: Furnace) -> str:
    """The signals that move a forecast most in the direction of `sign`, with their effects on the index."""
    effects = contributions.drop([BASE, LAST_VALUE], errors="ignore")
    pushing = (sign * effects).nlargest(3)
    label = labels(unit)
    chosen = pushing.index[pushing > 0.1 * effects.abs().max()]
    return ", ".join(f"{label.get(name, name)} ({float(f'{effects[name]:.2g}'):+g})" for name in chosen)


def _figure(value: float) -> str:
    """Four significant digits on any scale, with no exponent."""
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def _chance_within(ahead: pd.DataFrame, column: str) -> "pd.Series[float]":
    """By issue time, the chance that any of the next WARNING_H hours is outside, from the chances of each."""
    each = ahead.pivot(index="issued_at", columns="horizon_h", values=column)
    inside = 1 - each.reindex(columns=range(1, WARNING_H + 1)).interpolate(axis=1)
    worst = inside.min(axis=1)
    return 1 - worst * (inside.prod(axis=1) / worst) ** INDEPENDENCE


def _out_of_band(ahead: pd.DataFrame, shap: pd.DataFrame, unit: Furnace) -> Iterator[_Warning]:
    for kind, end, sign, words in (
        ("tight", "low", -1, "The furnace may run tight: {:.0%} chance that the index is below"),
        ("channelling", "high", 1, "Possible channelling: {:.0%} chance that the index is above"),
    ):
        chances = _chance_within(ahead, f"chance_{end}").clip(upper=0.99)
        likely = ahead[ahead["issued_at"].isin(chances.index[chances >= WARNING_CHANCE])]
        for position in likely.groupby("issued_at")[f"chance_{end}"].idxmax():
            row = likely.loc[position]
            now, edge, chance = row["baseline"], row[f"band_{end}"], chances[row["issued_at"]]
            standing = "is already there," if sign * (now - edge) > 0 else "stands"
            message = f"{words.format(chance)} {_figure(edge)} within {WARNING_H} h. It {standing} at {_figure(now)}."
            if reasons := main_reasons(shap.loc[position], sign, unit):
                message += f" Pushing it {'up' if sign > 0 else 'down'}: {reasons}."
            yield row["issued_at"], kind, chance, message


def _observed(hours: pd.DataFrame, first: int, unit: Furnace) -> Iterator[_Warning]:
    wind = hours.reindex(columns=[FLOW, DROP]).where(hours["state"] == "running", axis=0)
    usual = wind.shift(1).rolling(USUAL_H, min_periods=12).median()
    sigma = SIGMA_PER_MAD * (wind - usual)[DROP].abs().shift(1).rolling(USUAL_H, min_periods=12).median()
    limit = usual[DROP] + np.maximum(HIGH_DROP_SIGMAS * sigma, 0.02 * usual[DROP])
    fixed = unit.limits.get(DROP, Range()).high
    if fixed is not None:
        limit = limit.fillna(fixed).clip(upper=fixed)
    for hour in first + np.flatnonzero((wind[DROP] > limit).iloc[first:]):
        message = f"Pressure drop is high: {wind[DROP].iloc[hour]:.0f} kPa, against at most {limit.iloc[hour]:.0f} kPa."
        yield hours.index[int(hour)], "high_pressure_drop", 1.0, message
    share = wind[FLOW] / usual[FLOW]
    for hour in first + np.flatnonzero(((share > 0) & (share < REDUCED_WIND_SHARE)).iloc[first:]):
        flow = f"{wind[FLOW].iloc[hour]:,.0f} Nm³/min, {1 - share.iloc[hour]:.0%} below the past week's usual"
        yield hours.index[int(hour)], "reduced_wind", 1.0, f"Wind is reduced: {flow}."


def score_warnings(hours: pd.DataFrame, warnings: pd.DataFrame) -> pd.DataFrame:
    """A row for the "model" and one for the "plain threshold" on the current value.

    Columns: method, events, caught, lead_time_h (mean, of those caught), false_alarms_per_week. An event is a
    running hour outside the band after WARNING_H hours that were not. It is caught by a warning of its side in
    those hours. A false alarm is a spell of warnings with no hour outside during it or WARNING_H after it.
    """
    hours = hours.asfreq("h") if len(hours) else hours
    index = hours[INDEX].astype(float).where(hours["state"] == "running")
    low, high = hours["band_low"].astype(float), hours["band_high"].astype(float)
    margin = (1 - THRESHOLD_SHARE) * (high - low) / 2
    outside = [(index < low).to_numpy(), (index > high).to_numpy()]
    stored = warnings.reindex(columns=["issued_at", "kind"])
    alarms = {
        "model": [hours.index.isin(stored["issued_at"][stored["kind"] == kind]) for kind in ("tight", "channelling")],
        "plain threshold": [(index < low + margin).to_numpy(), (index > high - margin).to_numpy()],
    }
    weeks = index.count() / (7 * 24)
    table = []
    for method, sides in alarms.items():
        leads, false_alarms = [], 0
        for out, alarm in zip(outside, sides, strict=True):
            for hour in np.flatnonzero(out).tolist():
                before = slice(max(hour - WARNING_H, 0), hour)
                if not out[before].any():
                    early = np.flatnonzero(alarm[before])
                    leads.append(hour - before.start - early[0] if len(early) else 0)
            spells = np.flatnonzero(np.diff(np.r_[False, alarm, False])).reshape(-1, 2)
            false_alarms += sum(not out[start : stop + WARNING_H].any() for start, stop in spells)
        caught = [lead for lead in leads if lead]
        lead_time_h = float(sum(caught) / len(caught)) if caught else nan
        table.append((method, len(leads), len(caught), lead_time_h, false_alarms / weeks if weeks else nan))
    return pd.DataFrame(table, columns=["method", "events", "caught", "lead_time_h", "false_alarms_per_week"])
