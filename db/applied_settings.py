"""Which entry of the plant file each unit's derived tables follow, and what the stored data says about an entry."""

from sqlalchemy import Connection, Engine, select

from db.tables import applied_settings, signals, upsert
from plant.config import Plant


def applied(connection: Connection) -> dict[str, str]:
    """Returns the hash of the settings by unit."""
    return {row.unit: row.settings_hash for row in connection.execute(select(applied_settings))}


def record_applied(connection: Connection, unit: str, settings_hash: str) -> None:
    """Notes that the unit's derived tables follow these settings."""
    upsert(connection, applied_settings, unit=unit, settings_hash=settings_hash)


def with_stored_numbers(engine: Engine, plant: Plant) -> Plant:
    """Returns the plant in which an entry such as `lance = "Height"` stays a number, if it was stored as one.

    Version 0.1 had no categories, so such an entry was one of the plant's own signals. `category = true` ends that.
    """
    unclear = {
        (unit.name, name)
        for unit in plant.converters.values()
        for name in unit.signals.keys() & unit.categories
        if unit.signals[name].category is None and not (name == "vessel" and unit.vessels)
    }
    if not unclear:
        return plant
    document = plant.model_dump()
    with engine.connect() as connection:
        for unit, name in unclear & {(row.unit, row.name) for row in connection.execute(select(signals))}:
            document["converters"][unit]["signals"][name]["category"] = False
    return Plant.model_validate(document)
