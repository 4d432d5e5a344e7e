"""What is known at each furnace hour, as inputs for the models.

A model predicts the departure from an anchor, from departures of the signals from their own recent past. So it
follows a level that it never saw, and a blank input has a natural stand-in: no departure.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from models.common.quality import frozen_rows
from models.common.splits import excluded
from models.permeability.hours import (
    DROP,
    FLOW,
    INDEX,
    NOT_SIGNALS,
    Series,
    hourly,
    records_index,
    with_derived,
)
from models.permeability.labels import LAST_VALUE
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Readings

HORIZONS_H = (0, 1, 2, 4, 8)
CALIBRATION_H = 24
WEEK_H = 7 * 24
LEVEL = "level"
FROM_WEEK = "from mean of week"
DISAGREEMENT = 0.25
"""The index and flow over pressure drop differ by this share only when an instrument is wrong."""

type Features = dict[tuple[str, str], Series]
"""By signal and by what is taken of it."""


@dataclass(frozen=True)
class Design:
    """Inputs on the gapless index of the hours."""

    anchor: pd.DataFrame
    """Named contributions that sum to the prediction before any model. Blank where none can be made."""
    features: pd.DataFrame
    """Columns are (signal, what is taken of it)."""
    levels: pd.DataFrame
    """The signals themselves, with the faulty readings blank."""
    unrest: Series
    """The size of recent movements, in which errors are measured for the intervals."""
    persistence: Series

    @property
    def start(self) -> Series:
        return self.anchor.sum(axis=1, skipna=False)


@dataclass(frozen=True)
class Inputs:
    hours: pd.DataFrame
    same_hour: Design
    ahead: Design
    calibration: Series
    """The plant's index over flow per pressure drop."""
    trusted: "pd.Series[bool]"
    """The hours that a model may learn from."""

    @property
    def times(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.hours.index)

    def design(self, horizon_h: int) -> Design:
        return self.ahead if horizon_h else self.same_hour

    def actual(self, horizon_h: int) -> Series:
        """The measured index `horizon_h` after each hour, where the furnace ran then."""
        return self.hours[INDEX].where(self.hours["state"] == "running").shift(-horizon_h)

    def target(self, horizon_h: int) -> Series:
        """`actual`, where it is fit to learn from: nothing excluded, frozen or stopped lies on the way to it."""
        passable = self.trusted | (self.hours["state"] == "missing")
        unbroken = passable.rolling(horizon_h + 1).min().shift(-horizon_h) == 1
        return self.actual(horizon_h).where(unbroken & self.design(horizon_h).start.notna())


def prepare(readings: Readings, unit: Furnace, last_calibration: float | None = None) -> Inputs:
    """`last_calibration` stands in when the index has been blank for over a week."""
    hours = hourly(readings, unit)
    times = pd.DatetimeIndex(hours.index)
    running = hours["state"] == "running"
    measured = hours.drop(columns=NOT_SIGNALS).where(running, axis=0)
    levels = pd.DataFrame({name: values.mask(frozen_rows(values) > 0) for name, values in measured.items()})
    # Flow is held constant by many blowers, so a steady reading still counts in the ratio.
    flow, drop = measured.reindex(columns=[FLOW])[FLOW], levels[DROP]
    flow, drop = flow.where(flow > 0), drop.where(drop > 0)
    recent = _Trailing(times, unit)

    calibration = recent.median(levels[INDEX] * drop / flow, CALIBRATION_H).shift(1).ffill(limit=WEEK_H)
    if last_calibration is not None:
        calibration = calibration.fillna(last_calibration)
    index = _cross_checked(levels[INDEX], calibration * flow / drop, recent)
    others = levels.drop(columns=INDEX)
    shared = _departures(others, recent) | _within_hour(readings, unit, levels)
    own = {key: shared.pop(key) for key in list(shared) if key[0] == INDEX}

    ahead = Design(
        anchor=index.to_frame(LAST_VALUE),
        features=_table(_course(index, recent) | _wind_cut(index, flow, recent) | own | shared, times),
        levels=levels.assign(**{INDEX: index}),
        unrest=0.7 * _unrest(index.diff(), index) + 0.3 * _unrest(index - recent.mean(index, 24), index),
        persistence=measured[INDEX].fillna(index),
    )
    same_hour = _same_hour(levels, flow, drop, calibration, shared, recent, running)
    trusted = running & ~excluded(times, unit) & (levels[INDEX].notna() | measured[INDEX].isna())
    return Inputs(hours, same_hour, ahead, calibration, trusted)


class _Trailing:
    """Statistics of the hours up to and including each hour, which start afresh at each of the plant's events."""

    def __init__(self, times: pd.DatetimeIndex, unit: Furnace) -> None:
        starts = times.searchsorted(
            pd.DatetimeIndex([pd.Timestamp(e.at).tz_convert("UTC") for e in unit.events], tz="UTC")
        )
        edges = sorted({0, *starts.tolist(), len(times)})
        self.eras = [slice(start, stop) for start, stop in pairwise(edges)] or [slice(0, 0)]

    def mean(self, values: Series, span_h: int) -> Series:
        parts = [values.iloc[era].rolling(span_h, min_periods=1).mean() for era in self.eras]
        return pd.Series(np.concatenate(parts), values.index)

    def median(self, values: Series, span_h: int) -> Series:
        parts = [values.iloc[era].rolling(span_h, min_periods=1).median() for era in self.eras]
        return pd.Series(np.concatenate(parts), values.index)


def _table(features: Features, times: pd.DatetimeIndex) -> pd.DataFrame:
    return pd.DataFrame(np.column_stack(list(features.values())), times, pd.MultiIndex.from_tuples(list(features)))


def _cross_checked(index: Series, ratio: Series, recent: _Trailing) -> Series:
    """The index, or flow over pressure drop where the index is blank or alone in leaping. An upset moves both."""
    usual = recent.median(index, 24)
    glitch = ((index / ratio - 1).abs() > DISAGREEMENT) & ((ratio - usual).abs() < (index - usual).abs())
    # No upset halves or doubles the index, so only a faulty reading meets these bounds.
    return index.mask(glitch).clip(usual / 2, usual * 2).fillna(ratio)


def _course(index: Series, recent: _Trailing) -> Features:
    # An hour in a gap reads as the day's mean, so that the first hour after it is not taken for a settled level.
    bridged = index.fillna(recent.mean(index, 24)).fillna(recent.mean(index, WEEK_H))
    features = {(INDEX, f"lag {lag}"): bridged.shift(lag) - index for lag in (1, 2, 3)}
    features |= {(INDEX, f"mean {span}"): recent.mean(bridged, span) - index for span in (6, 12, 24, WEEK_H)}
    return features | {(INDEX, f"median {span}"): recent.median(bridged, span) - index for span in (3, 12, 24, 72)}


def _wind_cut(index: Series, flow: Series, recent: _Trailing) -> Features:
    """A departure of the index on reduced wind need not last as one on full wind does."""
    cut = (1 - flow / recent.median(flow, 72)).clip(0, 0.3)
    return {(FLOW, "cut"): cut, (INDEX, "median 24 on cut wind"): (recent.median(index, 24) - index) * cut}


def _departures(signals: pd.DataFrame, recent: _Trailing) -> Features:
    features: Features = {}
    for name in signals.columns:
        values = signals[name]
        features[name, "change"] = values.diff()
        for span in (6, 24):
            features[name, f"from mean {span}"] = values - recent.mean(values, span)
        features[name, FROM_WEEK] = values - recent.mean(values, WEEK_H)
        features[name, LEVEL] = values
    return features


def _within_hour(readings: Readings, unit: Furnace, levels: pd.DataFrame) -> Features:
    """Where each signal stood towards the end of the hour, against the hour's mean."""
    times = pd.DatetimeIndex(readings.index)
    ends = hour_ends(times, unit)
    if ends.is_unique:
        return {}
    signals = with_derived(readings, records_index(readings, unit))
    features: Features = {}
    for minutes, names in ((10, levels.columns), (20, [INDEX]), (30, levels.columns), (40, [INDEX])):
        late = ends - times < pd.Timedelta(minutes=minutes)
        means = signals[late].groupby(ends[late]).mean().reindex(levels.index)
        features |= {(name, f"last {minutes} min"): means[name] - levels[name] for name in names}
    return features


def _unrest(movement: Series, level: Series) -> Series:
    size = movement.abs()
    # One wild reading must not widen the intervals for a week.
    cap = 5 * size.rolling(WEEK_H, min_periods=1).quantile(0.9)
    size = size.clip(upper=cap.where(cap > 0))
    week = size.rolling(WEEK_H, min_periods=1).mean().fillna(0)
    day, hours = (size.rolling(span, min_periods=1).mean().fillna(week) for span in (24, 6))
    known = size.rolling(WEEK_H, min_periods=0).count()
    # With few movements seen, as after a long stoppage, lean on a cautious 3% of the level.
    doubt = (1 - known / 6).clip(lower=0)
    return ((hours + day + week) / 3 * (1 - doubt) + 0.03 * level * doubt).clip(lower=1e-6 * level)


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
    miss = (index - ratio).shift(1)
    own = {(INDEX, "last miss"): miss, (INDEX, "mean miss"): recent.mean(miss, 6)}
    own |= {key: values.shift(1).where(ratio.isna()) for key, values in _course(index, recent).items()}
    return Design(
        anchor=anchor,
        features=_table(own | shared, pd.DatetimeIndex(index.index)),
        levels=levels.drop(columns=INDEX),
        unrest=_unrest(miss, start).where(ratio.notna(), _unrest(index.diff().shift(1), start)),
        persistence=before,
    )
