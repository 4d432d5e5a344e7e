"""A converter's observations, as `db.stores.Store` asks for them."""

from dataclasses import replace
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import read_frame
from db.heat_details import derive_details
from db.heat_rows import completed, match_rows
from db.heat_storing import store_heats
from db.heat_waiting import keep_waiting
from db.heats import load_heats, with_numbers
from db.imports import Import, Settings, kept_rows
from db.latest import END_OF_TIME
from db.stores import START_OF_TIME, Snapshot
from db.undo import NOT_IMPORTED, blank, signal_scope
from db.versions import PULLED, Arrival, Changes
from plant.config import Converter
from plant.identity import heat_number, plain_number
from plant.records import Batch

PREDICTED_BY = "heat_id"
PREDICTED_FROM = "heat_id in (select heat_id from heats where unit = :unit and tapped_at >= :first)"


def store(connection: Connection, unit: Converter, batch: Batch, arrival: Arrival) -> Changes:
    """Adds the new heats and lab results, and returns what changed."""
    return store_heats(connection, unit, batch.rows, arrival)


def snapshot(connection: Connection, unit: Converter, since: datetime, until: datetime) -> Snapshot:
    """Returns all heats, whatever the period, since a correction can move a heat out of it."""
    heats = load_heats(connection, unit, START_OF_TIME, END_OF_TIME)
    values = heats.inputs.assign(p_ppm=heats.latest_p_ppm()).set_index("heat_id").join(heats.categories)
    return Snapshot(values.replace("", None), pd.DatetimeIndex(values["tapped_at"]), values.index)


def take_back(connection: Connection, unit: Converter, record: Import, others: list[Import]) -> datetime | None:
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


def with_present_keys(connection: Connection, unit: Converter, batch: Batch, arrival: Arrival) -> Batch:
    """Returns the batch with each row's `heat_key`."""
    stored = with_numbers(connection, unit, batch.rows["heat_id"])
    return replace(batch, rows=match_rows(connection, unit, completed(batch.rows, unit), stored, arrival))


def clear(connection: Connection, unit: Converter, batch: Batch, misread: set[str], former: Settings) -> None:
    """Erases these columns of the batch's heats, which have their present keys."""
    rows, scope = batch.rows, signal_scope(connection, unit, misread)
    heats = rows.dropna(subset="tapped_at")
    scope |= {"keys": heats["heat_key"].tolist(), "taps": heats["tapped_at"].tolist()}
    blank(connection, "heats", f"{NOT_IMPORTED} and heat_id = any(:keys)", scope)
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
