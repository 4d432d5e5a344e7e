"""A converter's observations, as `db.stores.Store` asks for them."""

from dataclasses import replace
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, exists, text

from db.frames import read_frame
from db.heat_details import derive_details
from db.heat_predictions import HEATS
from db.heat_rows import completed, match_rows
from db.heat_storing import keep_waiting, store_heats
from db.heats import load_heats, with_numbers
from db.imports import Import, Settings, kept_rows
from db.latest import END_OF_TIME
from db.stores import START_OF_TIME, Snapshot
from db.tables import among, heats, lab_results, waiting_rows
from db.versions import PULLED, Arrival, Changes, blank, not_imported
from plant.catalogue import PPM_PER_PCT
from plant.config import Converter
from plant.identity import HEAT_KEY, P_ABOVE, heat_number, plain_number
from plant.records import Batch

PREDICTIONS = (HEATS,)


def store(connection: Connection, unit: Converter, batch: Batch, arrival: Arrival) -> Changes:
    """Adds the new heats and lab results, and returns what changed."""
    return store_heats(connection, unit, batch.rows, arrival)


def snapshot(connection: Connection, unit: Converter, since: datetime, until: datetime) -> Snapshot:
    """Returns all heats, whatever the period, since a correction can move a heat out of it."""
    stored = load_heats(connection, unit, START_OF_TIME, END_OF_TIME)
    values = stored.inputs.assign(p_ppm=stored.latest_p_ppm()).set_index("heat_id").join(stored.categories)
    return Snapshot(values.replace("", None), pd.DatetimeIndex(values["tapped_at"]), values.index)


def take_back(connection: Connection, unit: Converter, record: Import, others: list[Import]) -> datetime | None:
    """Stores the heats with the import's numbers afresh from the other imports. Returns the first tap among them."""
    numbers = {plain_number(each) for rows in kept_rows(connection, unit, record.number) for each in rows["heat_id"]}
    taps = with_numbers(connection, unit, numbers).heats["tapped_at"]
    for table in (heats, lab_results, waiting_rows):
        own = among(table.c.plain_number, numbers) if table is waiting_rows else among(table.c.heat_id, taps.index)
        connection.execute(table.delete().filter_by(unit=unit.name).where(table.c.import_number > PULLED, own))
    for other in others:
        for rows in kept_rows(connection, unit, other.number):
            again = rows[rows["heat_id"].map(plain_number).isin(numbers)]
            store_heats(connection, unit, again, Arrival(other.imported_at, other.number))
    _drop_remains(connection, unit, taps.index.tolist())
    return min(taps, default=None)


def _drop_remains(connection: Connection, unit: Converter, keys: list[str]) -> None:
    """Of these heats, those that are gone lose their details. A result that no source would bring again waits."""
    lab = lab_results.c
    has_heat = exists().where(heats.c.unit == lab.unit, heats.c.heat_id == lab.heat_id)
    delete = lab_results.delete().filter_by(unit=unit.name).where(among(lab.heat_id, keys), ~has_heat)
    orphans = read_frame(connection, delete.returning(lab_results)).sort_values("version")
    results = {"heat_id": orphans["heat_id"].map(heat_number), "p_pct": orphans["p_ppm"] / PPM_PER_PCT}
    rows = orphans[["lab_at"]].assign(**results, **{P_ABOVE: orphans["above"]})
    keep_waiting(connection, unit, rows[orphans["import_number"].isna()], None)
    derive_details(connection, unit, keys)


def with_present_keys(connection: Connection, unit: Converter, batch: Batch, arrival: Arrival) -> Batch:
    """Returns the batch with each row's `HEAT_KEY`."""
    stored = with_numbers(connection, unit, batch.rows["heat_id"])
    return replace(batch, rows=match_rows(connection, unit, completed(batch.rows, unit), stored, arrival))


def clear(connection: Connection, unit: Converter, batch: Batch, misread: set[str], former: Settings) -> None:
    """Erases these columns of the batch's heats, which have their present keys."""
    tapped = batch.rows.dropna(subset="tapped_at")
    keys, taps = tapped[HEAT_KEY].tolist(), tapped["tapped_at"].tolist()
    blank(connection, heats, unit, misread, among(heats.c.heat_id, keys))
    if {"p_pct", "lab_at"} & misread:
        analysed = among(lab_results.c.heat_id, batch.rows.dropna(subset=["p_pct", HEAT_KEY])[HEAT_KEY])
        connection.execute(lab_results.delete().where(not_imported(lab_results, unit), analysed))
    if "tapped_at" in misread:
        move = f"""update heats
                   set tapped_at = new.tap, known_at = case when known_at = tapped_at then new.tap else known_at end
                   from unnest(cast(:keys as text[]), cast(:taps as timestamptz[])) new(key, tap)
                   where unit = :unit and coalesce(import_number, {PULLED}) = {PULLED} and heat_id = new.key"""
        connection.execute(text(move), {"unit": unit.name, "keys": keys, "taps": taps})
        # These are no longer the unit's, as when the plant file now names its vessels.
        foreign = heats.delete().filter_by(unit=unit.name, import_number=PULLED).where(heats.c.tapped_at >= min(taps))
        gone = foreign.where(text("heat_id not in (select unnest(cast(:keys as text[])))")).returning(heats.c.heat_id)
        _drop_remains(connection, unit, list(set(connection.scalars(gone, {"keys": keys}))))
    derive_details(connection, unit, keys)
