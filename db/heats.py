"""Reads heats and their lab results, as they were known at any time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import nan

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Select, Text, cast, func, literal_column, select

from db import tables
from db.frames import read_frame
from db.tables import among
from db.versions import modelled, signal_names
from db.views.observations import heat_number_sql
from plant.config import Converter
from plant.identity import SAME_TAP_WITHIN, plain_number
from plant.records import Heats

# `plant.identity.plain_number` in SQL, spelt exactly as in the index of the table `heats`.
PLAIN_NUMBER = f"""regexp_replace(lower({heat_number_sql("heat_id")} collate "C"), '^0+(?=.)', '')"""
_heat, _lab = tables.heats.columns, tables.lab_results.columns


@dataclass(frozen=True)
class Latest:
    """The latest stored values of some heats. Each frame is indexed by key."""

    heats: pd.DataFrame
    """`version`, `tapped_at`, and `grade` as it was written."""
    signals: pd.DataFrame
    """A column for each signal that was ever stored."""
    categories: pd.DataFrame
    """A text column for each category that any of these heats has, with "" for none."""


def tapped_between(unit: Converter, since: datetime, until: datetime) -> Select[str]:
    """Returns the query for the keys of the heats that, in any version, were tapped in [since, until]."""
    return select(_heat.heat_id).where(_heat.unit == unit.name, _heat.tapped_at.between(since, until)).correlate(None)


def latest_versions(connection: Connection, unit: Converter, *conditions: ColumnElement[bool]) -> Latest:
    """Returns the latest values among the versions that meet the conditions."""
    query = select(*_heat["heat_id", "version", "tapped_at", "grade", "readings"], cast(_heat.categories, Text))
    versions = read_frame(connection, query.where(_heat.unit == unit.name, *conditions)).sort_values("version")
    versions = versions.astype({"heat_id": str, "grade": str}).set_index("heat_id")
    names = signal_names(connection, unit)
    # A version stored before a signal was added has a shorter array.
    padded = [[*readings, *[nan] * (len(names) - len(readings))] for readings in versions.pop("readings")]
    signals = pd.DataFrame(padded, versions.index, names, dtype=float).groupby("heat_id").last()
    heats = versions[~versions.index.duplicated(keep="last")].reindex(signals.index)
    places, distinct = pd.factorize(heats.pop("categories"))
    texts = pd.DataFrame(list(map(json.loads, distinct)), columns=list(unit.categories), dtype=object)
    texts = texts.take(places).set_axis(heats.index)
    # A crew or a lance may have been stored as a number, before the plant file made it a category.
    numbers = signals.filter(unit.categories).map("{:.15g}".format, na_action="ignore")
    return Latest(heats, signals, texts.fillna(numbers).dropna(axis=1, how="all").fillna("").astype(str))


def with_numbers(connection: Connection, unit: Converter, numbers: Iterable[str]) -> Latest:
    """Returns the latest values of the heats that bear any of these numbers."""
    return latest_versions(connection, unit, among(literal_column(PLAIN_NUMBER), set(map(plain_number, numbers))))


def find_heats(connection: Connection, unit: Converter, number: str) -> pd.DataFrame:
    """Returns `heat_id`, `tapped_at` and `vessel` of each heat that bears the number, the newest first."""
    latest = with_numbers(connection, unit, [number])
    found = latest.heats[["tapped_at"]].assign(vessel=latest.categories.get("vessel", ""))
    return found.reset_index().sort_values("tapped_at", ascending=False, ignore_index=True)


def load_heats(
    connection: Connection, unit: Converter, since: datetime, until: datetime, known_by: datetime | None = None
) -> Heats:
    """Returns the heats tapped in [since, until], with every lab result known by `until`.

    Inputs carry the corrections known by `known_by`, which is `until` unless given.
    """
    known = (_heat.version == 1) | (_heat.known_at <= func.greatest(_heat.tapped_at, known_by or until))
    latest = latest_versions(connection, unit, _heat.heat_id.in_(tapped_between(unit, since, until)), known)
    heats = latest.heats[latest.heats["tapped_at"].between(since, until)]
    signals = latest.signals.reindex(heats.index)
    grade = heats["grade"].map({text: unit.grade_name(text) for text in set(heats["grade"])}).astype(str)
    inputs = heats[["tapped_at"]].assign(grade=grade).join(signals[modelled(signals, unit)]).reset_index()

    query = select(*_lab["heat_id", "known_at", "p_ppm", "above"]).filter_by(unit=unit.name).order_by(_lab.version)
    labs = read_frame(connection, query.where(among(_lab.heat_id, heats.index))).astype({"heat_id": str, "above": bool})
    # When a tap time is corrected to a later day, its result must not seem known before the heat was blown.
    tapped_at = heats["tapped_at"].reindex(labs["heat_id"]).set_axis(labs.index)
    too_early = labs["known_at"] < tapped_at - SAME_TAP_WITHIN
    labs["known_at"] = labs["known_at"].mask(too_early, tapped_at + timedelta(minutes=unit.lab_delay_min))
    labs = labs[labs["known_at"] <= until].sort_values(["known_at", "heat_id"], kind="stable")
    withdrawn = labs[::-1].assign(void=labs["p_ppm"].isna()).groupby("heat_id")["void"].cummax()[::-1]
    return Heats(
        inputs.sort_values(["tapped_at", "heat_id"], ignore_index=True),
        labs[~withdrawn].reset_index(drop=True),
        latest.categories.reindex(heats.index),
    )


def judged_heats(unit: Converter, history: Heats) -> pd.DataFrame:
    """Returns, aligned with `history.inputs`, how each heat stands against its grade's limit, as the view `heats` does.

    The columns are heat_id, tapped_at, grade, limit_ppm, actual_ppm, actual_above, lab_at and over_limit.
    """
    heats = history.inputs[["heat_id", "tapped_at", "grade"]]
    limit_ppm = heats["grade"].map({grade: unit.turndown_limit_ppm(grade) for grade in set(heats["grade"])})
    results = history.labs.drop_duplicates("heat_id", keep="last").set_index("heat_id")
    results = results.reindex(index=heats["heat_id"], columns=["p_ppm", "above", "known_at"])
    results.index, results.columns = heats.index, pd.Index(["actual_ppm", "actual_above", "lab_at"])
    heats = heats.assign(limit_ppm=limit_ppm.astype(float)).join(results)
    above, excess_ppm = heats["actual_above"].eq(True), heats["actual_ppm"] - heats["limit_ppm"]
    return heats.assign(actual_above=above, over_limit=(excess_ppm > 0) | (above & (excess_ppm == 0)))
