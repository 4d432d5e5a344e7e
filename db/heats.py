"""Heats, lab results and their versions."""

from datetime import datetime, timedelta
from math import nan

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import UTC_TIME, append_frame, read_frame
from db.versions import Changes, modelled, signal_names, split_changes
from plant.config import PPM_PER_PCT, Converter
from plant.errors import InputError
from plant.records import Heats

# A corrected tap time moves by hours, or by a mistyped day. Further than this, the number was used again.
SAME_HEAT_WITHIN = timedelta(days=45)
_HEAT_VERSIONS = "select heat_id, version, tapped_at, grade, readings from heats where unit = :unit"


def _latest(versions: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """By heat id: version, tapped_at, grade and the latest value of each signal."""
    # A version stored before a signal was added has a shorter array.
    padded = [[*readings, *[nan] * len(names)][: len(names)] for readings in versions["readings"]]
    values = pd.DataFrame(padded, columns=names, dtype=float)
    frame = pd.concat([versions.drop(columns="readings"), values], axis=1)
    return frame.sort_values("version").groupby("heat_id").last()


def load_heats(
    connection: Connection, unit: Converter, since: datetime, until: datetime, known_by: datetime | None = None
) -> Heats:
    """Heats tapped in [since, until], with every lab result known by `until`.

    Inputs carry the corrections known by `known_by`, which is `until` unless given.
    """
    span = {"unit": unit.name, "since": since, "until": until}
    in_span = "heat_id in (select heat_id from heats where unit = :unit and tapped_at between :since and :until)"
    versions = read_frame(
        connection,
        f"{_HEAT_VERSIONS} and {in_span} and (version = 1 or known_at <= greatest(tapped_at, :known_by))",
        known_by=known_by or until,
        **span,
    )
    heats = _latest(versions, signal_names(connection, unit)).reset_index().astype({"heat_id": str, "grade": str})
    heats = heats[heats["tapped_at"].between(since, until)].sort_values(["tapped_at", "heat_id"], ignore_index=True)
    labs = read_frame(
        connection,
        f"""select heat_id, known_at, p_ppm from lab_results
            where unit = :unit and {in_span} and known_at <= :until order by known_at, heat_id, version""",
        **span,
    )
    return Heats(heats[["heat_id", "tapped_at", "grade", *modelled(heats, unit)]], labs.astype({"heat_id": str}))


def store_heats(connection: Connection, unit: Converter, rows: pd.DataFrame, now: datetime) -> Changes:
    """Adds what is new of a converter's `Batch.rows`. Needs the unit's lock."""
    changes = Changes()
    if rows.empty:
        return changes
    incoming = rows.set_index("heat_id")
    signals = [name for name in incoming.columns if name not in (*unit.key_columns, "p_pct")]
    names = signal_names(connection, unit, signals)
    incoming = incoming.reindex(columns=["tapped_at", "grade", "lab_at", "p_pct", *names])
    for column in ("tapped_at", "lab_at"):
        incoming[column] = pd.to_datetime(incoming[column], utc=True).astype(UTC_TIME)
    ids = incoming.index.tolist()
    versions = read_frame(connection, f"{_HEAT_VERSIONS} and heat_id = any(:ids)", unit=unit.name, ids=ids)
    stored = _latest(versions, names).reindex(incoming.index)
    stored = stored.assign(version=stored["version"].fillna(0).astype(int), grade=stored["grade"].fillna(""))
    _refuse_reused_ids(incoming, stored)

    grade = incoming["grade"].astype(str).fillna("")
    keys = pd.DataFrame(
        {
            "tapped_at": incoming["tapped_at"].fillna(stored["tapped_at"]),
            "grade": grade.where(grade != "", stored["grade"]),
        }
    )
    is_stored, is_tapped = stored["version"] > 0, keys["tapped_at"].notna()
    fills, corrections = split_changes(incoming[names], stored[names])
    regraded = keys["grade"] != stored["grade"]
    filled = is_tapped & (~is_stored | fills.notna().any(axis=1) | (regraded & (stored["grade"] == "")))
    corrected = is_stored & (
        corrections.notna().any(axis=1)
        | (keys["tapped_at"] != stored["tapped_at"])
        | (regraded & (stored["grade"] != ""))
    )
    changes.describe(stored[names], corrections)
    changes.waiting = int((~is_tapped).sum())
    # A version that only fills blanks is known at tap, so it must not carry a corrected time or grade.
    first_keys = pd.DataFrame(
        {
            "tapped_at": stored["tapped_at"].fillna(keys["tapped_at"]),
            "grade": stored["grade"].where(stored["grade"] != "", keys["grade"]),
        }
    )
    _append(
        connection,
        unit,
        first_keys.assign(version=stored["version"] + 1, known_at=first_keys["tapped_at"]),
        fills,
        filled,
    )
    _append(connection, unit, keys.assign(version=stored["version"] + 1 + filled, known_at=now), corrections, corrected)
    lab_filled, lab_corrected = _store_labs(connection, unit, incoming, now, changes)
    changes.count(
        (~is_stored & (filled | lab_filled)).to_numpy(),
        (filled | lab_filled).to_numpy(),
        (corrected | lab_corrected).to_numpy(),
    )
    return changes


def _refuse_reused_ids(incoming: pd.DataFrame, stored: pd.DataFrame) -> None:
    reused = incoming.index[(incoming["tapped_at"] - stored["tapped_at"]).abs() > SAME_HEAT_WITHIN]
    if len(reused):
        heat = reused[0]
        raise InputError(
            f"Heat {heat} is stored as tapped on {stored['tapped_at'][heat]:%Y-%m-%d}, and now comes as tapped on "
            f"{incoming['tapped_at'][heat]:%Y-%m-%d} ({len(reused)} such heats). If heat numbers start again each "
            "year or campaign, add the year or campaign to them. Nothing was stored."
        )


def _append(
    connection: Connection, unit: Converter, keys: pd.DataFrame, values: pd.DataFrame, chosen: "pd.Series[bool]"
) -> None:
    readings = pd.Series(values[chosen].to_numpy(float).tolist(), keys.index[chosen], dtype=object)
    append_frame(connection, "heats", keys[chosen].assign(readings=readings).reset_index(), unit=unit.name)


def _store_labs(
    connection: Connection, unit: Converter, incoming: pd.DataFrame, now: datetime, changes: Changes
) -> tuple["pd.Series[bool]", "pd.Series[bool]"]:
    """Which heats got their first result, and which a corrected one."""
    stored = read_frame(
        connection,
        """select distinct on (heat_id) heat_id, version, known_at, p_ppm from lab_results
           where unit = :unit and heat_id = any(:ids) order by heat_id, version desc""",
        unit=unit.name,
        ids=incoming.index.tolist(),
    )
    stored = stored.set_index("heat_id").reindex(incoming.index)
    p_ppm = (incoming["p_pct"].astype(float) * PPM_PER_PCT).round(9).to_frame("p_ppm")
    fills, corrections = split_changes(p_ppm, stored[["p_ppm"]])
    changes.describe(stored[["p_ppm"]], corrections)
    filled, corrected = fills["p_ppm"].notna(), corrections["p_ppm"].notna()
    undated_correction = corrected & ~(incoming["lab_at"] > stored["known_at"])
    labs = p_ppm.assign(
        version=stored["version"].astype(float).fillna(0).astype(int) + 1,
        known_at=incoming["lab_at"].mask(undated_correction, now),
    )
    append_frame(connection, "lab_results", labs[filled | corrected].reset_index(), unit=unit.name)
    connection.execute(
        text(
            """update lab_results lab set known_at = greatest(heat.tapped_at, least(heat.tapped_at + :delay, :now))
               from heats heat
               where lab.unit = :unit and lab.known_at is null
                 and (heat.unit, heat.heat_id, heat.version) = (lab.unit, lab.heat_id, 1)"""
        ),
        {"unit": unit.name, "delay": timedelta(minutes=unit.lab_delay_min), "now": now},
    )
    return filled, corrected
