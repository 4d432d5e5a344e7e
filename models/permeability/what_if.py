"""The forecast for the latest running hour, had its controls been set otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, sqrt

import numpy as np
import pandas as pd

from models.common.contracts import Model
from models.permeability.alarms import WARNING_H
from models.permeability.features import inputs_of, prepare
from models.permeability.forecasts import Forecasts, explain, served_rows
from models.permeability.hours import (
    BLAST_PRESSURE,
    DROP,
    FLOW,
    INDEX,
    TOP_PRESSURE,
    Series,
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
class SettingForecast:
    rows: pd.DataFrame
    """Prediction rows with `unchanged`, the forecast without the settings, and `chance_in_band`."""
    reasons: list[dict[str, float]]
    """For each row, by signal, the main effects of the settings on the hours ahead."""
    planned: Series
    """Every signal, as it follows from the settings."""
    similar: pd.DataFrame
    """time, the controls set, permeability, permeability_after_4_h and stayed_in_band, of the nearest past hours."""
    out_of_range: list[str]
    """The settings beyond all that the furnace has run."""
    unfamiliar: bool
    """Whether it has never run like this. Then the rows hold no number but `unchanged`."""


class FurnacePlanner:
    """Holds all that does not depend on the settings. `readings` is also the practice by which they are judged."""

    def __init__(self, model: Model, readings: Readings, unit: Furnace) -> None:
        self.model, self.unit, self._state = model, unit, State.of(model)
        self._hours = hourly(readings, unit)
        self.running = while_running(self._hours).dropna(subset=INDEX)
        if self.running.empty:
            raise NotEnoughData(f"{unit.name} has no running hour from which to start.")
        self.time: pd.Timestamp = self.running.index[-1]
        self.present: Series = self.running.iloc[-1]
        self.controls = [name for name in self.present.dropna().index if name in unit.measured]
        self.controls = [name for name in self.controls if unit.measured[name].control]
        self.practice = self.running[self.controls].agg(["min", "max", "std"])
        self.usual: Series = self.running[self.controls].tail(USUAL_RUNNING_H).median()
        self._slopes = self._dependents()

        # A row at the hour's very end, blank if need be, marks that hour as complete.
        earlier = readings.index[(readings.index > self.time - LOOKBACK) & (readings.index < self.time)]
        known = readings.reindex(earlier.append(pd.DatetimeIndex([self.time])))
        self._inputs = prepare(known, unit, self._state.calibration)
        self._last = len(self._inputs.hours) - 1
        self._served = forecast(model, self._state, self._inputs, self._last)
        self._rows, self._shap = served_rows(self._inputs, self._last, self._served)
        if not (self._rows["horizon_h"] > 0).any():
            raise NotEnoughData(f"{unit.name} has no forecast from which to start: its index is frozen.")

    def what_if(self, settings: Mapping[str, float]) -> SettingForecast:
        """Returns the forecast at these values of the controls."""
        self.check(settings)
        lowest, highest = self.practice.loc["min"], self.practice.loc["max"]
        out_of_range = [name for name, value in settings.items() if not lowest[name] <= value <= highest[name]]
        names, values = list(settings), pd.Series(settings, dtype=float)
        sigmas = self.practice.loc["std"][names].clip(lower=1e-9)
        distance = ((self.running[names].dropna() - values).abs() / sigmas).max(axis=1).fillna(0)
        unfamiliar = bool(out_of_range or (distance <= FAMILIAR_SIGMAS).sum() < min(FAMILIAR_HOURS, len(distance)))
        planned = self._planned(values)
        if unfamiliar:
            blank = dict.fromkeys(["predicted", "lower", "upper", "chance_low", "chance_high"], np.nan)
            rows, shap = self._rows.assign(**blank), self._shap
        else:
            rows, shap = self._forecast(planned)
        effects = shap.sub(self._shap, fill_value=0).round(9).mul(rows["horizon_h"] > 0, axis=0)
        in_band = (1 - rows["chance_low"] - rows["chance_high"]).clip(lower=0)
        return SettingForecast(
            rows.assign(unchanged=self._rows["predicted"], chance_in_band=in_band),
            [main_reasons(each, 1) | main_reasons(each, -1) for _, each in effects.iterrows()],
            planned,
            self._similar(distance, names),
            out_of_range,
            unfamiliar,
        )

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

    def _forecast(self, planned: Series) -> tuple[pd.DataFrame, pd.DataFrame]:
        hours = self._inputs.hours.copy()
        hours.loc[self.time, planned.index] = planned
        inputs = inputs_of(hours, self._inputs.blanked, self._inputs.late, self.unit, self._state.calibration)
        horizons = []
        for served in self._served:
            members = self._state.horizons[served.horizon_h].members
            shap = explain(members, self.model.estimators, inputs, served.horizon_h, np.array([self._last]))
            horizons.append(Forecasts(served.horizon_h, shap, served.residuals))
        return served_rows(inputs, self._last, horizons)

    def _dependents(self) -> pd.DataFrame:
        """A row for each signal whose hourly changes the controls explain, with its slope on each control."""
        changes = self.running.asfreq("h").diff()
        causes, slopes = changes[self.controls].fillna(0).to_numpy(), {}
        for name in changes.columns.difference([*self.controls, INDEX, DROP, BLAST_PRESSURE]):
            effect = changes[name].to_numpy()
            seen = np.isfinite(effect)
            if self.controls and seen.sum() >= MIN_CHANGES:
                fitted = np.linalg.lstsq(causes[seen], effect[seen])[0]
                if np.var(effect[seen] - causes[seen] @ fitted) < (1 - FOLLOWS_R2) * np.var(effect[seen]):
                    slopes[name] = fitted
        return pd.DataFrame(slopes, self.controls, dtype=float).T

    def _planned(self, settings: Series) -> Series:
        """Pressures follow the gas law through an unchanged bed; other signals, as they followed the controls."""
        present = self.present
        moved = (settings - present).reindex(self.controls).fillna(0)
        planned: Series = present + pd.concat([moved, self._slopes @ moved]).reindex(present.index, fill_value=0)
        flow_share = max(planned[FLOW] / present[FLOW], 0) if present.get(FLOW, 0) > 0 else 1.0
        drop_share = flow_share**FLOW_EXPONENT
        if present[DROP] > 0 and pd.notna(present.get(TOP_PRESSURE)):
            top, new_top = present[TOP_PRESSURE] + ATMOSPHERE_KPA, planned[TOP_PRESSURE] + ATMOSPHERE_KPA
            squares = ((top + present[DROP]) ** 2 - top**2) * drop_share
            drop_share = (sqrt(new_top**2 + squares) - new_top) / present[DROP]
        planned[DROP] = present[DROP] * drop_share
        planned[INDEX] = present[INDEX] * flow_share / drop_share if drop_share > 0 else 0.0
        if BLAST_PRESSURE in present:
            planned[BLAST_PRESSURE] += (planned - present).reindex([TOP_PRESSURE, DROP]).sum()
        return planned

    def _similar(self, distance: Series, names: list[str]) -> pd.DataFrame:
        """The nearest hours, from different days, and what followed them."""
        hours, index = self._hours, running_index(self._hours)
        later = [index.shift(-ahead) for ahead in range(1, WARNING_H + 1)]
        inside = np.all([~((one < hours["band_low"]) | (one > hours["band_high"])) for one in later], axis=0)
        table = hours[[*names, INDEX]].assign(permeability_after_4_h=later[-1], stayed_in_band=inside).dropna()
        # Of equally near hours, the latest come first.
        nearest = pd.DatetimeIndex(distance.reindex(table.index[::-1]).dropna().sort_values(kind="stable").index)
        days = nearest.tz_convert(self.unit.timezone).tz_localize(None).normalize()
        return table.loc[nearest[~days.duplicated()][:SIMILAR_HOURS]].rename_axis("time").reset_index()
