"""Stretches of data that failed the checks before training. They stay stored, and hidden from the models."""

from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from db.latest import END_OF_TIME
from db.tables import quarantines as table
from plant.config import Unit
from plant.entries import Event

EVENT_WITHIN = timedelta(days=3)
"""How loosely an event may be dated, and how long a stretch may pause and still be the same one."""


@dataclass(frozen=True)
class Quarantine:
    """Covers only the values that were seen, so that a corrected one is used again."""

    signal: str
    first_at: datetime
    last_at: datetime
    low: float
    high: float
    accepted_at: datetime | None = None

    @property
    def listed_name(self) -> str:
        """Returns the signal's name in the plant file. The checks see P in ppm."""
        return "p_pct" if self.signal == "p_ppm" else self.signal

    def covers(self, times: pd.Series[pd.Timestamp], values: pd.Series[float]) -> pd.Series[bool]:
        """Returns which of the values, at these times, belong to the stretch."""
        return times.between(self.first_at, self.last_at) & values.between(self.low, self.high)

    def is_real(self, unit: Unit) -> bool:
        """Returns whether the plant has said, by a command or a dated event, that the signal really changed."""
        return self.accepted_at is not None or any(map(self._is_explained_by, unit.events))

    def _is_explained_by(self, event: Event) -> bool:
        latest = self.last_at if event.kind == "level change" else self.first_at
        is_near = self.first_at - EVENT_WITHIN <= event.at <= latest + EVENT_WITHIN
        return is_near and event.kind != "reline" and self.listed_name in (event.signals or [self.listed_name])

    def goes_on_in(self, later: Quarantine) -> bool:
        """Returns whether the other stretch follows this one closely, at about its level."""
        follows = later.signal == self.signal and self.first_at <= later.first_at <= self.last_at + EVENT_WITHIN
        middle, later_middle = self.low + self.high, later.low + later.high
        return follows and abs(middle - later_middle) < max(abs(middle), abs(later_middle)) / 2


def _found(connection: Connection, unit: Unit, found_by: datetime = END_OF_TIME) -> list[Quarantine]:
    query = select(*(table.c[field.name] for field in fields(Quarantine))).filter_by(unit=unit.name)
    rows = connection.execute(query.where(table.c.found_at <= found_by).order_by(table.c.first_at))
    return [Quarantine(**row) for row in rows.mappings()]


def quarantines(connection: Connection, unit: Unit, found_by: datetime) -> list[Quarantine]:
    """Returns the stretches that were found by that time and are still hidden, oldest first."""
    return [stretch for stretch in _found(connection, unit, found_by) if not stretch.is_real(unit)]


def real_changes(connection: Connection, unit: Unit) -> dict[str, datetime]:
    """Returns, by signal, when its latest accepted change began."""
    return {stretch.signal: stretch.first_at for stretch in _found(connection, unit) if stretch.is_real(unit)}


def save_quarantine(connection: Connection, unit: Unit, stretch: Quarantine, now: datetime) -> Quarantine:
    """Stores a stretch, as part of a hidden one if it goes on from that, and returns the whole."""
    if earlier := next((each for each in quarantines(connection, unit, END_OF_TIME) if each.goes_on_in(stretch)), None):
        low, high = min(earlier.low, stretch.low), max(earlier.high, stretch.high)
        last_at = max(earlier.last_at, stretch.last_at)
        stretch = replace(stretch, first_at=earlier.first_at, last_at=last_at, low=low, high=high)
    statement = insert(table).values(unit=unit.name, found_at=now, **asdict(stretch))
    connection.execute(statement.on_conflict_do_update("quarantines_pkey", set_=asdict(stretch)))
    return stretch


def lift_quarantines(connection: Connection, unit: Unit, first_at: datetime, last_at: datetime) -> None:
    """Forgets the stretches within a period whose values were taken back. The next check judges what is there now."""
    within = table.c.first_at >= first_at - timedelta(hours=1), table.c.last_at <= last_at + timedelta(hours=1)
    connection.execute(table.delete().filter_by(unit=unit.name, accepted_at=None).where(*within))
