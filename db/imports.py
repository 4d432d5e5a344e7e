"""The record of a unit's imports and pulls: what came in, and with which settings it was read."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from io import BytesIO
from typing import Any

from sqlalchemy import Connection, func, select
lazy import pandas as pd

from db.tables import import_rows, imports, pulls, upsert
from plant.config import Unit

type Settings = dict[str, Any]
"""`Unit.reading_settings`. Those of an import also hold its command's options, under "options"."""

NOT_OF_FILES = frozenset({"table", "lab_table", "further_tables"})


@dataclass(frozen=True)
class SettingsChange:
    """How a unit's source is now read otherwise than it was."""

    keys: tuple[str, ...]
    """Those that bear on every value, such as `timezone`, or the column of the times."""
    signals: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.keys or self.signals)


def settings_change(unit: Unit, former: Settings, ignored: frozenset[str] = frozenset()) -> SettingsChange:
    """Returns what differs between the settings with which something was read and the unit's present ones."""

    def differing(old: Settings, new: Settings) -> set[str]:
        return {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}

    present = unit.reading_settings()
    entries = differing(former["signals"], present["signals"])
    of_rows = entries & {"time", "tapped_at", "heat_id"}
    keys = differing(former, present) - {"signals"} - ignored
    return SettingsChange(tuple(sorted(keys | of_rows)), tuple(sorted(entries - of_rows)))


@dataclass(frozen=True)
class Import:
    """One run of `tuyere import`."""

    number: int
    imported_at: datetime
    files: list[str]
    digests: list[str]
    """Of each file's content."""
    settings: Settings
    signals: list[str]
    added: int
    changed: int
    first_at: datetime | None
    last_at: datetime | None
    undone_at: datetime | None = None

    def outdated_by(self, unit: Unit) -> SettingsChange:
        """Returns the edits of the plant file since its files were read."""
        return settings_change(unit, self.settings, NOT_OF_FILES | {"options"})

    def is_misread(self, unit: Unit) -> bool:
        """Returns whether such an edit bears on values that it stored, and does not only add a signal."""
        change = self.outdated_by(unit)
        return bool(change.keys or set(change.signals) & set(self.signals))


def list_imports(connection: Connection, unit: Unit, *, undone: bool = False) -> list[Import]:
    """Returns the imports that stand, oldest first, and with `undone` the others among them."""
    query = select(*(column for column in imports.c if column.name != "unit")).filter_by(unit=unit.name)
    found = [Import(**row) for row in connection.execute(query.order_by(imports.c.number)).mappings()]
    return [each for each in found if undone or each.undone_at is None]


def next_number(connection: Connection, unit: Unit) -> int:
    """Returns the number of the unit's next import. Needs the unit's lock."""
    return (connection.scalar(select(func.max(imports.c.number)).filter_by(unit=unit.name)) or 0) + 1


def record_import(connection: Connection, unit: Unit, record: Import, kept_rows: list[pd.DataFrame]) -> None:
    """Stores an import's record, with the rows that an undo of another import must store again."""
    connection.execute(imports.insert().values(unit=unit.name, **asdict(record)))
    for rows in kept_rows:
        connection.execute(import_rows.insert().values(unit=unit.name, number=record.number, content=rows.to_parquet()))


def kept_rows(connection: Connection, unit: Unit, number: int) -> Iterator[pd.DataFrame]:
    """Yields the rows that were kept with an import."""
    for content in connection.scalars(select(import_rows.c.content).filter_by(unit=unit.name, number=number)):
        yield pd.read_parquet(BytesIO(content))


def mark_undone(connection: Connection, unit: Unit, record: Import, since: datetime | None, now: datetime) -> None:
    """Records an undo. The next pull goes back to `since`, since a pull does not store what an import had brought."""
    connection.execute(imports.update().filter_by(unit=unit.name, number=record.number).values(undone_at=now))
    connection.execute(import_rows.delete().filter_by(unit=unit.name, number=record.number))
    again = func.least(pulls.c.read_again_from, since)
    connection.execute(pulls.update().filter_by(unit=unit.name).values(read_again_from=again))


@dataclass(frozen=True)
class LastPull:
    """How a unit's tables were last read."""

    settings: Settings
    read_again_from: datetime | None


def last_pull(connection: Connection, unit: Unit) -> LastPull | None:
    """Returns the record of the unit's last pull, if there is one."""
    query = select(pulls.c.settings, pulls.c.read_again_from).filter_by(unit=unit.name)
    return next((LastPull(**row) for row in connection.execute(query).mappings()), None)


def record_pull(connection: Connection, unit: Unit) -> None:
    """Records that the unit's tables are stored as its present settings read them."""
    upsert(connection, pulls, unit=unit.name, settings=unit.reading_settings(), read_again_from=None)
