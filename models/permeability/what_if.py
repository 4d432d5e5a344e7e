"""The forecast for the latest running hour, had its controls been set otherwise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite, nan, sqrt

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Model
from models.permeability.alarms import WARNING_H
from models.permeability.features import prepare
from models.permeability.forecasts import explain, interval_and_chances, scaled_quantiles, served_rows
from models.permeability.hours import (
    BLAST_PRESSURE,
    DROP,
    FLOW,
    INDEX,
    TOP_PRESSURE,
    hourly,
    running_index,
    while_running,
)
from models.permeability.state import State
from models.permeability.system import LOOKBACK, forecast
from models.permeability.warnings import main_reasons
from plant.config import Furnace
from plant.errors import InputError, NotEnoughData
from plant.records import Readings

ATMOSPHERE_KPA = 101.3
FLOW_EXPONENT = 1.7
"""In a bed of fixed resistance, the difference of the squared absolute pressures goes as flow to this power."""
FOLLOWS_R2 = 0.5
MIN_CHANGES = 48
USUAL_RUNNING_H = 30 * 24
SIMILAR_HOURS = 5
FAMILIAR_SIGMAS = 1.0
FAMILIAR_HOURS = 3
"""So many hours must have run near a setting, since one or two may be an instrument's spike."""


@dataclass(frozen=True)
class Practice:
    """How one control has been run."""

    low: float
    high: float
    sigma: float
    usual: float


@dataclass(frozen=True)
class SimilarHour:
    """A past hour near the settings, and what followed it."""

    time: pd.Timestamp
    settings: dict[str, float]
    permeability: float
    permeability_after_4_h: float
    stayed_in_band: bool


@dataclass(frozen=True)
class SettingForecast:
    rows: pd.DataFrame
    """A row a horizon, with `unchanged`, the forecast without the settings, and `chance_in_band`."""
    reasons: list[dict[str, float]]
    """For each row, by signal, the main effects of the settings on the hours ahead."""
    planned: dict[str, float]
    """Every signal, as it follows from the settings."""
    similar: list[SimilarHour]
    out_of_range: list[str]
    """The settings beyond all that the furnace has run."""
    unfamiliar: bool
    """Whether it has never run like this. Then the rows hold no number but `unchanged`."""


class FurnacePlanner:
    """Holds all that does not depend on the settings. `readings` is also the practice by which they are judged."""

    def __init__(self, model: Model, readings: Readings, unit: Furnace) -> None:
        self.model, self.unit, self._state = model, unit, State.of(model)
        hours = hourly(readings, unit)
        running = while_running(hours).dropna(subset=INDEX)
        if running.empty:
            raise NotEnoughData(f"{unit.name} has no running hour from which to start.")
        self.time: pd.Timestamp = running.index[-1]
        self.present = {str(name): float(value) for name, value in running.iloc[-1].items()}
        recorded = [name for name, value in self.present.items() if isfinite(value) and name in unit.measured]
        self.controls = [name for name in recorded if unit.measured[name].control]
        self.practice = {
            name: Practice(run.min(), run.max(), max(run.std(), 1e-9), run.tail(USUAL_RUNNING_H).median())
            for name in self.controls
            for run in [running[name]]
        }
        self._slopes, self._past = _dependents(running, self.controls), _PastHours(hours, running, unit)

        # A row at the hour's very end, blank if need be, marks that hour as complete.
        earlier = readings.index[(readings.index > self.time - LOOKBACK) & (readings.index < self.time)]
        inputs = prepare(readings.reindex(earlier.append(pd.DatetimeIndex([self.time]))), unit, self._state.calibration)
        last = len(inputs.hours) - 1
        served = [each for each in forecast(model, self._state, inputs, last) if last in each.shap.index]
        if not any(each.horizon_h for each in served):
            raise NotEnoughData(f"{unit.name} has no forecast from which to start: its index is frozen.")
        self._rows, self._last_hour = served_rows(inputs, served)[0], inputs.last_hour
        self._shap = {each.horizon_h: each.shap.loc[last].to_dict() for each in served}
        self._quantiles = np.vstack(
            [scaled_quantiles(each.residuals, inputs.times[last:], each.horizon_h) for each in served]
        )
        self._unchanged = {
            name: self._rows[name].array for name in ("horizon_h", "target_time", "band_low", "band_high")
        }

    def what_if(self, settings: Mapping[str, float]) -> SettingForecast:
        """Returns the forecast at these values of the controls."""
        self.check(settings)
        practice, planned = self.practice, self._planned(settings)
        out_of_range = [
            name for name, value in settings.items() if not practice[name].low <= value <= practice[name].high
        ]
        distance = self._past.distance(settings, practice)
        near, recorded = int((distance <= FAMILIAR_SIGMAS).sum()), int(np.isfinite(distance).sum())
        unfamiliar = bool(out_of_range or near < min(FAMILIAR_HOURS, recorded))
        blank = np.full(len(self._shap), np.nan)
        predicted, volatility, reasons = (blank, blank, [{}] * len(blank)) if unfamiliar else self._forecast(planned)
        band = (np.asarray(self._unchanged[edge]) for edge in ("band_low", "band_high"))
        lower, upper, low, high = interval_and_chances(predicted, self._quantiles * volatility[:, None], *band)
        figures = {
            "unchanged": self._rows["predicted"].to_numpy(),
            "predicted": predicted,
            "lower": lower,
            "upper": upper,
        }
        chances = {"chance_low": low, "chance_high": high, "chance_in_band": np.maximum(1 - low - high, 0)}
        rows = pd.DataFrame(self._unchanged | figures | chances)
        return SettingForecast(rows, reasons, planned, self._past.nearest(distance, settings), out_of_range, unfamiliar)

    def check(self, settings: Mapping[str, float]) -> None:
        """Raises `InputError` for what is not a recorded control, or not a number."""
        for name, value in settings.items():
            if name not in self.controls:
                raise InputError(
                    f"{name!r} is not a control that {self.unit.name} recorded in its latest running hour. "
                    f"Its controls: {', '.join(self.controls) or 'none'}."
                )
            if not isfinite(value):
                raise InputError(f"{name} = {value:g} is impossible: give a number.")

    def _forecast(self, planned: dict[str, float]) -> tuple[Floats, Floats, list[dict[str, float]]]:
        """By horizon: the prediction, the volatility, and the main changes in its contributions."""
        hour = self._last_hour.hour
        values = [planned.get(name, value) for name, value in zip(hour.names.tolist(), hour.values[0], strict=True)]
        same_hour, ahead = self._last_hour.designs(np.array(values))
        # Trees also shift a little credit among the signals that stay as they were, which is no reason.
        moved = [name for name, value in planned.items() if abs(value - self.present[name]) > 1e-9 * abs(value)]
        predicted, volatility, reasons = [], [], []
        for horizon_h, unchanged in self._shap.items():
            design, members = ahead if horizon_h else same_hour, self._state.horizons[horizon_h].members
            shap = explain(members, self.model.estimators, design, np.arange(1)).iloc[0].to_dict()
            effects = {name: round(shap[name] - unchanged[name], 9) for name in moved if name in shap}
            predicted.append(sum(shap.values()))
            volatility.append(design.volatility.item())
            reasons.append(main_reasons(effects, 1) | main_reasons(effects, -1) if horizon_h else {})
        return np.array(predicted), np.array(volatility), reasons

    def _planned(self, settings: Mapping[str, float]) -> dict[str, float]:
        """Pressures follow the gas law through an unchanged bed; other signals, as they followed the controls."""
        present = self.present
        moved = [settings.get(name, present[name]) - present[name] for name in self.controls]
        planned = present | {name: present[name] + float(slopes @ moved) for name, slopes in self._slopes.items()}
        planned |= settings
        flow_share = max(planned[FLOW] / present[FLOW], 0) if present.get(FLOW, 0) > 0 else 1.0
        drop_share, top_rise = flow_share**FLOW_EXPONENT, 0.0
        if isfinite(present.get(TOP_PRESSURE, nan)):
            top, top_rise = present[TOP_PRESSURE] + ATMOSPHERE_KPA, planned[TOP_PRESSURE] - present[TOP_PRESSURE]
            if present[DROP] > 0:
                squares = ((top + present[DROP]) ** 2 - top**2) * drop_share
                drop_share = (sqrt((top + top_rise) ** 2 + squares) - top - top_rise) / present[DROP]
        planned[DROP] = present[DROP] * drop_share
        planned[INDEX] = present[INDEX] * flow_share / drop_share if drop_share > 0 else 0.0
        if BLAST_PRESSURE in present:
            planned[BLAST_PRESSURE] += top_rise + float(np.nan_to_num(planned[DROP] - present[DROP]))
        return planned


def _dependents(running: pd.DataFrame, controls: list[str]) -> dict[str, Floats]:
    """For each signal whose hourly changes the controls explain, its slope on each control."""
    changes = running.asfreq("h").diff()
    causes, slopes = changes[controls].fillna(0).to_numpy(), {}
    for name in changes.columns.difference([*controls, INDEX, DROP, BLAST_PRESSURE]):
        effect = changes[name].to_numpy()
        seen = np.isfinite(effect)
        if controls and seen.sum() >= MIN_CHANGES:
            fitted = np.linalg.lstsq(causes[seen], effect[seen])[0]
            if np.var(effect[seen] - causes[seen] @ fitted) < (1 - FOLLOWS_R2) * np.var(effect[seen]):
                slopes[name] = fitted
    return slopes


class _PastHours:
    """The running hours, with what followed each. The latest stands first, and so wins among equally near ones."""

    def __init__(self, hours: pd.DataFrame, running: pd.DataFrame, unit: Furnace) -> None:
        later = [running_index(hours).shift(-ahead) for ahead in range(1, WARNING_H + 1)]
        inside = np.all([~((one < hours["band_low"]) | (one > hours["band_high"])) for one in later], axis=0)
        self._times = pd.DatetimeIndex(running.index)[::-1]
        self._days = self._times.tz_convert(unit.timezone).tz_localize(None).normalize().to_numpy()
        self._signals = {name: values.to_numpy() for name, values in running[::-1].items()}
        places = hours.index.get_indexer(self._times)
        self._after, self._inside = later[-1].to_numpy()[places], inside[places]

    def distance(self, settings: Mapping[str, float], practice: Mapping[str, Practice]) -> Floats:
        """Returns each hour's largest distance from a setting, in sigmas. It is blank where a control is."""
        each = [np.abs(self._signals[name] - value) / practice[name].sigma for name, value in settings.items()]
        return np.asarray(np.max([np.zeros(len(self._times)), *each], axis=0))

    def nearest(self, distance: Floats, names: Iterable[str]) -> list[SimilarHour]:
        """Returns the nearest hours whose sequel is known, each from another day."""
        left, found = np.where(np.isnan(distance + self._after), np.inf, distance), list[SimilarHour]()
        while len(found) < SIMILAR_HOURS and left[at := int(left.argmin())] < np.inf:
            settings, index = {name: self._signals[name][at] for name in names}, self._signals[INDEX][at]
            found.append(SimilarHour(self._times[at], settings, index, self._after[at], bool(self._inside[at])))
            left[self._days == self._days[at]] = np.inf
        return found
