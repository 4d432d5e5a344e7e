"""Stores a batch of either kind of unit, and what the readers and the checks found wrong with the data."""

from dataclasses import asdict, dataclass
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, tuple_

from db.engine import lock_until_commit
from db.heat_details import refresh_details
from db.heat_storing import join_waiting
from db.stores import store_of
from db.tables import data_quality
from db.versions import Arrival, Changes
from plant import clock
from plant.config import Converter, Plant, Unit
from plant.records import Batch

SENSOR_CHECK = "sensor check"
TRAINING_CHECK = "training check"


@dataclass(frozen=True)
class Finding:
    """A row of the view `data_quality`."""

    source: str
    """A file, a table, or one of the two checks."""
    signal: str
    problem: str
    count: int
    detail: str
    since: datetime | None = None


def lock_observations(connection: Connection, unit: Unit) -> None:
    """Keeps other imports, pulls and undos of the unit waiting until the transaction ends."""
    lock_until_commit(connection, f"observations {unit.name}")


def store_batch(connection: Connection, unit: Unit, batch: Batch, now: datetime | Arrival) -> Changes:
    """Stores a batch and returns what changed. Storing the same batch twice changes nothing."""
    arrival = now if isinstance(now, Arrival) else Arrival(now)
    lock_observations(connection, unit)
    return store_of(unit).store(connection, unit, batch, arrival)


def refresh_heats(connection: Connection, plant: Plant, unit: Converter) -> None:
    """Brings the stored heats into line with the plant file, and joins the results that an older version could not."""
    lock_observations(connection, unit)
    refresh_details(connection, plant, unit)
    join_waiting(connection, unit, None, clock.now())


def record_quality(
    connection: Connection, unit: Unit, findings: list[Finding], now: datetime, import_number: int | None = None
) -> None:
    """Stores findings. Pulls overlap and checks repeat, so each replaces its own entry of the same day."""
    if not findings:
        return
    kinds = [(each.source, each.signal, each.problem) for each in findings]
    same = tuple_(data_quality.c.source, data_quality.c.signal, data_quality.c.problem).in_(kinds)
    today = data_quality.c.found_at >= pd.Timestamp(now).floor("D")
    connection.execute(data_quality.delete().filter_by(unit=unit.name).where(today, same))
    statement = data_quality.insert().values(unit=unit.name, found_at=now, import_number=import_number)
    connection.execute(statement, [asdict(each) for each in findings])
