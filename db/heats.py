"""Reads heats and their lab results, as they were known at any time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import nan

import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame
from db.versions import modelled, signal_names
from db.views.observations import heat_number_sql
from plant.config import Converter
from plant.identity import SAME_TAP_WITHIN, plain_number
from plant.records import Heats

# `plant.identity.plain_number` in SQL, spelt exactly as in the index of the table `heats`.
PLAIN_NUMBER = f"""regexp_replace(lower({heat_number_sql("heat_id")} collate "C"), '^0+(?=.)', '')"""


@dataclass(frozen=True)
class Latest:
    """The latest stored values of some heats. Each frame is indexed by key."""

    heats: pd.DataFrame
    """`version`, `tapped_at`, and `grade` as it was written."""
    signals: pd.DataFrame
    """A column for each signal that was ever stored."""
    categories: pd.DataFrame
    """A text column for each category that any of these heats has, with "" for none."""


def latest_versions(connection: Connection, unit: Converter, condition: str, **parameters: object) -> Latest:
    """Returns the latest values among the versions that meet an SQL condition."""
    query = f"""select heat_id, version, tapped_at, grade, categories::text, readings from heats
                where unit = :unit and {condition}"""
    versions = read_frame(connection, query, unit=unit.name, **parameters).sort_values("version")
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
    plain = list({plain_number(number) for number in numbers})
    return latest_versions(connection, unit, f"{PLAIN_NUMBER} = any(:plain)", plain=plain)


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
    span = {"since": since, "until": until}
    in_span = "heat_id in (select heat_id from heats where unit = :unit and tapped_at between :since and :until)"
    known = f"{in_span} and (version = 1 or known_at <= greatest(tapped_at, :known_by))"
    latest = latest_versions(connection, unit, known, known_by=known_by or until, **span)
    heats = latest.heats[latest.heats["tapped_at"].between(since, until)]
    signals = latest.signals.reindex(heats.index)
    grade = heats["grade"].map({text: unit.grade_name(text) for text in set(heats["grade"])}).astype(str)
    inputs = heats[["tapped_at"]].assign(grade=grade).join(signals[modelled(signals, unit)]).reset_index()

    query = f"select heat_id, known_at, p_ppm, above from lab_results where unit = :unit and {in_span} order by version"
    labs = read_frame(connection, query, unit=unit.name, **span).astype({"heat_id": str, "above": bool})
    # When a tap time is corrected to a later day, its result must not seem known before the heat was blown.
    tapped_at = heats["tapped_at"].reindex(labs["heat_id"]).set_axis(labs.index)
    too_early = labs["known_at"] < tapped_at - SAME_TAP_WITHIN
    labs["known_at"] = labs["known_at"].mask(too_early, tapped_at + timedelta(minutes=unit.lab_delay_min))
    labs = labs[tapped_at.notna() & (labs["known_at"] <= until)].sort_values(["known_at", "heat_id"], kind="stable")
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
    results = history.labs.drop_duplicates("heat_id", keep="last").set_index("heat_id")
    results = results.reindex(columns=["p_ppm", "above", "known_at"])
    heats = history.inputs[["heat_id", "tapped_at", "grade"]]
    limit_ppm = heats["grade"].map({grade: unit.turndown_limit_ppm(grade) for grade in set(heats["grade"])})
    results = results.reindex(heats["heat_id"]).set_axis(heats.index)
    heats = heats.assign(limit_ppm=limit_ppm.astype(float)).join(
        results.set_axis(["actual_ppm", "actual_above", "lab_at"], axis=1)
    )
    above, excess_ppm = heats["actual_above"].eq(True), heats["actual_ppm"] - heats["limit_ppm"]
    return heats.assign(actual_above=above, over_limit=(excess_ppm > 0) | (above & (excess_ppm == 0)))
