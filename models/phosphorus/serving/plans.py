"""Planned heats: completing what a plan leaves out, and estimating P from what is known before the blow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.stored import Array, Stored
from models.phosphorus.features import (
    BALANCE_FEATURES,
    OXIDES,
    features_of,
    heat_features,
    metallic_charge_t,
    oxide_masses_kg,
    recorded_signals,
)
from models.phosphorus.history import Cases, History
from models.phosphorus.regimes.partition import MIN_GRADE_HEATS
from models.phosphorus.serving.predictor import Estimates, Predictor, Prepared
from plant.config import Converter

AFTER_BLOW = ["end_temp_c", "steel_t", "slag_kg", "blow_time_s", "end_carbon_pct", "oxygen_activity_ppm", "reblow"]
"""A plan can only aim at these."""
LEAD_HEATS = 3
"""A plan is taken to be made this many heats ahead of its tap."""
TYPICAL_OF_LAST = 200
GASES = [(f"{gas}_total_nm3", f"{gas}_main_nm3") for gas in ("o2", "n2", "ar")]


class Practice(Stored):
    """How the shop usually makes each grade."""

    signals: list[str]
    typical: dict[str, Array]
    """Median signals by grade, and under "" those of all heats."""
    slag_per_oxide: Array
    """Kilograms of slag for a kilogram more of basic oxides, and of silica."""

    @classmethod
    def fit(cls, inputs: pd.DataFrame, unit: Converter) -> Self:
        signals = recorded_signals(inputs, unit)
        overall = inputs[signals].tail(5 * TYPICAL_OF_LAST).median().fillna(inputs[signals].median())
        typical = {
            str(grade): heats[signals].tail(TYPICAL_OF_LAST).median().fillna(overall).to_numpy(float)
            for grade, heats in inputs.groupby("grade")
            if len(heats) >= MIN_GRADE_HEATS
        }
        practice = cls(signals=signals, typical=typical | {"": overall.to_numpy(float)}, slag_per_oxide=np.zeros(2))
        if "slag_kg" not in signals:
            return practice
        usual = practice._usual(inputs["grade"])
        more_kg = np.column_stack([_more_oxides_kg(inputs, usual, unit), inputs["slag_kg"] - usual["slag_kg"]])
        more_kg = more_kg[np.isfinite(more_kg).all(axis=1)]
        if len(more_kg) < 20:
            return practice
        # Mistyped weights would flatten the slopes.
        more_kg = more_kg[(np.abs(more_kg) <= 2 * np.quantile(np.abs(more_kg), 0.95, axis=0)).all(axis=1)]
        slopes = np.linalg.lstsq(more_kg[:, :2], more_kg[:, 2])[0]
        return practice.model_copy(update={"slag_per_oxide": np.maximum(slopes, 0)})

    def complete(self, plans: pd.DataFrame, unit: Converter) -> pd.DataFrame:
        """Every signal: as planned, or worked out from what is planned, or else typical of the grade."""
        given, usual = plans.reindex(columns=self.signals).astype(float), self._usual(plans["grade"])
        signals = given.fillna(usual)

        def in_proportion(name: str, ratio: "pd.Series[float]") -> None:
            signals[name] = given[name].fillna(usual[name] * ratio.where(np.isfinite(ratio), 1))

        for total, main in GASES:
            if total in given and main in given:
                in_proportion(main, given[total] / usual[total])
                in_proportion(total, given[main] / usual[main])
        if "steel_t" in given:
            in_proportion("steel_t", metallic_charge_t(signals) / metallic_charge_t(usual))
        if "slag_kg" in given:
            more_kg = np.nan_to_num(_more_oxides_kg(signals, usual, unit)) @ self.slag_per_oxide
            signals["slag_kg"] = given["slag_kg"].fillna((usual["slag_kg"] + more_kg).clip(lower=usual["slag_kg"] / 4))
        return signals

    def _usual(self, grade: "pd.Series[str]") -> pd.DataFrame:
        medians = np.array([self.typical.get(name, self.typical[""]) for name in grade])
        return pd.DataFrame(medians.reshape(len(grade), len(self.signals)), grade.index, self.signals)


@dataclass(frozen=True)
class Planned:
    inputs: pd.DataFrame
    """The completed signals."""
    heats: Prepared
    stated: Mask
    """For each of the model's features, whether the plan itself sets it."""


def prepare_plans(
    predictor: Predictor, practice: Practice, plans: pd.DataFrame, clocks: Floats, unit: Converter
) -> Planned:
    fit, inputs = predictor.fit, practice.complete(plans, unit)
    cases = Cases(heat_features(inputs, unit).reindex(columns=fit.cleaner.features), plans["grade"], clocks)
    regime = fit.partition.route(cases.grade, fit.partition.assign(cases.features, cases.grade))
    given = plans.reindex(columns=practice.signals).notna()
    stated = _set_by(given, fit.cleaner.features)
    certain = _set_by(given & ~given.columns.isin(AFTER_BLOW), fit.cleaner.features)
    # A plan is taken at its word: an extreme amount is held at the edge of practice, not replaced as a typing error.
    within = fit.cleaner.within_practice(cases.features, regime)
    heats = predictor.prepare(replace(cases, features=within), regime)
    as_stated = cases.features.where(stated)
    beyond = (as_stated - within).abs().to_numpy() > 0.5 * fit.scaler.spread
    unfamiliar = beyond.any(axis=1) | fit.cleaner.clean(as_stated, regime).unfamiliar
    return Planned(
        inputs, replace(heats, cleaned=replace(heats.cleaned, blank=~certain, unfamiliar=unfamiliar)), stated
    )


def estimate_as_planned(predictor: Predictor, practice: Practice, history: History, rows: Positions) -> Estimates:
    """Finished heats as they would have been estimated beforehand, which validates the intervals of plans."""
    plans = history.inputs.iloc[rows].drop(columns=AFTER_BLOW, errors="ignore")
    clocks = history.clocks_ahead(np.maximum(rows - LEAD_HEATS, 0), LEAD_HEATS)
    recent = history.recent(np.maximum(rows - LEAD_HEATS + 1, 0))
    return predictor.estimate(prepare_plans(predictor, practice, plans, clocks, history.unit).heats, history, recent)


def _set_by(given: pd.DataFrame, features: list[str]) -> Mask:
    """Which features follow from the given signals."""
    known = {feature: given[signal] for signal in given.columns for feature in features_of(signal)}
    lime, limestone, silicon, slag = (
        given.get(name, False) for name in ("lime_kg", "limestone_kg", "hot_metal_si_pct", "slag_kg")
    )
    balance = dict.fromkeys(BALANCE_FEATURES, lime & silicon) | {
        f"{oxide}_pct": lime & silicon & slag for oxide in OXIDES
    }
    table = pd.DataFrame(balance | {"lime_share": lime & limestone} | known, given.index)
    return table.reindex(columns=features, fill_value=False).to_numpy(bool)


def _more_oxides_kg(signals: pd.DataFrame, usual: pd.DataFrame, unit: Converter) -> Floats:
    """Basic oxides and silica beyond the usual. Silica is 0 for a shop that does not record silicon."""
    masses, typical = oxide_masses_kg(signals, unit), oxide_masses_kg(usual, unit)
    more = {oxide: masses[oxide] - typical[oxide] for oxide in OXIDES}
    return np.column_stack([more["cao"] + more["mgo"], more["sio2"].fillna(0)])
