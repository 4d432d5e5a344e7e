"""Planned heats: how the shop usually makes each grade, which completes what a plan leaves out."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask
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
from models.phosphorus.history import Cases, category_keys
from models.phosphorus.regimes.partition import MIN_GRADE_HEATS
from models.phosphorus.serving.predictor import Predictor, Prepared
from plant.config import Converter
from plant.identity import folded

AFTER_BLOW = ["end_temp_c", "steel_t", "slag_kg", "blow_time_s", "end_carbon_pct", "oxygen_activity_ppm", "reblow"]
"""A plan can only aim at these."""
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
        """Returns the practice of the latest of these heats."""
        signals = recorded_signals(inputs, unit)
        overall = inputs[signals].tail(5 * TYPICAL_OF_LAST).median().fillna(inputs[signals].median())
        typical = {
            str(grade): heats[signals].tail(TYPICAL_OF_LAST).median().fillna(overall).to_numpy(float)
            for grade, heats in inputs.groupby(inputs["grade"].map(folded))
            if len(heats) >= MIN_GRADE_HEATS
        }
        practice = cls(signals=signals, typical=typical | {"": overall.to_numpy(float)}, slag_per_oxide=np.zeros(2))
        if "slag_kg" not in signals:
            return practice
        usual = practice.usual(inputs["grade"])
        more_kg = np.column_stack([_more_oxides_kg(inputs, usual, unit), inputs["slag_kg"] - usual["slag_kg"]])
        more_kg = more_kg[np.isfinite(more_kg).all(axis=1)]
        if len(more_kg) < 20:
            return practice
        # Mistyped weights would flatten the slopes.
        more_kg = more_kg[(np.abs(more_kg) <= 2 * np.quantile(np.abs(more_kg), 0.95, axis=0)).all(axis=1)]
        slopes = np.linalg.lstsq(more_kg[:, :2], more_kg[:, 2])[0]
        return practice.model_copy(update={"slag_per_oxide": np.maximum(slopes, 0)})

    def complete(self, plans: pd.DataFrame, unit: Converter) -> pd.DataFrame:
        """Returns every signal: as planned, or worked out from what is planned, or else usual for the grade."""
        given, usual = plans.reindex(columns=self.signals).astype(float), self.usual(plans["grade"])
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

    def usual(self, grade: "pd.Series[str]") -> pd.DataFrame:
        """Returns the usual signals of each of these grades."""
        medians = np.array([self.typical.get(folded(name), self.typical[""]) for name in grade])
        return pd.DataFrame(medians.reshape(len(grade), len(self.signals)), grade.index, self.signals)


def prepare_plans(
    predictor: Predictor, practice: Practice, plans: pd.DataFrame, clocks: Floats, unit: Converter
) -> Prepared:
    """Returns the completed plans as the model takes them. What a plan does not fix before the blow counts as blank."""
    learned = predictor.learned
    features = heat_features(practice.complete(plans, unit), unit).reindex(columns=learned.cleaner.features)
    cases = Cases(features, category_keys(plans, unit), clocks)
    regime = learned.partition.route(cases.grade, learned.partition.assign(cases))
    given = plans.reindex(columns=practice.signals).notna()
    certain = features_set_by(given & ~given.columns.isin(AFTER_BLOW), learned.cleaner.features)
    # A plan is taken at its word: an extreme amount is held at the edge of practice, not replaced as a typing error.
    heats = predictor.prepare(replace(cases, features=learned.cleaner.within_practice(features, regime)), regime)
    unfamiliar = learned.cleaner.clean(
        features.where(features_set_by(given, learned.cleaner.features)), regime
    ).unfamiliar
    return replace(heats, cases=cases, cleaned=replace(heats.cleaned, blank=~certain, unfamiliar=unfamiliar))


def features_set_by(given: pd.DataFrame, features: list[str]) -> Mask:
    """Returns which features follow from the given signals."""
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
