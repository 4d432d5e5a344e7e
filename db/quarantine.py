"""Stretches of data that failed the checks before training. They stay stored, and hidden from the models."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from db.tables.observations import quarantines as table
from plant.config import Unit


@dataclass(frozen=True)
class Quarantine:
    """Covers only the values that were seen, so that a corrected one is used again."""

    signal: str
    first_at: datetime
    last_at: datetime
    low: float
    high: float

    def covers(self, times: "pd.Series[pd.Timestamp]", values: "pd.Series[float]") -> "pd.Series[bool]":
        return times.between(self.first_at, self.last_at) & values.between(self.low, self.high)


def quarantines(connection: Connection, unit: Unit, found_by: datetime) -> list[Quarantine]:
    """Returns the stretches that were found by that time."""
    query = select(*(table.c[field.name] for field in fields(Quarantine))).filter_by(unit=unit.name)
    return [Quarantine(**row) for row in connection.execute(query.where(table.c.found_at <= found_by)).mappings()]


def add_quarantine(connection: Connection, unit: Unit, quarantine: Quarantine, now: datetime) -> None:
    """Stores a stretch, or extends the one that starts at the same time."""
    statement = insert(table).values(unit=unit.name, found_at=now, **asdict(quarantine))
    connection.execute(statement.on_conflict_do_update("quarantines_pkey", set_=asdict(quarantine)))


def lift_quarantines(connection: Connection, unit: Unit, first_at: datetime, last_at: datetime) -> None:
    """Forgets the stretches within a period whose values were taken back. The next check judges what is there now."""
    within = table.c.first_at >= first_at - timedelta(hours=1), table.c.last_at <= last_at + timedelta(hours=1)
    connection.execute(table.delete().filter_by(unit=unit.name, accepted_at=None).where(*within))
