"""What furnace readings and heats share: signal positions, and telling new values from corrections."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select

from db.tables.observations import signals
from plant.config import Unit

# A spreadsheet keeps fifteen digits and a unit conversion rounds, so the same reading can differ in its last bits.
SAME_WITHIN = 1e-12


@dataclass
class Changes:
    """What storing a batch did, counted in rows."""

    added: int = 0
    completed: int = 0
    """Stored rows that gained values where they had none."""
    corrected: int = 0
    unchanged: int = 0
    waiting: int = 0
    """Rows of heats that are not stored and come without a tap time."""
    examples: tuple[str, ...] = ()
    """The first few corrections."""
    earliest: datetime | None = None
    """The time of the earliest reading that was added or changed."""

    def count(self, is_new: np.ndarray, gained: np.ndarray, corrected: np.ndarray) -> None:
        self.added += int(is_new.sum())
        self.corrected += int((~is_new & corrected).sum())
        self.completed += int((~is_new & ~corrected & gained).sum())
        self.unchanged += int((~is_new & ~corrected & ~gained).sum())

    def describe(self, stored: pd.DataFrame, corrections: pd.DataFrame) -> None:
        for row, column in np.argwhere(corrections.notna().to_numpy())[: max(0, 5 - len(self.examples))].tolist():
            change = f"{stored.to_numpy()[row, column]:g} → {corrections.to_numpy()[row, column]:g}"
            self.examples += (f"{corrections.index[row]} {corrections.columns[column]}: {change}",)


def signal_names(connection: Connection, unit: Unit, adding: Iterable[str] = ()) -> list[str]:
    """Returns the unit's signals in array order. Adding some needs the unit's lock."""
    names = list(connection.scalars(select(signals.c.name).filter_by(unit=unit.name).order_by(signals.c.position)))
    for name in adding:
        if name not in names:
            names.append(name)
            connection.execute(signals.insert().values(unit=unit.name, name=name, position=len(names)))
    return names


def split_changes(incoming: pd.DataFrame, stored: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the values that fill a blank in `stored`, and those that replace one. A blank erases nothing."""
    differs = ~np.isclose(incoming.to_numpy(float), stored.to_numpy(float), rtol=SAME_WITHIN, atol=0)
    return incoming.where(stored.isna()), incoming.where(stored.notna() & differs)


def modelled(frame: pd.DataFrame, unit: Unit) -> list[str]:
    """Returns the stored signals that the plant file still lists, in an order that does not depend on any file's."""
    return [name for name in unit.measured if name in frame.columns]
