"""What furnace readings and heats share: signal positions, and telling new values from corrections."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement, Connection, Table, func, select, text

from db.tables import signals
from plant.config import Unit

# A spreadsheet keeps fifteen digits and a unit conversion rounds, so the same reading can differ in its last bits.
SAME_WITHIN = 1e-12
PULLED = 0
"""The `import_number` of what a pull brought."""
MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Arrival:
    """When and how a batch came."""

    now: datetime
    import_number: int | None = None
    pulled_from: datetime | None = None
    """The batch holds every row that the plant's table has from this time on."""


class Doubt(StrEnum):
    """Why a row that names a heat was not used. Each is a sentence in `templates/sentences/data.jinja`."""

    NO_HEAT = "no_heat"
    WHICH_YEAR = "which_year"
    WHICH_VESSEL = "which_vessel"
    BEFORE_BLOW = "before_blow"
    FUTURE_RESULT = "future_result"
    TWO_RESULTS = "two_results"


@dataclass(frozen=True)
class Correction:
    """A stored value that another replaced."""

    row: datetime | str
    """A reading's time, or a heat's key."""
    signal: str
    old: object
    new: object


@dataclass
class Changes:
    """What storing a batch did, counted in rows."""

    added: int = 0
    completed: int = 0
    """Stored rows that gained values where they had none."""
    corrected: int = 0
    unchanged: int = 0
    withdrawn: int = 0
    """Lab results that the plant's table no longer holds."""
    doubts: dict[Doubt, list[str]] = field(default_factory=dict)
    """The heat numbers of the rows that were not used."""
    examples: list[Correction] = field(default_factory=list)
    """The first few corrections."""
    earliest: datetime | None = None
    """The time of the earliest reading or tap that was added or changed."""
    kept_rows: list[pd.DataFrame] = field(default_factory=list)
    """The rows of an import that must be stored again if another import is undone."""

    @property
    def changed(self) -> int:
        """Returns how many stored rows were completed or corrected."""
        return self.completed + self.corrected

    def count(self, is_new: np.ndarray, gained: np.ndarray, corrected: np.ndarray) -> None:
        """Adds rows to the counts, given a flag of each kind for each row."""
        self.added += int(is_new.sum())
        self.corrected += int((~is_new & corrected).sum())
        self.completed += int((~is_new & ~corrected & gained).sum())
        self.unchanged += int((~is_new & ~corrected & ~gained).sum())

    def note(self, stored: pd.DataFrame, corrections: pd.DataFrame) -> None:
        """Keeps the first few corrections of two aligned frames as examples."""
        for row, column in np.argwhere(corrections.notna().to_numpy())[: MOST_EXAMPLES - len(self.examples)].tolist():
            old, new = stored.iloc[row, column], corrections.iloc[row, column]
            self.examples.append(Correction(corrections.index[row], corrections.columns[column], old, new))

    def doubt(self, doubt: Doubt, numbers: Iterable[str]) -> None:
        """Notes the heat numbers of rows that were not used."""
        for number in numbers:
            self.doubts.setdefault(doubt, []).append(number)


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


def not_imported(table: Table, unit: Unit) -> ColumnElement[bool]:
    """Returns the condition for the unit's rows that a pull brought, or version 0.1, which did not record that."""
    return (table.c.unit == unit.name) & (func.coalesce(table.c.import_number, PULLED) == PULLED)


def blank(connection: Connection, table: Table, unit: Unit, names: set[str], rows: ColumnElement[bool]) -> None:
    """Blanks these signals in those of the rows that no import brought."""
    if places := [place for place, name in enumerate(signal_names(connection, unit), 1) if name in names]:
        blanked = text(
            """array(select case when place = any(:places) then 'NaN' else value end
                     from unnest(readings) with ordinality cell(value, place) order by place)"""
        ).bindparams(places=places)
        connection.execute(table.update().where(not_imported(table, unit), rows).values(readings=blanked))
