"""Which imports an edit of the plant file has outdated. Light: `status` imports it."""

from sqlalchemy import Connection

from db.imports import Import, SettingsChange, list_imports
from plant.config import Unit
from templates.sentences import say


def outdated_imports(connection: Connection, unit: Unit, *, only_misread: bool = False) -> list[str]:
    """Returns sentences that name the imports read before an edit, or only those whose stored values it bears on."""
    groups: dict[tuple[SettingsChange, bool], list[Import]] = {}
    for record in list_imports(connection, unit):
        if (change := record.outdated_by(unit)) and (record.is_misread(unit) or not only_misread):
            groups.setdefault((change, record.is_misread(unit)), []).append(record)
    return [
        say("data.outdated", unit=unit.name, records=records, change=change, misread=misread)
        for (change, misread), records in groups.items()
    ]
