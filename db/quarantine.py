"""Stretches of data that failed the checks before training. They stay stored, and hidden from the models."""

from dataclasses import asdict, dataclass
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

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
    query = text("select signal, first_at, last_at, low, high from quarantines where unit = :unit and found_at <= :by")
    return [Quarantine(*row) for row in connection.execute(query, {"unit": unit.name, "by": found_by})]


def add_quarantine(connection: Connection, unit: Unit, quarantine: Quarantine, now: datetime) -> None:
    connection.execute(
        text(
            """insert into quarantines values (:unit, :signal, :first_at, :last_at, :low, :high, :now)
               on conflict (unit, signal, first_at) do update
               set last_at = excluded.last_at, low = excluded.low, high = excluded.high"""
        ),
        {"unit": unit.name, "now": now, **asdict(quarantine)},
    )
