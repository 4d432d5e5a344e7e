"""The readings that the models treat as blank, judged from earlier hours only."""

import pandas as pd

from models.common.quality import frozen_rows
from models.permeability.hours import INDEX, OFF_BLAST, USUAL_H, while_running
from plant.config import Furnace

ANALYSERS = ("top_gas_co_pct", "top_gas_co2_pct")
"""They read about zero while they are purged, or draw air."""
POSITIVE_SPREADS = 3
"""A signal whose median is this many times the distance to its upper quartile, or 2 sigmas, is never negative."""
COLLAPSE_SHARE = 1 / 3
SPIKE_FACTOR = 5


def implausible(hours: pd.DataFrame, unit: Furnace) -> pd.DataFrame:
    """Returns for each running hour and signal whether it cannot be true, though the signal may have no known range.

    That is a value outside the possible range; a negative one of a plant's own positive signal; a collapse of an
    analyser, or of a signal that lately read negative; and the first two hours of a spike.
    """
    signals = while_running(hours)
    known = {name: unit.measured[name] for name in signals.columns if name in unit.measured}
    low, high = (pd.Series({name: each.possible[end] for name, each in known.items()}, dtype=float) for end in (0, 1))
    wrong = signals.lt(low.reindex(signals.columns)) | signals.gt(high.reindex(signals.columns))
    # What operators set, and what an upset moves, can really fall or leap.
    judged = signals.drop(
        columns=[INDEX, *OFF_BLAST, *(name for name in known if known[name].control)], errors="ignore"
    )
    past = judged.mask(wrong).rolling(USUAL_H, min_periods=24)
    median = past.median()
    positive = median > POSITIVE_SPREADS * (past.quantile(0.75) - median)
    negative = positive & (judged < 0) & ~(low.reindex(judged.columns) > -float("inf")).to_numpy()
    doubted = (negative.rolling(USUAL_H, min_periods=1).max() > 0) | judged.columns.isin(ANALYSERS)
    collapse = positive & doubted & (judged < COLLAPSE_SHARE * median)
    spike = positive & (judged > SPIKE_FACTOR * median) & ~(judged.shift(2) > SPIKE_FACTOR * median)
    return wrong | (negative | collapse | spike).reindex(columns=signals.columns, fill_value=False)


def faulty(hours: pd.DataFrame, unit: Furnace) -> pd.DataFrame:
    """Returns for each running hour and signal whether it is implausible or frozen."""
    frozen = pd.DataFrame({name: frozen_rows(values) > 0 for name, values in while_running(hours).items()})
    return frozen | implausible(hours, unit)
