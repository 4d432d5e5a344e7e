"""Which entry of the plant file each unit's derived tables follow."""

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from db.tables import applied_settings


def applied(connection: Connection) -> dict[str, str]:
    """Returns the hash of the settings by unit."""
    return {row.unit: row.settings_hash for row in connection.execute(select(applied_settings))}


def record_applied(connection: Connection, unit: str, settings_hash: str) -> None:
    """Notes that the unit's derived tables follow these settings."""
    row = insert(applied_settings).values(unit=unit, settings_hash=settings_hash)
    connection.execute(row.on_conflict_do_update(index_elements=["unit"], set_={"settings_hash": settings_hash}))
