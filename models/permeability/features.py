"""What is known at each furnace hour, as inputs for the models.

A model predicts the departure from an anchor, from departures of the signals from their own recent past. So it
follows a level that it never saw, and a blank input has a natural stand-in: no departure.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from models.common.contracts import Floats
from models.common.folds import excluded
from models.permeability.averaging import hour_means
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
from models.permeability.screening import faulty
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

# Stored models name their inputs by these keys. A key may be added, but never renamed or given a new meaning.
LEVEL, CHANGE, DAY_MEAN, FROM_WEEK = "level", "change", "mean_24h", "from_mean_168h"
WIND_CUT, MEDIAN_ON_CUT_WIND = "wind_cut", "median_24h_on_cut_wind"
LAST_RESIDUAL, MEAN_RESIDUAL = "last_residual", "mean_residual"
LAGS = {"lag_1h": 1, "lag_2h": 2, "lag_3h": 3}
MEANS = {"mean_6h": 6, "mean_12h": 12, DAY_MEAN: 24, "mean_168h": WEEK_H}
MEDIANS = {"median_3h": 3, "median_12h": 12, "median_24h": 24, "median_72h": 72}
FROM_MEANS = {"from_mean_6h": 6, "from_mean_24h": 24, FROM_WEEK: WEEK_H}
LAST_MINUTES = {"last_10min": 10, "last_20min": 20, "last_30min": 30, "last_40min": 40}
FEATURE_KEYS = {LEVEL, CHANGE, WIND_CUT, MEDIAN_ON_CUT_WIND, LAST_RESIDUAL, MEAN_RESIDUAL}.union(
    LAGS, MEANS, MEDIANS, FROM_MEANS, LAST_MINUTES
)


def _known(key: str) -> str:
    if key not in FEATURE_KEYS:
        raise ValueError(f"{key!r} is not a feature")
    return key


FeatureKey = Annotated[str, AfterValidator(_known)]
type Features = dict[tuple[str, str], Series | Floats]
"""By signal and feature key."""


@dataclass(frozen=True)
class Design:
    """Inputs on the gapless index of the hours."""

    anchor: pd.DataFrame
    """Named contributions that sum to the prediction before any model. Blank where none can be made."""
    named: Features
    levels: pd.DataFrame
    """The signals themselves, with the faulty readings blank."""
    volatility: Series
    """The size of recent movements, in which residuals are measured for the intervals."""
    persistence: Series

    @cached_property
    def start(self) -> Series:
        """Returns the prediction before any model."""
        return self.anchor.sum(axis=1, skipna=False)

    @cached_property
    def values(self) -> Floats:
        """Returns the features, a column each."""
        return np.column_stack(list(self.named.values()))

    @cached_property
    def columns(self) -> dict[tuple[str, str], int]:
        """Returns each feature's column in `values`."""
        return {feature: column for column, feature in enumerate(self.named)}

    @cached_property
    def features(self) -> pd.DataFrame:
        """Returns the features under (signal, key) headers."""
        return pd.DataFrame(self.values, self.anchor.index, pd.MultiIndex.from_tuples(list(self.named)), copy=False)


@dataclass(frozen=True)
class Inputs:
    hours: pd.DataFrame
    blanked: pd.DataFrame
    late: dict[str, pd.DataFrame]
    """By feature key, where each signal stood towards the end of the hour, against the hour's mean."""
    same_hour: Design
    ahead: Design
    calibration: Series
    """The plant's index over flow per pressure drop."""
    trusted: "pd.Series[bool]"
    """The hours that a model may learn from."""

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
        passable = self.trusted | self.hours["state"].isin(UNHEARD)
        unbroken = passable.rolling(horizon_h + 1).min().shift(-horizon_h) == 1
        return self.actual(horizon_h).where(unbroken & self.design(horizon_h).start.notna())


def prepare(readings: Readings, unit: Furnace, last_calibration: float | None = None) -> Inputs:
    """Returns the inputs of every hour. `last_calibration` stands in when the index has been blank for over a week."""
    hours = hourly(readings, unit)
    return inputs_of(hours, faulty(hours, unit), _late(readings, unit, hours), unit, last_calibration)


def inputs_of(
    hours: pd.DataFrame,
    blanked: pd.DataFrame,
    late: dict[str, pd.DataFrame],
    unit: Furnace,
    last_calibration: float | None,
) -> Inputs:
    """Returns the inputs of hours that are already averaged."""
    times = pd.DatetimeIndex(hours.index)
    running = hours["state"] == "running"
    measured = while_running(hours)
    levels = measured.mask(blanked)
    # Flow is held constant by many blowers, so a steady reading still counts in the ratio.
    flow, drop = measured.reindex(columns=[FLOW])[FLOW], levels[DROP]
    flow, drop = flow.where(flow > 0), drop.where(drop > 0)
    recent = _Trailing(times, unit)

    calibration = recent.median(levels[INDEX] * drop / flow, CALIBRATION_H).shift(1).ffill(limit=WEEK_H)
    if last_calibration is not None:
        calibration = calibration.fillna(last_calibration)
    index = _cross_checked(levels[INDEX], calibration * flow / drop, recent)
    shared = _departures(levels.drop(columns=INDEX), recent)
    for key, table in late.items():
        known = table.where(levels.notna())
        shared |= {(name, key): known[name] for name in table.columns}
    own = {key: shared.pop(key) for key in list(shared) if key[0] == INDEX}

    ahead = Design(
        anchor=index.to_frame(LAST_VALUE),
        named=_course(index, recent) | _wind_cut(index, flow, recent) | own | shared,
        levels=levels.assign(**{INDEX: index}),
        volatility=HOURLY_SHARE_OF_VOLATILITY * _volatility(index.diff(), index)
        + (1 - HOURLY_SHARE_OF_VOLATILITY) * _volatility(index - recent.mean(index, 24), index),
        persistence=measured[INDEX].fillna(index),
    )
    same_hour = _same_hour(levels, flow, drop, calibration, shared, recent, running)
    trusted = running & ~excluded(times, unit) & (levels[INDEX].notna() | measured[INDEX].isna())
    return Inputs(hours, blanked, late, same_hour, ahead, calibration, trusted)


class _Trailing:
    """Statistics of the hours up to and including each hour, which start afresh at each of the plant's events."""

    def __init__(self, times: pd.DatetimeIndex, unit: Furnace) -> None:
        starts = times.searchsorted(pd.to_datetime([event.at for event in unit.events], utc=True))
        edges = sorted({0, *starts.tolist(), len(times)})
        self.eras = [slice(start, stop) for start, stop in pairwise(edges)] or [slice(0, 0)]

    def means(self, values: Series | pd.DataFrame, span_h: int) -> Floats:
        return np.concatenate([values.iloc[era].rolling(span_h, min_periods=1).mean() for era in self.eras])

    def mean(self, values: Series, span_h: int) -> Series:
        return pd.Series(self.means(values, span_h), values.index)

    def median(self, values: Series, span_h: int) -> Series:
        parts = [values.iloc[era].rolling(span_h, min_periods=1).median() for era in self.eras]
        return pd.Series(np.concatenate(parts), values.index)


def _cross_checked(index: Series, ratio: Series, recent: _Trailing) -> Series:
    """The index, or flow over pressure drop where the index is blank or alone in leaping. An upset moves both."""
    usual = recent.median(index, 24)
    glitch = ((index / ratio - 1).abs() > DISAGREEMENT) & ((ratio - usual).abs() < (index - usual).abs())
    # No upset halves or doubles the index, so only a faulty reading meets these bounds.
    return index.mask(glitch).clip(usual / 2, usual * 2).fillna(ratio)


def _course(index: Series, recent: _Trailing) -> dict[tuple[str, str], Series]:
    # An hour in a gap reads as the day's mean, so that the first hour after it is not taken for a settled level.
    bridged = index.fillna(recent.mean(index, 24)).fillna(recent.mean(index, WEEK_H))
    features = {(INDEX, key): bridged.shift(lag) - index for key, lag in LAGS.items()}
    features |= {(INDEX, key): recent.mean(bridged, span) - index for key, span in MEANS.items()}
    return features | {(INDEX, key): recent.median(bridged, span) - index for key, span in MEDIANS.items()}


def _wind_cut(index: Series, flow: Series, recent: _Trailing) -> Features:
    """A departure of the index on reduced wind need not last as one on full wind does."""
    cut = (1 - flow / recent.median(flow, 72)).clip(0, DEEPEST_CUT)
    return {(FLOW, WIND_CUT): cut, (INDEX, MEDIAN_ON_CUT_WIND): (recent.median(index, 24) - index) * cut}


def _departures(signals: pd.DataFrame, recent: _Trailing) -> Features:
    values = signals.to_numpy(float)
    tables = {CHANGE: signals.diff().to_numpy(float)}
    tables |= {key: values - recent.means(signals, span) for key, span in FROM_MEANS.items()} | {LEVEL: values}
    return {(name, key): table[:, at] for at, name in enumerate(signals.columns) for key, table in tables.items()}


def _late(readings: Readings, unit: Furnace, hours: pd.DataFrame) -> dict[str, pd.DataFrame]:
    times = pd.DatetimeIndex(readings.index)
    if hour_ends(
        times[readings.drop(columns=list(HEARTH_SIGNALS), errors="ignore").notna().any(axis=1)], unit
    ).is_unique:
        return {}
    signals = with_derived(readings, records_index(readings, unit))
    means = hour_means(signals, pd.DatetimeIndex(hours.index), tuple(LAST_MINUTES.values()))
    tables = {}
    for (key, minutes), table in zip(LAST_MINUTES.items(), means, strict=True):
        names = signals.columns if minutes in (10, 30) else [INDEX]
        # Tags that are logged at different moments give their index only once they are averaged.
        tables[key] = table.fillna(with_derived(table, records_index(readings, unit)))[names] - hours[names]
    return tables


def _volatility(movement: Series, level: Series) -> Series:
    """The mean size of the movements of the last 6 hours, day and week, weighted equally."""
    size = movement.abs()
    # One wild reading must not widen the intervals for a week.
    cap = 5 * size.rolling(WEEK_H, min_periods=1).quantile(0.9)
    size = size.clip(upper=cap.where(cap > 0))
    week = size.rolling(WEEK_H, min_periods=1).mean().fillna(0)
    day, hours = (size.rolling(span, min_periods=1).mean().fillna(week) for span in (24, 6))
    doubt = (1 - size.rolling(WEEK_H, min_periods=0).count() / 6).clip(lower=0)
    return ((hours + day + week) / 3 * (1 - doubt) + CAUTIOUS_VOLATILITY * level * doubt).clip(lower=1e-6 * level)


def _same_hour(
    levels: pd.DataFrame,
    flow: Series,
    drop: Series,
    calibration: Series,
    shared: Features,
    recent: _Trailing,
    running: "pd.Series[bool]",
) -> Design:
    """Flow over pressure drop on the plant's scale, or else the hour before. Never this hour's own index."""
    index = levels[INDEX]
    before = index.shift(1).ffill(limit=WEEK_H).where(running)
    usual_flow, usual_drop = recent.mean(flow, 24), recent.mean(drop, 24)
    # The exact Shapley split of a ratio between its two terms.
    anchor = pd.DataFrame(
        {
            LAST_VALUE: calibration * usual_flow / usual_drop,
            FLOW: calibration * (flow - usual_flow) * (1 / drop + 1 / usual_drop) / 2,
            DROP: calibration * (1 / drop - 1 / usual_drop) * (flow + usual_flow) / 2,
        }
    )
    ratio = anchor.sum(axis=1, skipna=False)
    anchor = anchor.where(ratio.notna(), pd.DataFrame({LAST_VALUE: before, FLOW: 0.0, DROP: 0.0}), axis=0)
    start = ratio.fillna(before)
    residual = (index - ratio).shift(1)
    own: Features = {(INDEX, LAST_RESIDUAL): residual, (INDEX, MEAN_RESIDUAL): recent.mean(residual, 6)}
    own |= {key: values.shift(1).where(ratio.isna()) for key, values in _course(index, recent).items()}
    return Design(
        anchor=anchor,
        named=own | shared,
        levels=levels.drop(columns=INDEX),
        volatility=_volatility(residual, start).where(ratio.notna(), _volatility(index.diff().shift(1), start)),
        persistence=before,
    )
