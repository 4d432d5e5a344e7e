"""Stores a model's operating windows, with their sentences."""

import pandas as pd
from sqlalchemy import Connection

from db.model_store import save_table
from plant.config import Unit
from templates.sentences import say

STORED_FACTS = [
    *("regime", "signal", "low", "high", "effect", "effect_low", "effect_high"),
    *("support", "share_inside", "is_advice", "provisional"),
]


def save_windows(connection: Connection, unit: Unit, model_id: int, windows: pd.DataFrame) -> None:
    """Stores the facts that a kind's `advise` gave, in the rows of `models.advice.windows.facts.Window`."""
    save_table(connection, "windows", model_id, worded(windows, unit))


def worded(windows: pd.DataFrame, unit: Unit) -> pd.DataFrame:
    """Returns the rows of the table `windows`. This is the one place where a window is put into words."""
    rows = []
    for priority, window in enumerate(windows.to_dict("records"), 1):
        signal, condition = unit.measured[window["signal"]], say("windows.condition", window=window)
        words = {
            "label": signal.label,
            "signal_unit": signal.unit,
            "effect_unit": say("windows.effect_unit", outcome=window["outcome"]),
            "condition": condition[:1].upper() + condition[1:],
            "text": say("windows.text", window=window, signal=signal),
            "cost": say("windows.cost", signal=signal),
        }
        rows.append({name: window[name] for name in STORED_FACTS} | words | {"priority": priority})
    return pd.DataFrame(rows)
