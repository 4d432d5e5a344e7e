"""Which signals the advice may move, which follow from those, and which are known only after the blow."""

import numpy as np
import pandas as pd

from models.advice.metallurgy import LIME
from models.common.contracts import Floats
from models.phosphorus.features import BALANCE_FEATURES
from models.phosphorus.serving.plans import AFTER_BLOW, GASES
from plant.config import Converter
from plant.errors import NotEnoughData

FEWEST_HEATS = 100
MISS = "miss"
GAS_PARTNER = dict(GASES) | {main: total for total, main in GASES}
"""A gas is recorded in total and for the main blow. When one of the two moves, the other keeps its proportion."""


def has_prices(unit: Converter) -> bool:
    """Returns whether any control has a price, so that costs are money."""
    return bool(unit.prices.keys() - {MISS})


def control_prices(unit: Converter) -> dict[str, float]:
    """Returns the price of each priced control. A shop without any is advised on lime, and counts cost in tonnes."""
    return {name: price for name, price in unit.prices.items() if name != MISS} or {LIME: 0.001}


def stated_miss_price(unit: Converter) -> float | None:
    """Returns the price of a miss, if the plant file has one and also a price to weigh it against."""
    return unit.prices.get(MISS) if has_prices(unit) else None


def settable(priced: list[str]) -> list[str]:
    """Returns the priced controls that are set on their own: not the slag, nor the main blow of a priced gas."""
    following = {"slag_kg", *(main for total, main in GASES if total in priced)}
    return [name for name in priced if name not in following]


def outcomes_of_blow(heats: pd.DataFrame) -> list[str]:
    """Returns the recorded signals that nobody knows before the blow, a slag analysis among them."""
    return [name for name in (*AFTER_BLOW, *BALANCE_FEATURES) if name in heats]


def require_enough(heats: pd.DataFrame, p_ppm: Floats, unit: Converter) -> None:
    """Raises `NotEnoughData` unless enough of the heats have both a P and a priced control on record."""
    recorded = heats.filter(list(control_prices(unit))).notna().any(axis=1)
    if not recorded.any():
        wanted = ", ".join(control_prices(unit))
        raise NotEnoughData(
            f"no heat has {wanted} on record, so there is nothing to advise on. "
            f"Give a recorded control a price under [converters.{unit.name}.prices]."
        )
    if (count := int(np.isfinite(p_ppm[recorded]).sum())) < FEWEST_HEATS:
        raise NotEnoughData(f"advice on the charge needs {FEWEST_HEATS} analysed heats, and there are {count}.")
