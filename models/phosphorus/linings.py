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
    """Returns for each heat the position of the latest at which the age fell by half, from the ages up to its own.

    A fall counts at once, and is taken back as a typing error if the next age does not bear it out.
    """
    age = heats.inputs.reindex(columns=["age"])["age"].reset_index(drop=True)
    known = age.dropna()
    # The lower of two, so that the heat after one with a digit too many is no fall.
    half = known.rolling(2, min_periods=1).min().shift() / 2
    fall = pd.Series(known.index, known.index).where(known < half)
    borne_out = fall.shift().where(known < half.shift()).ffill()
    return np.asarray(fall.fillna(borne_out).fillna(0).reindex(age.index).ffill().fillna(0), np.intp)


def undated_relines(heats: Heats, unit: Converter) -> list[pd.Timestamp]:
    """Returns the first tap of each new lining that the plant file does not date."""
    aged = heats.inputs.reindex(columns=["age"])["age"].notna().to_numpy()
    starts = pd.Series(lining_starts(heats))[aged]
    lasting = starts[(starts > 0) & (starts == starts.shift(-1).fillna(starts))].unique()
    dated = [event.at for event in unit.events if event.kind == "reline"]
    taps = heats.inputs["tapped_at"].iloc[lasting]
    return [tap for tap in taps if all(abs(tap - at) > DATED_WITHIN for at in dated)]
