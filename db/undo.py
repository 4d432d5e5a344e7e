"""Takes stored values back: those of an import, or those that a table gave under wrong settings."""

from dataclasses import replace
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import read_frame
from db.heat_details import derive_details
from db.heat_rows import completed, match_rows
from db.heat_storing import store_heats
from db.heat_waiting import keep_waiting
from db.heats import with_numbers
from db.imports import Import, Settings, SettingsChange, kept_rows, list_imports, mark_undone
from db.readings import store_readings
from db.tables.observations import data_quality
from db.versions import PULLED, Arrival, signal_names
from plant.config import Converter, Furnace, Unit
from plant.identity import heat_number, plain_number
from plant.records import Batch

CELLS = "unnest(readings) with ordinality cell(value, place)"
NOT_IMPORTED = f"unit = :unit and coalesce(import_number, {PULLED}) = {PULLED}"


def take_back(connection: Connection, unit: Unit, record: Import, now: datetime) -> None:
    """Leaves the observations as they would be had the import never run. Needs the unit's lock."""
    others = [other for other in list_imports(connection, unit) if other.number != record.number]
    since = record.first_at
    if isinstance(unit, Converter):
        since = _take_back_heats(connection, unit, record, others)
    elif isinstance(unit, Furnace):
        _take_back_readings(connection, unit, record, [other for other in others if other.number > record.number])
    connection.execute(data_quality.delete().filter_by(unit=unit.name, import_number=record.number))
    mark_undone(connection, unit, record, since, now)


def _take_back_readings(connection: Connection, unit: Furnace, record: Import, later: list[Import]) -> None:
    """A later import stored only what differed from this one, so its rows of the same period are stored afresh."""
    of_import = "delete from furnace_readings where unit = :unit and import_number = :number"
    span = {"unit": unit.name, "number": record.number, "first": record.first_at, "last": record.last_at}
    connection.execute(text(f"{of_import} and at between :first and :last"), span)
    overlaps = [
        (other, rows.loc[record.first_at : record.last_at])
        for other in later
        for rows in kept_rows(connection, unit, other.number)
    ]
    for other, rows in overlaps:
        times = {"unit": unit.name, "number": other.number, "times": rows.index.tolist()}
        connection.execute(text(f"{of_import} and at = any(:times)"), times)
    for other, rows in overlaps:
        store_readings(connection, unit, rows, Arrival(other.imported_at, other.number))


def _take_back_heats(connection: Connection, unit: Converter, record: Import, others: list[Import]) -> datetime | None:
    """Stores the heats with the import's numbers afresh from the other imports. Returns the first tap among them."""
    numbers = {
        plain_number(number) for rows in kept_rows(connection, unit, record.number) for number in rows["heat_id"]
    }
    taps = with_numbers(connection, unit, numbers).heats["tapped_at"]
    chosen = {"unit": unit.name, "keys": taps.index.tolist(), "numbers": list(numbers)}
    for table in ("heats", "lab_results", "waiting_rows"):
        which = "plain_number = any(:numbers)" if table == "waiting_rows" else "heat_id = any(:keys)"
        connection.execute(
            text(f"delete from {table} where unit = :unit and import_number > {PULLED} and {which}"), chosen
        )
    for other in others:
        for rows in kept_rows(connection, unit, other.number):
            again = rows[rows["heat_id"].map(plain_number).isin(numbers)]
            store_heats(connection, unit, again, Arrival(other.imported_at, other.number))
    _drop_remains(connection, unit, taps.index.tolist())
    return min(taps, default=None)


def _drop_remains(connection: Connection, unit: Converter, keys: list[str]) -> None:
    """Of these heats, those that are gone lose their details. A result that no source would bring again waits."""
    orphans = read_frame(
        connection,
        """delete from lab_results t where unit = :unit and heat_id = any(:keys)
           and not exists (select from heats h where (h.unit, h.heat_id) = (t.unit, t.heat_id))
           returning heat_id, version, p_ppm / 10000 as p_pct, above as p_above, lab_at, import_number""",
        unit=unit.name,
        keys=keys,
    ).sort_values("version")
    unsourced = orphans.loc[orphans["import_number"].isna(), ["heat_id", "p_pct", "p_above", "lab_at"]]
    keep_waiting(connection, unit, unsourced.assign(heat_id=unsourced["heat_id"].map(heat_number)), None)
    derive_details(connection, unit, keys)


def with_present_keys(connection: Connection, unit: Unit, batch: Batch, arrival: Arrival) -> Batch:
    """Returns the batch with the keys that its heats have now, which they must keep, since predictions hang on them."""
    if not isinstance(unit, Converter):
        return batch
    stored = with_numbers(connection, unit, batch.rows["heat_id"])
    return replace(batch, rows=match_rows(connection, unit, completed(batch.rows, unit), stored, arrival))


def clear_misread(connection: Connection, unit: Unit, batch: Batch, change: SettingsChange, former: Settings) -> None:
    """Erases what earlier pulls stored of the rows that a whole pull has read again, as far as the edit bears on it.

    The plant never changed these values, so the new ones must count as known from the start, and not as corrections.
    The batch has its `with_present_keys`. Needs the unit's lock.
    """
    given = batch.rows.columns[batch.rows.notna().any()]
    # A column that was set aside may yet be mended, so its stored values stay.
    set_aside = {remark.signal for remark in batch.remarks if remark.column_set_aside}
    misread = {*(given if change.keys else []), *change.signals} - set_aside
    names = signal_names(connection, unit)
    scope: dict[str, object] = {
        "unit": unit.name,
        "positions": [names.index(name) + 1 for name in misread if name in names],
    }
    if isinstance(unit, Converter):
        _clear_heats(connection, unit, batch.rows, misread, scope)
        return
    ends = [batch.rows.index[0], batch.rows.index[-1]]
    zone, former_zone = (each.get("source_timezone", each["timezone"]) for each in (unit.reading_settings(), former))
    ends += [end.tz_convert(zone).tz_localize(None).tz_localize(former_zone, True, "shift_forward") for end in ends]
    scope |= {"first": min(ends), "last": max(ends)}
    in_span = f"{NOT_IMPORTED} and at between :first and :last"
    others = f"select from {CELLS} where value <> 'NaN' and place <> all(:positions)"
    connection.execute(text(f"delete from furnace_readings where {in_span} and not exists ({others})"), scope)
    _blank(connection, "furnace_readings", in_span, scope)


def _clear_heats(
    connection: Connection, unit: Converter, rows: pd.DataFrame, misread: set[str], scope: dict[str, object]
) -> None:
    heats = rows.dropna(subset="tapped_at")
    scope |= {"keys": heats["heat_key"].tolist(), "taps": heats["tapped_at"].tolist()}
    _blank(connection, "heats", f"{NOT_IMPORTED} and heat_id = any(:keys)", scope)
    if {"p_pct", "lab_at"} & misread:
        analysed = {**scope, "keys": rows["heat_key"][rows["p_pct"].notna()].dropna().tolist()}
        connection.execute(text(f"delete from lab_results where {NOT_IMPORTED} and heat_id = any(:keys)"), analysed)
    if "tapped_at" in misread:
        move = f"""update heats
                   set tapped_at = new.tap, known_at = case when known_at = tapped_at then new.tap else known_at end
                   from unnest(cast(:keys as text[]), cast(:taps as timestamptz[])) new(key, tap)
                   where {NOT_IMPORTED} and heat_id = new.key"""
        connection.execute(text(move), scope)
        # These are no longer the unit's, as when the plant file now names its vessels.
        foreign = f"""delete from heats where unit = :unit and import_number = {PULLED} and tapped_at >= :first
                      and heat_id not in (select unnest(cast(:keys as text[]))) returning heat_id"""
        gone = connection.scalars(text(foreign), {**scope, "first": heats["tapped_at"].min()})
        _drop_remains(connection, unit, list(set(gone)))
    derive_details(connection, unit, heats["heat_key"].tolist())


def _blank(connection: Connection, table: str, condition: str, scope: dict[str, object]) -> None:
    blanked = f"array(select case when place = any(:positions) then 'NaN' else value end from {CELLS} order by place)"
    if scope["positions"]:
        connection.execute(text(f"update {table} set readings = {blanked} where {condition}"), scope)
