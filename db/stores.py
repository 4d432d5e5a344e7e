"""How each kind of unit keeps its observations: a module `db.KIND_store` a kind, behind the protocol `Store`."""

from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import Any, Protocol, cast

import pandas as pd
from sqlalchemy import Connection

from db.imports import Import, Settings
from db.predictions import Target
from db.versions import Arrival, Changes
from plant.config import Unit
from plant.records import Batch

START_OF_TIME = datetime.fromisoformat("0002-01-01T00:00Z")


@dataclass(frozen=True)
class Snapshot:
    """A unit's current values, by reading time or by heat."""

    values: pd.DataFrame
    times: pd.DatetimeIndex
    predicted_as: pd.Index[Any]
    """The heat or hour under which each row's predictions stand."""


class Store(Protocol):
    """Whatever writes needs the unit's lock."""

    PREDICTIONS: tuple[Target, ...]

    def store(self, connection: Connection, unit: Unit, batch: Batch, arrival: Arrival) -> Changes:
        """Adds what is new of a batch, and returns what changed."""

    def snapshot(self, connection: Connection, unit: Unit, since: datetime, until: datetime) -> Snapshot:
        """Returns the current values of at least this period."""

    def take_back(self, connection: Connection, unit: Unit, record: Import, others: list[Import]) -> datetime | None:
        """Leaves what the other imports alone would have stored, and returns the first time concerned."""

    def with_present_keys(self, connection: Connection, unit: Unit, batch: Batch, arrival: Arrival) -> Batch:
        """Returns the batch with the keys that its rows have now, which they must keep for their predictions."""

    def clear(self, connection: Connection, unit: Unit, batch: Batch, misread: set[str], former: Settings) -> None:
        """Erases these columns of what pulls stored, under the `former` settings, of the batch's rows."""


def store_of(unit: Unit) -> Store:
    """Returns the storage of the unit's kind."""
    return cast(Store, import_module(f"db.{unit.kind}_store"))
