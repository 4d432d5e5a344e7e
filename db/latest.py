"""How far a unit's data reaches. Light: `status` imports it."""

from datetime import datetime

from sqlalchemy import Connection, func, select

from db.tables import furnace_readings, heats
from plant.config import Unit

END_OF_TIME = datetime.fromisoformat("9999-01-01T00:00Z")
_STAMPS = {"furnace": furnace_readings.c.at, "converter": heats.c.tapped_at}


def latest_time(connection: Connection, unit: Unit, until: datetime = END_OF_TIME) -> datetime | None:
    """Returns the time of the unit's latest reading or tap up to `until`, if it has any."""
    stamp = _STAMPS[unit.kind]
    query = select(func.max(stamp)).filter_by(unit=unit.name).where(stamp <= until)
    latest: datetime | None = connection.scalar(query)
    return latest
