"""How far a unit's data reaches. Light: `status` imports it."""

from datetime import datetime

from sqlalchemy import Connection, column, func, select, table

from db.tables import Time
from plant.config import Unit

END_OF_TIME = datetime.fromisoformat("9999-01-01T00:00Z")
_STAMPS = {"furnace": ("furnace_readings", "at"), "converter": ("heats", "tapped_at")}


def latest_time(connection: Connection, unit: Unit, until: datetime = END_OF_TIME) -> datetime | None:
    """Returns the time of the unit's latest reading or tap up to `until`, if it has any."""
    name, stamp = _STAMPS[unit.kind]
    query = select(func.max(column(stamp, Time))).select_from(table(name))
    latest: datetime | None = connection.scalar(query.where(column("unit") == unit.name, column(stamp) <= until))
    return latest
