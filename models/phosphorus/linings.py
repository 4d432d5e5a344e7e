"""Relines, found from the lining's age: the one rule for the lab correction and the reports."""

from datetime import timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Positions
from plant.config import Converter
from plant.records import Heats

DATED_WITHIN = timedelta(days=14)
"""A fall in age this near a reline in the plant file is that reline."""


def lining_starts(heats: Heats) -> Positions:
    """Returns for each heat the position of the first on its vessel's present lining, from the ages up to its own."""
    linings = _linings(heats)
    starts = np.zeros(len(linings), np.intp)
    for _, age in linings.groupby("vessel")["age"]:
        starts[age.index] = _latest_fall(age)
    return starts


def undated_relines(heats: Heats, unit: Converter) -> list[tuple[pd.Timestamp, str]]:
    """Returns the first tap and the vessel of each new lining that the plant file does not date."""
    aged = _linings(heats).assign(start=lining_starts(heats)).dropna(subset="age")
    lasting = aged[
        (aged["start"] > 0) & (aged["start"] == aged.groupby("vessel")["start"].shift(-1).fillna(aged["start"]))
    ]
    dated = [event.at for event in unit.events if event.kind == "reline"]
    found = [
        (heats.inputs["tapped_at"].iloc[start], vessel)
        for start, vessel in sorted(dict(zip(lasting["start"], lasting["vessel"], strict=True)).items())
    ]
    return [(tap, vessel) for tap, vessel in found if all(abs(tap - at) > DATED_WITHIN for at in dated)]


def _linings(heats: Heats) -> pd.DataFrame:
    """The age and vessel of each heat, by position. Once vessels are named, a heat without one has no known lining."""
    vessel = (
        heats.categories.reindex(index=heats.inputs["heat_id"], columns=["vessel"])["vessel"]
        .astype(object)
        .fillna("")
        .to_numpy()
    )
    age = heats.inputs.reindex(columns=["age"])["age"].to_numpy(float)
    return pd.DataFrame(
        {"vessel": vessel, "age": np.where((vessel == "") & (vessel != "").cumsum().astype(bool), np.nan, age)}
    )


def _latest_fall(age: pd.Series[float]) -> Positions:
    """A fall by half counts at once, and is taken back as a typing error if the next age does not bear it out."""
    known = age.dropna()
    # The lower of two, so that the heat after one with a digit too many is no fall.
    half = known.rolling(2, min_periods=1).min().shift() / 2
    fall = pd.Series(known.index, known.index).where(known < half)
    borne_out = fall.shift().where(known < half.shift()).ffill()
    return np.asarray(fall.fillna(borne_out).fillna(0).reindex(age.index).ffill().fillna(0), np.intp)
