"""A heat's reasons and the heats like it, in the words that SQL, the reports and the answers share."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from models.common.contracts import Positions
from models.phosphorus.features import feature_signals
from models.phosphorus.labels import labels
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.reasons import Reason
from plant.catalogue import Signal
from plant.config import Converter, Plant
from plant.identity import heat_number
from templates.sentences import say
from templates.wording import plain, with_unit


class PastHeat(NamedTuple):
    number: str
    actual_ppm: float


def worded(reasons: Iterable[list[Reason]], unit: Converter) -> list[str]:
    """Returns the sentences of each heat."""
    signals, label = feature_signals(unit), labels(unit)
    return [say("converter.reasons", found=found, signals=signals, labels=label) for found in reasons]


def like_heats(planner: Planner, rows: Positions) -> list[PastHeat]:
    """Returns the heats at these places in the planner's history."""
    keys = planner.history.inputs["heat_id"].array
    return [PastHeat(heat_number(keys[row]), planner.actual_ppm[row]) for row in rows.tolist()]


def named(heats: list[PastHeat]) -> str:
    """Returns the heats as in "H1 (80 ppm), H2 (95 ppm)"."""
    return ", ".join(f"{heat.number} ({plain(heat.actual_ppm)} ppm)" for heat in heats)


def like_table(planner: Planner, rows: Positions, signals: list[Signal], plant: Plant) -> pd.DataFrame:
    """Returns those heats with their results and the chosen signals, for a person to read."""
    history, heats = planner.history, like_heats(planner, rows)
    return pd.DataFrame(
        {
            "Heat": [heat.number for heat in heats],
            "Tapped": [plant.local(tap) for tap in history.tapped_at[rows]],
            "Grade": list(history.inputs["grade"].array[rows]),
            "Lab P, ppm": [plain(heat.actual_ppm) for heat in heats],
            **{
                with_unit(each): [plain(value, 4) for value in history.inputs[each.name].to_numpy()[rows]]
                for each in signals
            },
        }
    )
