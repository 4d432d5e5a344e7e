"""Stores a converter's batch: finds each row's heat, and adds a version where something is new."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select, text

from db.frames import UTC_TIME, append_frame
from db.heat_details import as_json, derive_details
from db.heat_matching import EARLIEST_SAMPLE, Heat, Matcher
from db.heat_waiting import keep_waiting, take_waiting
from db.heats import latest_versions, with_numbers
from db.lab_results import choose_results, latest_results, store_results, withdraw_results
from db.latest import latest_time
from db.tables.observations import heats as heats_table
from db.versions import PULLED, Arrival, Changes, Doubt, signal_names, split_changes
from plant.config import PPM_PER_PCT, Converter
from plant.identity import SAME_TAP_WITHIN, heat_number, plain_number

TIMES = ("tapped_at", "lab_at", "dated")
AROUND = timedelta(days=3)
FEWEST_CONSTANT = 5
"""A signal with one value in so many heats is a constant, and says nothing about which heat a row is."""


def store_heats(connection: Connection, unit: Converter, rows: pd.DataFrame, arrival: Arrival) -> Changes:
    """Adds what is new of a converter's `Batch.rows`, and returns what changed. Needs the unit's lock."""
    changes = Changes()
    if rows.empty:
        return changes
    given = _completed(rows, unit)
    future = given["lab_at"] > arrival.now
    changes.doubt(Doubt.FUTURE_RESULT, given["heat_id"][future & given["p_pct"].notna()])
    rows = given.assign(p_pct=given["p_pct"].mask(future), lab_at=given["lab_at"].mask(future))
    keys, doubts = match_rows(connection, unit, rows, arrival)
    for doubt in Doubt:
        changes.doubt(doubt, rows["heat_id"][doubts == doubt])
    if arrival.import_number:
        changes.kept_rows.append(rows.assign(heat_key=keys))
    # A pull brings a result again when its heat is there.
    if arrival.import_number != PULLED:
        keep_waiting(connection, unit, rows[doubts == Doubt.NO_HEAT], arrival.import_number)
    rows = rows.assign(heat_key=keys)[keys.notna()]
    if rows.empty:
        return changes

    merged = rows.sort_values("file_ordinal", kind="stable").groupby("heat_key").last().rename_axis("heat_id")
    heats = _store_versions(connection, unit, merged, arrival, changes)
    if join_waiting(connection, unit, merged["heat_id"][merged["tapped_at"].notna()], arrival.now):
        # The rows that waited came earlier, so this batch corrects them.
        _store_versions(connection, unit, merged, arrival, Changes())
    results = rows[["heat_key", "tapped_at", "lab_at", "file_ordinal"]].assign(
        p_ppm=_p_ppm(rows), above=rows["p_above"]
    )
    results = choose_results(results, changes).join(heats["tapped_at"])
    first, corrected = store_results(connection, unit, results, arrival, changes)
    if arrival.pulled_from is not None:
        covered = _covered(connection, unit, heats["tapped_at"][merged["tapped_at"].notna()], arrival.pulled_from)
        in_doubt = {
            plain_number(number)
            for doubt, numbers in changes.doubts.items()
            for number in numbers
            if doubt not in (Doubt.NO_HEAT, Doubt.BEFORE_BLOW)
        }
        has_result = covered.isin(results.index) | covered.map(heat_number).map(plain_number).isin(in_doubt)
        withdrawn = withdraw_results(connection, unit, pd.Series(has_result, covered), arrival)
        changes.withdrawn, corrected = len(withdrawn), corrected.append(withdrawn)
    gained = heats["filled"].to_numpy() | heats.index.isin(first)
    replaced = heats["corrected"].to_numpy() | heats.index.isin(corrected)
    changes.count(heats["new"].to_numpy(), gained, replaced)
    changes.earliest = min(heats["tapped_at"][gained | replaced], default=None)
    derive_details(connection, unit, heats.index[heats["filled"] | heats["corrected"]].tolist())
    return changes


def join_waiting(connection: Connection, unit: Converter, numbers: Iterable[str] | None, now: datetime) -> bool:
    """Gives the heats with these numbers, or all heats, the rows that waited for them. Returns whether any waited."""
    waiting = list(take_waiting(connection, unit, numbers))
    for import_number, rows in waiting:
        store_heats(connection, unit, rows, Arrival(now, import_number))
    return bool(waiting)


def _completed(rows: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """The rows with every optional column, and NaN for "not given"."""
    texts = ["heat_key", "grade", *unit.categories]
    signals = [name for name in unit.measured if name in rows]
    columns = dict.fromkeys(["heat_id", *TIMES, *texts, "p_pct", "p_above", "file_ordinal", *signals])
    rows = rows if "part" in unit.measured else rows.rename(columns={"part": "file_ordinal"})
    rows = rows.reset_index(drop=True).reindex(columns=list(columns))
    return rows.assign(
        **{name: pd.to_datetime(rows[name], utc=True, format="ISO8601").astype(UTC_TIME) for name in TIMES},
        **{name: rows[name].astype(str).replace("", None) for name in ["heat_id", *texts]},
        **{name: rows[name].astype(float) for name in {"p_pct", *signals}},
        p_above=rows["p_above"].eq(True),
        file_ordinal=rows["file_ordinal"].fillna(0).astype(int),
    )


def _p_ppm(rows: pd.DataFrame) -> "pd.Series[float]":
    return (rows["p_pct"] * PPM_PER_PCT).round(9)


def _inputs(rows: pd.DataFrame, unit: Converter) -> list[str]:
    return [name for name in unit.measured if name in rows and name != "p_pct"]


def match_rows(
    connection: Connection, unit: Converter, rows: pd.DataFrame, arrival: Arrival
) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Returns for each row of a batch its heat's key, and the `Doubt` of each row that has none."""

    def keys_around(moment: datetime) -> list[str]:
        near = heats_table.c.tapped_at.between(moment - AROUND, moment + AROUND)
        return list(connection.scalars(select(heats_table.c.heat_id).filter_by(unit=unit.name).where(near)))

    def as_heats(keys: Iterable[str], frame: pd.DataFrame, values: pd.DataFrame) -> list[Heat]:
        times = pd.DatetimeIndex(frame["tapped_at"]).to_pydatetime()
        columns = (keys, times, frame["vessel"], values.reindex(columns=telling).to_numpy(float), frame["p_ppm"])
        return [Heat(*fields) for fields in zip(*columns, frame["file_ordinal"], strict=True)]

    def vessels(frame: pd.DataFrame) -> "pd.Series[str]":
        named = frame.reindex(columns=["vessel"] if "vessel" in unit.categories else []).reindex(columns=["vessel"])
        return named["vessel"].astype(str).fillna("").map(plain_number)

    rows = _completed(rows, unit)
    latest = with_numbers(connection, unit, rows["heat_id"])
    values = pd.concat([rows[_inputs(rows, unit)], latest.signals.filter(_inputs(rows, unit))])
    telling = values.columns[(values.nunique() > 1) | (values.count() < FEWEST_CONSTANT)]
    stored = latest.heats.assign(
        vessel=vessels(latest.categories),
        p_ppm=latest_results(connection, unit, latest.heats.index)["p_ppm"],
        file_ordinal=None,
    )
    matcher = Matcher(keys_around, arrival.pulled_from)
    for heat in as_heats(stored.index, stored, latest.signals):
        matcher.bearing(heat.key).append(heat)
    facts = rows[["heat_id", "tapped_at", "file_ordinal"]].assign(
        vessel=vessels(rows), p_ppm=_p_ppm(rows), when=rows["dated"].fillna(rows["lab_at"])
    )
    tapped = rows["tapped_at"].notna()
    matches = rows["heat_key"].astype(object)
    matches[tapped] = matcher.match_taps(
        as_heats(rows["heat_id"][tapped], facts[tapped], rows[tapped]), rows["heat_key"][tapped].fillna("").tolist()
    )
    taps = pd.Series(
        {heat.key: heat.tapped_at for heats in matcher.by_number.values() for heat in heats}, dtype=UTC_TIME
    )
    unmatched, dated = ~matches.isin(taps.index), facts["when"].notna()
    newest_tap = max(filter(None, [latest_time(connection, unit), *taps.nlargest(1)]), default=None)
    matches[unmatched & dated] = np.array(matcher.match_dated(facts[unmatched & dated], newest_tap), object)
    matches[unmatched & ~dated] = np.array(matcher.match_undated(facts[unmatched & ~dated]), object)

    # A bare date says nothing about the hour of the sample.
    sampled = rows["dated"].mask(rows["dated"].dt.tz_convert(unit.timezone).dt.strftime("%H%M") == "0000")
    lead = taps.reindex(matches).set_axis(rows.index) - sampled.fillna(rows["lab_at"])
    matches[~tapped & (lead > EARLIEST_SAMPLE) & (lead <= SAME_TAP_WITHIN) & rows["p_pct"].notna()] = Doubt.BEFORE_BLOW
    in_doubt = ~matches.isin(taps.index)
    return matches.mask(in_doubt).astype(str), matches.where(in_doubt)


def _covered(connection: Connection, unit: Converter, taps: "pd.Series[pd.Timestamp]", since: datetime) -> pd.Index:
    """The keys of the heats whose results a pull would have brought, in tap order."""
    taps = taps[taps >= since]
    if not unit.lab_table and len(taps):
        # Where a heat and its result share a row, deleting the row withdraws the result.
        start = taps.min()
        pulled = "heat_id in (select heat_id from heats where unit = :unit and tapped_at >= :start)"
        stored = latest_versions(connection, unit, pulled, start=start).heats["tapped_at"]
        taps = taps.combine_first(stored[stored >= start])
    return taps.sort_values().index


def _store_versions(
    connection: Connection, unit: Converter, incoming: pd.DataFrame, arrival: Arrival, changes: Changes
) -> pd.DataFrame:
    """Returns by key each heat's `tapped_at`, and whether it was `new`, `filled` or `corrected`."""
    names = signal_names(connection, unit, _inputs(incoming, unit))
    latest = latest_versions(connection, unit, "heat_id = any(:keys)", keys=incoming.index.tolist())
    version = latest.heats["version"].reindex(incoming.index, fill_value=0).astype(int)
    values = latest.signals.reindex(incoming.index)
    fills, corrections = split_changes(incoming[_inputs(incoming, unit)].reindex(columns=names), values)

    labels = incoming[["tapped_at", "grade", *unit.categories]].copy()
    for name in labels.columns[2:][labels.iloc[:, 2:].notna().any()]:
        labels[name] = _one_spelling(connection, unit, name, labels[name])
    old = latest.heats[["tapped_at", "grade"]].join(latest.categories).replace("", None)
    old = old.reindex(index=labels.index, columns=labels.columns).astype(labels.dtypes)
    differs = labels.notna() & old.notna() & (labels != old)
    regraded = labels["grade"][differs["grade"]].map(unit.grade_name) != old["grade"][differs["grade"]].map(
        unit.grade_name
    )
    differs["grade"] = regraded.reindex(labels.index, fill_value=False)
    changes.note(old, labels.where(differs))
    changes.note(values, corrections)
    filled = fills.notna().any(axis=1) | (labels.notna() & old.isna()).any(axis=1)
    corrected = corrections.notna().any(axis=1) | differs.any(axis=1)

    # A version that only fills blanks is known at tap, so it must not carry a corrected time, grade or category.
    first = old.fillna(labels)
    final = first.mask(differs, labels)
    for chosen, texts, numbers, step, known_at in (
        (filled, first, fills, 1, first["tapped_at"]),
        (corrected, final, corrections, 1 + filled, arrival.now),
    ):
        rows = texts[["tapped_at", "grade"]].fillna({"grade": ""}).assign(version=version + step, known_at=known_at)
        rows = rows[chosen].assign(
            categories=as_json(texts.loc[chosen, list(unit.categories)]),
            readings=pd.Series(numbers[chosen].to_numpy(float).tolist(), rows.index[chosen], dtype=object),
        )
        append_frame(connection, "heats", rows.reset_index(), unit=unit.name, import_number=arrival.import_number)
    return final[["tapped_at"]].assign(new=version == 0, filled=filled, corrected=corrected)


def _one_spelling(connection: Connection, unit: Converter, name: str, texts: "pd.Series[str]") -> "pd.Series[str]":
    """Crew `a` is crew `A`, and vessel `01` is vessel `1`. The spelling that is stored already stays."""
    query = text("select distinct categories ->> :name from heat_details where unit = :unit and categories ? :name")
    given = sorted(set(texts.dropna()), key=lambda each: (len(each), each), reverse=True)
    spellings = [*given, *connection.scalars(query, {"unit": unit.name, "name": name})]
    usual = {plain_number(each.casefold()): each for each in spellings}
    return texts.map({each: usual[plain_number(each.casefold())] for each in given}).astype(str)
