"""What is known at each furnace hour, as inputs for the models.

A model predicts the departure from an anchor, from departures of the signals from their own recent past. So it
follows a level that it never saw, and a blank input has a natural stand-in: no departure.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask
from models.common.folds import excluded
from models.permeability.averaging import hour_means
from models.permeability.design import (
    CHANGE,
    FROM_MEANS,
    LAGS,
    LAST_MINUTES,
    LAST_RESIDUAL,
    LEVEL,
    MEAN_RESIDUAL,
    MEANS,
    MEDIAN_ON_CUT_WIND,
    MEDIANS,
    WIND_CUT,
    Design,
    Features,
)
from models.permeability.hours import (
    DROP,
    FLOW,
    INDEX,
    UNHEARD,
    WEEK_H,
    Series,
    hourly,
    records_index,
    running_index,
    while_running,
    with_derived,
)
from models.permeability.labels import LAST_VALUE
from models.permeability.recipe import HORIZONS_H
from models.permeability.screening import faulty
from models.permeability.trailing import AllHours, LastHour, Trailing
from plant.catalogue import HEARTH_SIGNALS
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Readings

CALIBRATION_H = 24
DISAGREEMENT = 0.25
"""The index and flow over pressure drop differ by this share only when an instrument is wrong."""
DEEPEST_CUT = 0.3
HOURLY_SHARE_OF_VOLATILITY = 0.7
"""The rest is the distance from the day's mean, to which the index tends to return."""
CAUTIOUS_VOLATILITY = 0.03
"""As a share of the level. It stands in while few movements have been seen, as after a long stoppage."""

_AHEAD_ANCHOR, _SAME_HOUR_ANCHOR = pd.Index([LAST_VALUE]), pd.Index([LAST_VALUE, FLOW, DROP])


@dataclass(frozen=True)
class Inputs:
    hours: pd.DataFrame
    blanked: pd.DataFrame
    same_hour: Design
    ahead: Design
    calibration: Series
    """The plant's index over flow per pressure drop."""
    trusted: pd.Series[bool]
    """The hours that a model may learn from."""
    last_hour: LastHourInputs

    @property
    def times(self) -> pd.DatetimeIndex:
        """Returns the end of each hour."""
        return pd.DatetimeIndex(self.hours.index)

    def design(self, horizon_h: int) -> Design:
        """Returns the inputs for one horizon."""
        return self.ahead if horizon_h else self.same_hour

    def actual(self, horizon_h: int) -> Series:
        """Returns the measured index `horizon_h` after each hour, where the furnace ran then."""
        return running_index(self.hours).shift(-horizon_h)

    def target(self, horizon_h: int) -> Series:
        """Returns `actual` where it is fit to learn from: nothing excluded, frozen or stopped lies on the way to it."""
        return self._targets[horizon_h]

    @cached_property
    def _targets(self) -> dict[int, Series]:
        passable, index = self.trusted | self.hours["state"].isin(UNHEARD), running_index(self.hours)
        reached = {ahead: index.where(passable.rolling(ahead + 1).min() == 1).shift(-ahead) for ahead in HORIZONS_H}
        return {ahead: actual.where(self.design(ahead).start.notna()) for ahead, actual in reached.items()}


@dataclass(frozen=True)
class Measured:
    """Hours as the features take them: a row an hour, and a column for each of `names`."""

    times: pd.Index
    names: pd.Index
    values: Floats
    """Blank unless the furnace ran."""
    blanked: Mask
    running: Mask
    late: Features
    """Where each signal stood towards the end of the hour, against the hour's mean."""
    last_calibration: float


class LastHourInputs:
    """Gives the last hour's inputs again, for other values of its signals."""

    def __init__(self, hours: Measured, recent: AllHours) -> None:
        self.hour = replace(
            hours,
            times=hours.times[-1:],
            values=hours.values[-1:],
            blanked=hours.blanked[-1:],
            running=hours.running[-1:],
            late={feature: values[-1:] for feature, values in hours.late.items()},
        )
        self._windows = recent.last_windows

    def designs(self, values: Floats) -> tuple[Design, Design]:
        """Returns the one-row designs for the same hour and for the hours ahead. `values` follows `hour.names`."""
        return _designs(replace(self.hour, values=values[None]), LastHour(self._windows))[:2]


def prepare(readings: Readings, unit: Furnace, last_calibration: float | None = None) -> Inputs:
    """Returns the inputs of every hour. `last_calibration` stands in when the index has been blank for over a week."""
    hours = hourly(readings, unit)
    times, signals, running = pd.DatetimeIndex(hours.index), while_running(hours), hours["state"] == "running"
    blanked = faulty(hours, unit)
    measured = Measured(
        times,
        signals.columns,
        signals.to_numpy(float),
        blanked[signals.columns].to_numpy(bool),
        running.to_numpy(),
        _late(readings, unit, hours),
        np.nan if last_calibration is None else last_calibration,
    )
    recent = AllHours(times, unit)
    same_hour, ahead, calibration = _designs(measured, recent)
    trusted = running & ~excluded(times, unit) & (~blanked[INDEX] | signals[INDEX].isna())
    last_hour = LastHourInputs(measured, recent)
    return Inputs(hours, blanked, same_hour, ahead, pd.Series(calibration, times), trusted, last_hour)


@np.errstate(divide="ignore", invalid="ignore")
def _designs(hours: Measured, recent: Trailing) -> tuple[Design, Design, Floats]:
    """The designs for the same hour and for the hours ahead, and the calibration. Only `recent` may look back."""
    times, names = hours.times, hours.names.tolist()
    values, at_index = np.where(hours.blanked, np.nan, hours.values), names.index(INDEX)
    levels, others = dict(zip(names, values.T, strict=True)), np.delete(values, at_index, axis=1)
    # Flow is held constant by many blowers, so a steady reading still counts in the ratio.
    flow = hours.values[:, names.index(FLOW)] if FLOW in names else np.full(len(times), np.nan)
    flow, drop = _only(flow, flow > 0), _only(levels[DROP], levels[DROP] > 0)

    calibration = _last_known(recent.median(levels[INDEX] * drop / flow, CALIBRATION_H), recent)
    calibration = _filled(calibration, hours.last_calibration)
    index = _cross_checked(levels[INDEX], calibration * flow / drop, recent)
    other_names = hours.names.delete(at_index)
    shared = _departures(others, other_names, recent)
    shared |= {(name, key): _only(late, ~np.isnan(levels[name])) for (name, key), late in hours.late.items()}
    own = {key: shared.pop(key) for key in list(shared) if key[0] == INDEX}

    volatility = HOURLY_SHARE_OF_VOLATILITY * _volatility(index - recent.before(index), index, recent)
    volatility += (1 - HOURLY_SHARE_OF_VOLATILITY) * _volatility(index - recent.mean(index, 24), index, recent)
    ahead = Design(
        anchor=pd.DataFrame(index[:, None], times, _AHEAD_ANCHOR),
        named=_course(index, recent) | _wind_cut(index, flow, recent) | own | shared,
        levels=pd.DataFrame(np.insert(others, at_index, index, axis=1), times, hours.names),
        volatility=pd.Series(volatility, times),
        persistence=pd.Series(_filled(hours.values[:, at_index], index), times),
    )
    before = _only(_last_known(levels[INDEX], recent), hours.running)
    anchor, own, volatility = _same_hour(levels[INDEX], before, flow, drop, calibration, recent)
    same_hour = Design(
        anchor=pd.DataFrame(anchor, times, _SAME_HOUR_ANCHOR),
        named=own | shared,
        levels=pd.DataFrame(others, times, other_names),
        volatility=pd.Series(volatility, times),
        persistence=pd.Series(before, times),
    )
    return same_hour, ahead, calibration


def _only(values: Floats, kept: Mask) -> Floats:
    return np.where(kept, values, np.nan)


def _filled(values: Floats, stand_in: Floats | float) -> Floats:
    return np.where(np.isnan(values), stand_in, values)


def _last_known(values: Floats, recent: Trailing) -> Floats:
    """The latest value before each hour, if it is no older than a week."""
    return recent.over(recent.before(values), WEEK_H + 1, "latest")


def _cross_checked(index: Floats, ratio: Floats, recent: Trailing) -> Floats:
    """The index, or flow over pressure drop where the index is blank or alone in leaping. An upset moves both."""
    usual = recent.median(index, 24)
    glitch = (np.abs(index / ratio - 1) > DISAGREEMENT) & (np.abs(ratio - usual) < np.abs(index - usual))
    # No upset halves or doubles the index, so only a faulty reading meets these bounds.
    return _filled(np.clip(_only(index, ~glitch), usual / 2, usual * 2), ratio)


def _course(index: Floats, recent: Trailing) -> Features:
    # An hour in a gap reads as the day's mean, so that the first hour after it is not taken for a settled level.
    bridged = _filled(_filled(index, recent.mean(index, 24)), recent.mean(index, WEEK_H))
    features = {(INDEX, key): recent.before(bridged, lag) - index for key, lag in LAGS.items()}
    features |= {(INDEX, key): recent.mean(bridged, span) - index for key, span in MEANS.items()}
    return features | {(INDEX, key): recent.median(bridged, span) - index for key, span in MEDIANS.items()}


def _wind_cut(index: Floats, flow: Floats, recent: Trailing) -> Features:
    """A departure of the index on reduced wind need not last as one on full wind does."""
    cut = np.clip(1 - flow / recent.median(flow, 72), 0, DEEPEST_CUT)
    return {(FLOW, WIND_CUT): cut, (INDEX, MEDIAN_ON_CUT_WIND): (recent.median(index, 24) - index) * cut}


def _departures(values: Floats, names: pd.Index, recent: Trailing) -> Features:
    tables = {CHANGE: values - recent.before(values)}
    tables |= {key: values - recent.mean(values, span) for key, span in FROM_MEANS.items()} | {LEVEL: values}
    return {(name, key): table[:, at] for at, name in enumerate(names.tolist()) for key, table in tables.items()}


def _late(readings: Readings, unit: Furnace, hours: pd.DataFrame) -> Features:
    logged = readings.drop(columns=list(HEARTH_SIGNALS), errors="ignore").notna().any(axis=1)
    if hour_ends(pd.DatetimeIndex(readings.index[logged]), unit).is_unique:
        return {}
    signals = with_derived(readings, records_index(readings, unit))
    means = hour_means(signals, pd.DatetimeIndex(hours.index), tuple(LAST_MINUTES.values()))
    features: Features = {}
    for (key, minutes), table in zip(LAST_MINUTES.items(), means, strict=True):
        names = signals.columns if minutes in (10, 30) else [INDEX]
        # Tags that are logged at different moments give their index only once they are averaged.
        late = table.fillna(with_derived(table, records_index(readings, unit)))[names] - hours[names]
        features |= {(name, key): late[name].to_numpy(float) for name in names}
    return features


def _volatility(movement: Floats, level: Floats, recent: Trailing) -> Floats:
    """The mean size of the movements of the last 6 hours, day and week, weighted equally."""
    size = np.abs(movement)
    # One wild reading must not widen the intervals for a week.
    cap = 5 * recent.over(size, WEEK_H, "ninth_decile")
    size = np.where((cap > 0) & (size > cap), cap, size)
    week = _filled(recent.over(size, WEEK_H, "mean"), 0)
    day, hours = (_filled(recent.over(size, span, "mean"), week) for span in (24, 6))
    doubt = np.maximum(1 - recent.over(size, WEEK_H, "count") / 6, 0)
    return np.maximum((hours + day + week) / 3 * (1 - doubt) + CAUTIOUS_VOLATILITY * level * doubt, 1e-6 * level)


def _same_hour(
    index: Floats, before: Floats, flow: Floats, drop: Floats, calibration: Floats, recent: Trailing
) -> tuple[Floats, Features, Floats]:
    """The anchor, the index's features and the volatility. None of them uses this hour's own index.

    The anchor is flow over pressure drop on the plant's scale, or else the index `before`.
    """
    usual_flow, usual_drop = recent.mean(flow, 24), recent.mean(drop, 24)
    # The exact Shapley split of a ratio between its two terms.
    usual = calibration * usual_flow / usual_drop
    of_flow = calibration * (flow - usual_flow) * (1 / drop + 1 / usual_drop) / 2
    of_drop = calibration * (1 / drop - 1 / usual_drop) * (flow + usual_flow) / 2
    ratio = usual + of_flow + of_drop
    lacks_ratio, start = np.isnan(ratio), _filled(ratio, before)
    anchor = np.where(lacks_ratio[:, None], before[:, None], np.column_stack([usual, of_flow, of_drop]))
    anchor[lacks_ratio, 1:] = 0
    residual = recent.before(index - ratio)
    own = {(INDEX, LAST_RESIDUAL): residual, (INDEX, MEAN_RESIDUAL): recent.mean(residual, 6)}
    own |= {key: _only(recent.before(values), lacks_ratio) for key, values in _course(index, recent).items()}
    of_index = _volatility(recent.before(index - recent.before(index)), start, recent)
    return anchor, own, np.where(lacks_ratio, of_index, _volatility(residual, start, recent))
