"""Takes stored values back: those of an import, or those that a table gave under wrong settings."""

from datetime import datetime

from sqlalchemy import Connection, text

from db.imports import Import, Settings, SettingsChange, list_imports, mark_undone
from db.stores import store_of
from db.tables import data_quality
from db.versions import PULLED, signal_names
from plant.config import Unit
from plant.records import Batch

CELLS = "unnest(readings) with ordinality cell(value, place)"
NOT_IMPORTED = f"unit = :unit and coalesce(import_number, {PULLED}) = {PULLED}"


def take_back(connection: Connection, unit: Unit, record: Import, now: datetime) -> None:
    """Leaves the observations as they would be had the import never run. Needs the unit's lock."""
    others = [other for other in list_imports(connection, unit) if other.number != record.number]
    since = store_of(unit).take_back(connection, unit, record, others)
    connection.execute(data_quality.delete().filter_by(unit=unit.name, import_number=record.number))
    mark_undone(connection, unit, record, since, now)


def clear_misread(connection: Connection, unit: Unit, batch: Batch, change: SettingsChange, former: Settings) -> None:
    """Erases what earlier pulls stored of the rows that a whole pull has read again, as far as the edit bears on it.

    The plant never changed these values, so the new ones must count as known from the start, and not as corrections.
    The batch has its `with_present_keys`. Needs the unit's lock.
    """
    given = batch.rows.columns[batch.rows.notna().any()]
    # A column that was set aside may yet be mended, so its stored values stay.
    set_aside = {remark.signal for remark in batch.remarks if remark.column_set_aside}
    misread = {*(given if change.keys else []), *change.signals} - set_aside
    store_of(unit).clear(connection, unit, batch, misread, former)


def signal_scope(connection: Connection, unit: Unit, signals: set[str]) -> dict[str, object]:
    """Returns the SQL parameters `unit`, and `positions` of these signals in its arrays."""
    names = signal_names(connection, unit)
    return {"unit": unit.name, "positions": [names.index(name) + 1 for name in signals if name in names]}


def blank(connection: Connection, table: str, condition: str, scope: dict[str, object]) -> None:
    """Blanks the signals of a `signal_scope` in the rows that meet an SQL condition."""
    blanked = f"array(select case when place = any(:positions) then 'NaN' else value end from {CELLS} order by place)"
    if scope["positions"]:
        connection.execute(text(f"update {table} set readings = {blanked} where {condition}"), scope)
