"""Stores a converter's batch: finds each row's heat, and adds a version where something is new."""

import json
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from itertools import groupby

import pandas as pd
from sqlalchemy import Connection, text

from db import tables
from db.frames import append_frame
from db.heat_details import as_json, store_details
from db.heat_rows import completed, input_names, match_rows
from db.heats import Latest, latest_versions, tapped_between, with_numbers
from db.lab_results import choose_results, store_results, withdraw_results
from db.latest import END_OF_TIME
from db.tables import among, waiting_rows
from db.versions import PULLED, Arrival, Changes, Doubt, signal_names, split_changes
from plant.config import Converter
from plant.identity import DOUBT, FILE_ORDINAL, HEAT_KEY, heat_number, plain_number

SPELLINGS_FROM = 5000
"""So many of the latest heats show how the plant spells its categories."""


def store_heats(connection: Connection, unit: Converter, rows: pd.DataFrame, arrival: Arrival) -> Changes:
    """Adds what is new of a converter's `Batch.rows`, and returns what changed. Needs the unit's lock."""
    changes = Changes()
    rows = completed(rows, unit)
    future = rows["lab_at"] > arrival.now
    changes.doubt(Doubt.FUTURE_RESULT, rows["heat_id"][future & rows["p_pct"].notna()])
    rows.loc[future, ["p_pct", "lab_at"]] = None
    rows = rows[~future | rows["tapped_at"].notna()]
    if rows.empty:
        return changes
    stored = with_numbers(connection, unit, rows["heat_id"].tolist())
    rows = match_rows(connection, unit, rows, stored, arrival)
    doubts = rows.pop(DOUBT)
    for doubt in doubts.dropna().unique():
        changes.doubt(Doubt(doubt), rows["heat_id"][doubts == doubt])
    if arrival.import_number:
        changes.kept_rows.append(rows)
    # A pull brings a result again when its heat is there.
    if Doubt.NO_HEAT in changes.doubts and arrival.import_number != PULLED:
        keep_waiting(connection, unit, rows[doubts == Doubt.NO_HEAT], arrival.import_number)
    if doubts.isna().any():
        _store_matched(connection, unit, rows[doubts.isna()], stored, arrival, changes)
    return changes


def _store_matched(
    connection: Connection, unit: Converter, rows: pd.DataFrame, stored: Latest, arrival: Arrival, changes: Changes
) -> None:
    merged = rows.sort_values(FILE_ORDINAL, kind="stable").groupby(HEAT_KEY).last().rename_axis("heat_id")
    numbers, tapped = merged["heat_id"].tolist(), merged["tapped_at"].notna()
    heats = _store_versions(connection, unit, merged, stored, arrival, changes)
    if tapped.any() and join_waiting(connection, unit, numbers, arrival.now):
        # The rows that waited came earlier, so this batch corrects them.
        _store_versions(connection, unit, merged, with_numbers(connection, unit, numbers), arrival, Changes())
    results = choose_results(rows, changes).join(heats["tapped_at"])
    first, corrected = store_results(connection, unit, results, arrival, changes)
    if arrival.pulled_from is not None:
        covered = _covered(connection, unit, heats["tapped_at"][tapped], arrival.pulled_from)
        unclear = [each for doubt, each in changes.doubts.items() if doubt not in (Doubt.NO_HEAT, Doubt.BEFORE_BLOW)]
        spared, analysed = {plain_number(number) for each in unclear for number in each}, set(results.index)
        has_result = [key in analysed or plain_number(heat_number(key)) in spared for key in covered]
        withdrawn = withdraw_results(connection, unit, pd.Series(has_result, covered, dtype=bool), arrival)
        changes.withdrawn, corrected = len(withdrawn), corrected.append(withdrawn)
    gained = heats["filled"].to_numpy() | (first.get_indexer(heats.index) >= 0)
    replaced = heats["corrected"].to_numpy() | heats.index.isin(corrected)
    changes.count(heats["new"].to_numpy(), gained, replaced)
    changes.earliest = heats["tapped_at"][gained | replaced].min() if (gained | replaced).any() else None


def keep_waiting(connection: Connection, unit: Converter, rows: pd.DataFrame, import_number: int | None) -> None:
    """Keeps lab results and additions until their heats arrive."""
    filled = ({name: cell for name, cell in row.items() if pd.notna(cell)} for row in rows.to_dict("records"))
    cells = [json.dumps(row, default=str) for row in filled]
    frame = pd.DataFrame({"plain_number": rows["heat_id"].map(plain_number).tolist(), "cells": cells})
    append_frame(connection, waiting_rows.name, frame, unit=unit.name, import_number=import_number)


def join_waiting(connection: Connection, unit: Converter, numbers: Iterable[str] | None, now: datetime) -> bool:
    """Gives the heats with these numbers, or all heats, the rows that waited for them. Returns whether any waited."""
    take = waiting_rows.delete().filter_by(unit=unit.name).returning(waiting_rows)
    if numbers is not None:
        take = take.where(among(waiting_rows.c.plain_number, set(map(plain_number, numbers))))
    taken = sorted(connection.execute(take), key=lambda row: row.id)
    for import_number, waiting in groupby(taken, lambda row: row.import_number):
        rows = pd.DataFrame([row.cells for row in waiting])
        if not import_number:  # they came one after another, so each corrects those before it
            rows[FILE_ORDINAL] = range(len(rows))
        store_heats(connection, unit, rows, Arrival(now, import_number))
    return bool(taken)


def _covered(connection: Connection, unit: Converter, taps: pd.Series[pd.Timestamp], since: datetime) -> pd.Index:
    """The keys of the heats whose results a pull would have brought, in tap order."""
    taps = taps[taps >= since]
    if not unit.lab_table and len(taps):
        # Where a heat and its result share a row, deleting the row withdraws the result.
        recent = tables.heats.c.heat_id.in_(tapped_between(unit, taps.min(), END_OF_TIME))
        stored = latest_versions(connection, unit, recent).heats["tapped_at"]
        taps = taps.combine_first(stored[stored >= taps.min()])
    return taps.sort_values().index


def _store_versions(
    connection: Connection, unit: Converter, incoming: pd.DataFrame, stored: Latest, arrival: Arrival, changes: Changes
) -> pd.DataFrame:
    """Returns by key each heat's `tapped_at`, and whether it was `new`, `filled` or `corrected`."""
    given, categories = input_names(incoming, unit), list(unit.categories)
    names = signal_names(connection, unit, given)
    version = stored.heats["version"].reindex(incoming.index, fill_value=0).astype(int)
    values = stored.signals.reindex(index=incoming.index, columns=names)
    fills, corrections = split_changes(incoming[given].reindex(columns=names), values)

    labels = incoming[["tapped_at", "grade", *categories]].copy()
    for name in categories:
        labels[name] = _one_spelling(connection, unit, name, labels[name])
    old = stored.heats[["tapped_at", "grade"]].join(stored.categories).replace("", None)
    old = old.reindex(index=labels.index, columns=labels.columns).astype(labels.dtypes)
    differs = labels.notna() & old.notna() & (labels != old)
    # An older version stored each grade as it was written.
    spelt, old_spelt = (each["grade"].map(cache(unit.grade_name), na_action="ignore") for each in (labels, old))
    differs["grade"] &= spelt.astype(object) != old_spelt.astype(object)
    changes.note(old, labels.where(differs))
    changes.note(values, corrections)
    filled = fills.notna().any(axis=1) | (labels.notna() & old.isna()).any(axis=1)
    corrected = corrections.notna().any(axis=1) | differs.any(axis=1)

    # A version that only fills blanks is known at tap, so it must not carry a corrected time, grade or category.
    first = old.fillna(labels).fillna({"grade": ""})
    final = first.mask(differs, labels)
    for chosen, texts, numbers, step, known_at in (
        (filled, first, fills, 1, first["tapped_at"]),
        (corrected, final, corrections, 1 + filled, arrival.now),
    ):
        if chosen.any():
            rows = texts[["tapped_at", "grade"]].assign(version=version + step, known_at=known_at)[chosen]
            readings = pd.Series(numbers[chosen].to_numpy(float).tolist(), rows.index, dtype=object)
            rows = rows.assign(categories=as_json(texts.loc[chosen, categories]), readings=readings).reset_index()
            append_frame(connection, "heats", rows, unit=unit.name, import_number=arrival.import_number)
    if (touched := filled | corrected).any():
        signals = values.mask(corrections.notna(), corrections).mask(fills.notna(), fills)
        store_details(connection, unit, Latest(final[touched], signals[touched], final.loc[touched, categories]))
    return final[["tapped_at"]].assign(new=version == 0, filled=filled, corrected=corrected)


def _one_spelling(connection: Connection, unit: Converter, name: str, texts: pd.Series[str]) -> pd.Series[str]:
    """Crew `a` is crew `A`, and vessel `01` is vessel `1`. The spelling that is stored already stays."""
    given = sorted(texts.dropna().unique(), key=lambda each: (len(each), each), reverse=True)
    if not given:
        return texts
    latest = f"select categories from heats where unit = :unit order by tapped_at desc limit {SPELLINGS_FROM}"
    query = f"select distinct categories ->> :name from ({latest}) t"
    spellings = [*given, *filter(None, connection.scalars(text(query), {"unit": unit.name, "name": name}))]
    usual = {plain_number(each.casefold()): each for each in spellings}
    return texts.map({each: usual[plain_number(each.casefold())] for each in given}).astype(str)
