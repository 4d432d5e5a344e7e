"""The ranges of a furnace's controls after which the following hours stayed in band and steady."""

import numpy as np
import pandas as pd

from models.advice.windows.advice import Advice, Reading, limits_span, windows_table
from models.advice.windows.engine import Study, Window, find_windows
from models.advice.windows.ranges import Control
from models.advice.windows.steady import undisturbed
from models.common.folds import excluded
from models.permeability.hours import FLOW, INDEX
from plant.config import Furnace

REGIME = "all"
CALM_BEFORE_H = 3
FOLLOWING_H = 8
WIND_DOWN_H = 4
"""The hours before a stoppage are taken off on purpose, and say nothing about the controls."""
JUMP_QUANTILE = 0.9
"""An hour is not steady when the index moves further than it does in this share of running hours."""


def furnace_windows(hours: pd.DataFrame, unit: Furnace, previous: pd.DataFrame) -> Advice:
    """`hours` is from `models.permeability.hours.hourly`, and `previous` holds the windows in force.

    An effect is the gain, in percentage points, in the share of the next eight hours that were steady: in band, on
    full wind and without a jump of the index. Higher is better. There are no findings.
    """
    windows = find_windows([_study(hours, unit)], previous) if len(hours) else []
    windows.sort(key=lambda window: window.effect.high)
    events = [event.at for event in unit.events if windows and event.at <= hours.index[-1]]
    return Advice(windows_table([(each, _reading(each)) for each in windows], max(events, default=None)), {})


def _study(hours: pd.DataFrame, unit: Furnace) -> Study:
    times = pd.DatetimeIndex(hours.index)
    index = hours[INDEX].where((hours["state"] == "running") & ~excluded(times, unit))
    movement = index.diff().abs()
    calm = undisturbed(hours) & index.notna()
    unsteady = (~calm | (movement > movement.quantile(JUMP_QUANTILE))).astype(float).where(index.notna())
    off_blast = hours["state"].isin(["stopped", "restart"])
    winding_down = off_blast[::-1].rolling(WIND_DOWN_H + 1, min_periods=1).max()[::-1] > 0
    following = unsteady.mask(winding_down).rolling(FOLLOWING_H, min_periods=FOLLOWING_H - 2).mean().shift(-FOLLOWING_H)

    controls = [
        # Operators blow harder because the furnace takes it, so more wind is never advice.
        Control(signal, limits_span(unit.limits.get(name)), may_rise=name != FLOW)
        for name, signal in unit.measured.items()
        if signal.control and name in hours and name != INDEX
    ]
    # Operators act on how the furnace has been behaving, so that is held equal. Other measured signals are not:
    # flame temperature or bosh gas follow from the controls, and holding them equal would hide the controls' effects.
    width = hours["band_high"] - hours["band_low"]
    behaviour = {
        "place in the band": (index - hours["band_low"]) / width,
        "width of the band": width,
        "trend of the index": index.diff(CALM_BEFORE_H),
        "movement of the index": movement.rolling(FOLLOWING_H, min_periods=1).mean(),
        "unsteady in the last day": unsteady.rolling(24, min_periods=1).mean(),
    }
    signals = hours[[control.signal.name for control in controls]].assign(**behaviour)
    rows = ((calm.rolling(CALM_BEFORE_H).sum() == CALM_BEFORE_H) & following.notna() & width.notna()).to_numpy()
    return Study(
        REGIME,
        times[rows],
        100 * following[rows].to_numpy(float),
        signals[rows].replace([np.inf, -np.inf], np.nan),
        controls,
        smallest_effect=2,
        shortest_block_h=36,
        outcome_rows=FOLLOWING_H,
    )


def _reading(window: Window) -> Reading:
    effect = window.effect
    return Reading(
        effect=(-effect.size, -effect.high, -effect.low),
        effect_unit="points of steady hours",
        result=f"the share of steady hours among the next {FOLLOWING_H} was {-effect.size:.0f} points higher",
        condition="Steady running on full wind, with no warning in force",
    )
