"""The ranges of a furnace's controls after which the following hours stayed in band and steady."""

from operator import neg

import numpy as np
import pandas as pd

from models.advice.windows.engine import MOST_WINDOWS, find_windows
from models.advice.windows.facts import Result
from models.advice.windows.ranges import Control, Room
from models.advice.windows.steady import FOLLOWING_H, steady, undisturbed
from models.advice.windows.study import Study, settled
from models.common.findings import Findings
from models.common.folds import excluded
from models.permeability.hours import FLOW, INDEX, running_index
from plant.config import Furnace
from plant.entries import Range

REGIME = "all"
FALSE_WINDOW_RATE = 0.001
"""Far below a converter's. Operators hold a setting for days, and change it on signs that no signal records."""
CALM_BEFORE_H = 3
WIND_DOWN_H = 4
"""The hours before a stoppage are taken off on purpose, and say nothing about the controls."""


def furnace_windows(hours: pd.DataFrame, unit: Furnace, previous: Findings) -> Findings:
    """Returns the windows and the findings beside them. Those in force are `previous`.

    An effect is the gain, in percentage points, in the share of the next eight hours that were steady.
    """
    search = find_windows([_study(hours, unit)] if len(hours) else [], previous, FALSE_WINDOW_RATE)
    found = sorted(search.found, key=lambda each: each.later.high)
    changed_at = max((event.at for event in unit.events if found and event.at <= hours.index[-1]), default=None)
    results = {(REGIME, each.control.name): Result.OUTRANKED for each in found}
    windows, bins = [], []
    for priority, each in enumerate(found[:MOST_WINDOWS], 1):
        effect = {"effect": -each.later.size, "effect_low": -each.later.high, "effect_high": -each.later.low}
        windows.append(each.as_window(each.parts[0], changed_at, **effect))
        bins += each.bins(each.parts[0], priority, neg)
        results[REGIME, each.control.name] = Result.WINDOW
    return search.findings(unit, results, windows, bins)


def _study(hours: pd.DataFrame, unit: Furnace) -> Study:
    times = pd.DatetimeIndex(hours.index)
    index = running_index(hours).mask(excluded(times, unit))
    movement = index.diff().abs()
    calm = undisturbed(hours) & index.notna()
    unsteady = 1 - steady(hours).where(index.notna())
    off_blast = hours["state"].isin(["stopped", "restart"])
    winding_down = off_blast[::-1].rolling(WIND_DOWN_H + 1, min_periods=1).max()[::-1] > 0
    following = unsteady.mask(winding_down).rolling(FOLLOWING_H, min_periods=FOLLOWING_H - 2).mean().shift(-FOLLOWING_H)

    names = [name for name, signal in unit.measured.items() if signal.control and name in hours and name != INDEX]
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
    signals = hours[names].assign(**behaviour)
    rows = ((calm.rolling(CALM_BEFORE_H).sum() == CALM_BEFORE_H) & following.notna() & width.notna()).to_numpy()
    rows = rows & settled(times)
    controls = []
    for name in names:
        limit = unit.limits.get(name, Range())
        ends = -np.inf if limit.low is None else limit.low, np.inf if limit.high is None else limit.high
        room = Room(*(np.full(rows.sum(), each) for each in (*ends, *np.isfinite(ends))))
        # Operators blow harder because the furnace takes it, so more wind is never advice.
        controls.append(Control(name, room, np.zeros(rows.sum(), int), may_rise=name != FLOW))
    return Study(
        REGIME,
        times[rows],
        "steady_hours",
        100 * following[rows].to_numpy(float),
        signals[rows].replace([np.inf, -np.inf], np.nan),
        controls,
        smallest_effect=2,
        shortest_block_h=36,
        outcome_rows=FOLLOWING_H,
        trial_run=24,
    )
