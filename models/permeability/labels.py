"""Plant words for the contributions to a furnace prediction."""

from plant.config import Furnace

LAST_VALUE = "last_value"


def labels(unit: Furnace) -> dict[str, str]:
    """Returns the label of each signal and of each other contribution."""
    return {name: signal.label for name, signal in unit.measured.items()} | {
        "base": "Average index in training",
        LAST_VALUE: "Latest level of the index",
        "permeability": "Recent course of the index",
    }
