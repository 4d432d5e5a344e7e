"""Planned heats: how the shop usually makes each grade, which completes what a plan leaves out."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field
lazy from sklearn.linear_model import BayesianRidge

from models.common.contracts import Floats, Mask
from models.common.stored import Array, Stored
from models.phosphorus.features import (
    BALANCE_FEATURES,
    OXIDES,
    Columns,
    features_of,
    metallic_charge_t,
    oxide_masses_kg,
    recorded_signals,
)
from models.phosphorus.regimes.partition import MIN_GRADE_HEATS
from models.phosphorus.scaling import column_quantiles
from plant.config import Converter
from plant.identity import folded

AFTER_BLOW = ["end_temp_c", "steel_t", "slag_kg", "blow_time_s", "end_carbon_pct", "oxygen_activity_ppm", "reblow"]
"""A plan can only aim at these."""
RESPONDING = ["end_temp_c", "blow_time_s", "end_carbon_pct", "oxygen_activity_ppm"]
RESPONSE_HEATS = 3000
MIN_RESPONSE_HEATS = 200
MIN_SLAG_HEATS = 20
MIN_SLAG_SHARE = 0.25
"""Of the usual slag, which even a heat without flux makes."""
TYPICAL_OF_LAST = 200
GASES = [(f"{gas}_total_nm3", f"{gas}_main_nm3") for gas in ("o2", "n2", "ar")]


class Practice(Stored):
    """How the shop usually makes each grade."""

    signals: list[str]
    typical: dict[str, Array]
    """Median signals by grade, and under "" those of all heats."""
    slag_per_oxide: Array
    """Kilograms of slag for a kilogram more of basic oxides, and of silica."""
    responses: dict[str, Array] = Field(default_factory=dict)
    """For the end temperature and the like: its slope in each signal that is known before the blow."""

    @classmethod
    def fit(cls, inputs: pd.DataFrame, unit: Converter) -> Self:
        """Returns the practice of the latest of these heats."""
        signals = recorded_signals(inputs, unit)
        overall = inputs[signals].tail(5 * TYPICAL_OF_LAST).median().fillna(inputs[signals].median())
        typical = {
            str(grade): heats.tail(TYPICAL_OF_LAST).median().fillna(overall).to_numpy(float)
            for grade, heats in inputs[signals].groupby(inputs["grade"].map(folded))
            if len(heats) >= MIN_GRADE_HEATS
        }
        practice = cls(signals=signals, typical=typical | {"": overall.to_numpy(float)}, slag_per_oxide=np.zeros(2))
        latest = inputs.tail(RESPONSE_HEATS)
        usual = practice.usual(latest["grade"])
        made = {name: latest[name].to_numpy(float) for name in signals}
        return practice.but(slag_per_oxide=_slag_per_oxide(made, usual, unit), responses=_responses(made, usual))

    def usual(self, grade: pd.Series[str]) -> Columns:
        """Returns the usual signals of each of these grades."""
        which, names = pd.factorize(np.array(grade, object), use_na_sentinel=False)
        medians = [self.typical.get(folded(name), self.typical[""]) for name in names]
        return dict(zip(self.signals, np.reshape(medians, (len(names), len(self.signals)))[which].T, strict=True))

    @np.errstate(divide="ignore", invalid="ignore")
    def complete(self, given: Columns, usual: Columns, unit: Converter) -> Columns:
        """Returns every signal: as given, or worked out from how the given ones differ from the usual, or as usual."""
        signals = {name: _filled(given.get(name, np.nan), values) for name, values in usual.items()}

        def follow(name: str, estimate: Floats) -> None:
            signals[name] = _filled(given.get(name, np.nan), _filled(estimate, usual[name]))

        for total, main in GASES:
            if total in usual and main in usual:
                follow(main, usual[main] * given.get(total, np.nan) / usual[total])
                follow(total, usual[total] * given.get(main, np.nan) / usual[main])
        departures = np.array([signals[name] - usual[name] for name in self.signals]).T
        for name, slopes in self.responses.items():
            follow(name, np.maximum(usual[name] + departures @ slopes, 0))
        if "steel_t" in usual:
            follow("steel_t", usual["steel_t"] * metallic_charge_t(signals) / metallic_charge_t(usual))
        if "slag_kg" in usual and "lime_kg" in usual:
            more_kg = np.nan_to_num(_more_oxides_kg(signals, usual, unit)) @ self.slag_per_oxide
            follow("slag_kg", np.maximum(usual["slag_kg"] + more_kg, MIN_SLAG_SHARE * usual["slag_kg"]))
        return signals


def features_set_by(given: Columns, features: list[str], count: int) -> Mask:
    """Returns, a row a plan, which features follow from the given signals."""
    known = {feature: np.isfinite(values) for signal, values in given.items() for feature in features_of(signal)}
    unset = np.zeros(count, bool)
    lime, limestone, silicon, slag = (
        known.get(name, unset) for name in ("lime_kg", "limestone_kg", "hot_metal_si_pct", "slag_kg")
    )
    derived = dict.fromkeys(BALANCE_FEATURES, lime & silicon) | {"lime_share": lime & limestone}
    known = derived | {f"{oxide}_pct": lime & silicon & slag for oxide in OXIDES} | known
    return np.reshape([known.get(name, unset) for name in features], (len(features), count)).astype(bool).T


def _filled(values: Floats | float, otherwise: Floats) -> Floats:
    return np.where(np.isfinite(values), values, otherwise)


def _slag_per_oxide(made: Columns, usual: Columns, unit: Converter) -> Floats:
    if not {"slag_kg", "lime_kg"} <= made.keys():
        return np.zeros(2)
    more_kg = np.column_stack([_more_oxides_kg(made, usual, unit), made["slag_kg"] - usual["slag_kg"]])
    more_kg = more_kg[np.isfinite(more_kg).all(axis=1)]
    if len(more_kg) < MIN_SLAG_HEATS:
        return np.zeros(2)
    # Mistyped weights would flatten the slopes.
    more_kg = more_kg[(np.abs(more_kg) <= 2 * np.quantile(np.abs(more_kg), 0.95, axis=0)).all(axis=1)]
    return np.asarray(np.maximum(np.linalg.lstsq(more_kg[:, :2], more_kg[:, 2])[0], 0))


def _responses(made: Columns, usual: Columns) -> Columns:
    """A Bayesian ridge for each, which gives no slope where the plan tells nothing of the outcome."""
    known = {name: np.isfinite(made[name]) for name in RESPONDING if name in made}
    known = {name: rows for name, rows in known.items() if rows.sum() >= MIN_RESPONSE_HEATS}
    planned = ~np.isin(list(made), [*AFTER_BLOW, "age"])
    if not known or not planned.any():
        return {}
    raw = np.column_stack([made[name] - usual[name] for name in made])
    departures = pd.DataFrame(raw.clip(*column_quantiles(raw, [0.005, 0.995])), columns=list(made))
    std = departures.std().replace(0, 1).fillna(1).to_numpy()
    scaled = np.nan_to_num(departures.to_numpy() / std) * planned
    return {name: BayesianRidge().fit(scaled[rows], departures[name][rows]).coef_ / std for name, rows in known.items()}


def _more_oxides_kg(signals: Columns, usual: Columns, unit: Converter) -> Floats:
    """Basic oxides and silica beyond the usual. Silica is 0 for a shop that does not record silicon."""
    masses, typical = oxide_masses_kg(signals, unit), oxide_masses_kg(usual, unit)
    more = {oxide: masses[oxide] - typical[oxide] for oxide in OXIDES}
    return np.column_stack([more["cao"] + more["mgo"], np.nan_to_num(more["sio2"])])
