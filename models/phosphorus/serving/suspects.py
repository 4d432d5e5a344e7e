"""The recorded values that the cleaning takes for gross errors, so that the reports can name them."""

import pandas as pd

from models.common.contracts import Json, Mask
from models.phosphorus.features import features_of, heat_features, recorded_signals
from models.phosphorus.recipe import usable_features
from models.phosphorus.serving.cleaning import Cleaner
from models.phosphorus.serving.state import State
from plant.config import Converter

WEIGHTS = ["steel_t", "hot_metal_t"]


def suspect_values(inputs: pd.DataFrame, unit: Converter, state: Json | None = None) -> pd.DataFrame:
    """Returns, on the index of `inputs`, the values that a model of this `state` blanks, and NaN for all others.

    Without a model, the heats of each grade are judged among themselves by the same rule.
    """
    if state is None:
        features, (group, grades) = usable_features(heat_features(inputs, unit), unit), pd.factorize(inputs["grade"])
        if features.empty:
            return pd.DataFrame(index=inputs.index)
        cleaner = Cleaner.fit(features, group, len(grades))
    else:
        stored = State.load(state)
        (features, group), cleaner = stored.placed(inputs, unit), stored.learned.cleaner
    return as_recorded(cleaner.clean(features, group).gross, inputs, features.reindex(columns=cleaner.features), unit)


def as_recorded(gross: Mask, inputs: pd.DataFrame, features: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns the values behind the gross features: the recorded one where that explains it, or else the derived."""
    marks = pd.DataFrame(gross, inputs.index, features.columns)
    signals = recorded_signals(inputs, unit)
    raw = pd.DataFrame(
        {name: marks.filter([*features_of(name)]).any(axis=1) for name in signals}, inputs.index, dtype=bool
    )
    # A wrong weight of steel spoils every amount per tonne, though the amounts themselves are right.
    wrong_weight = raw.filter(WEIGHTS).any(axis=1)
    raw.loc[wrong_weight, ~raw.columns.isin(WEIGHTS)] = False
    derived = marks.drop(columns=[name for signal in signals for name in features_of(signal)], errors="ignore")
    derived.loc[raw.any(axis=1)] = False
    return pd.concat([inputs[signals].where(raw), features[derived.columns].where(derived)], axis=1).astype(float)
