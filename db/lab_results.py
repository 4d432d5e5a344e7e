"""Stores each heat's lab P: its first result, corrections and withdrawals, a version each."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection, select

from db.frames import append_frame, read_frame
from db.tables import among, lab_results
from db.versions import PULLED, Arrival, Changes, Doubt, split_changes
from plant.catalogue import PPM_PER_PCT
from plant.config import Converter
from plant.identity import FILE_ORDINAL, HEAT_KEY, P_ABOVE, heat_number

PURGED_RUN = 10
"""When more than so many of a pull's oldest heats lack a result, the lab's table has dropped them for their age."""
_lab = lab_results.columns


def p_ppm(rows: pd.DataFrame) -> pd.Series[float]:
    """Returns the rows' `p_pct` in ppm, without the dust of binary arithmetic: 0.0051% is 51 ppm exactly."""
    return (rows["p_pct"] * PPM_PER_PCT).round(9)


def latest_results(connection: Connection, unit: Converter, keys: pd.Index[str]) -> pd.DataFrame:
    """Returns by key the latest version of these heats' results. `p_ppm` is NaN for one that was withdrawn."""
    versions = read_frame(connection, select(lab_results).filter_by(unit=unit.name).where(among(_lab.heat_id, keys)))
    latest = versions.sort_values("version").drop_duplicates("heat_id", keep="last")
    return latest.astype({"heat_id": str, "version": int}).set_index("heat_id")


def choose_results(rows: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    """Returns by key the result that counts among a batch's rows: the latest analysis, or that of the latest file."""
    rows = rows[[HEAT_KEY, "tapped_at", "lab_at", FILE_ORDINAL]].assign(p_ppm=p_ppm(rows), above=rows[P_ABOVE])
    rows = rows[rows["p_ppm"].notna()]
    last_dated_file = rows[FILE_ORDINAL].where(rows["lab_at"].notna()).groupby(rows[HEAT_KEY]).transform("max")
    rows = rows.assign(supersedes=rows[FILE_ORDINAL] > last_dated_file, from_lab=rows["tapped_at"].isna())
    rank = ["supersedes", "lab_at", FILE_ORDINAL, "from_lab"]
    rivals = rows.groupby([HEAT_KEY, *rank], dropna=False)["p_ppm"].transform("nunique")
    rows = rows.assign(disputed=rivals > 1).sort_values(rank, na_position="first")
    chosen = rows.drop_duplicates(HEAT_KEY, keep="last").set_index(HEAT_KEY).rename_axis("heat_id")
    changes.doubt(Doubt.TWO_RESULTS, map(heat_number, chosen.index[chosen["disputed"]]))
    return chosen.loc[~chosen["disputed"], ["p_ppm", "above", "lab_at"]]


def store_results(
    connection: Connection, unit: Converter, results: pd.DataFrame, arrival: Arrival, changes: Changes
) -> tuple[pd.Index, pd.Index]:
    """Stores chosen results with their heats' `tapped_at`. Returns the keys that got a first and a corrected one."""
    stored = latest_results(connection, unit, results.index).reindex(results.index)
    # A file may bring an earlier analysis late. A table shows all that stand, so its latest always counts.
    current = ~(results["lab_at"] < stored["lab_at"]) | (arrival.import_number == PULLED)
    _, corrections = split_changes(results[["p_ppm"]].where(current, axis=0), stored[["p_ppm"]])
    changes.note(stored[["p_ppm"]], corrections)
    first = stored["version"].isna()
    restated = stored["p_ppm"].isna() | (results["above"] != stored["above"].eq(True))
    corrected = ~first & current & (corrections["p_ppm"].notna() | restated)
    redated = current & (results["lab_at"] > stored["lab_at"])
    by_delay = results["tapped_at"] + timedelta(minutes=unit.lab_delay_min)
    by_delay = by_delay.mask(by_delay > arrival.now, arrival.now)
    known_at = results["lab_at"].fillna(by_delay.clip(lower=results["tapped_at"]))
    versions = results[["p_ppm", "above", "lab_at"]].assign(
        version=stored["version"].fillna(0).astype(int) + 1,
        known_at=known_at.where(first | (results["lab_at"] > stored["known_at"]), arrival.now),
    )
    _append(connection, unit, versions[first | corrected | redated], arrival)
    confirmed = results.index[~first & ~corrected & stored["import_number"].isna()]
    if arrival.import_number == PULLED and len(confirmed):
        # Version 0.1 did not record where a result came from. One that the table holds, the table may withdraw.
        unsourced = lab_results.update().filter_by(unit=unit.name, import_number=None)
        connection.execute(unsourced.where(among(_lab.heat_id, confirmed)).values(import_number=PULLED))
    return results.index[first], results.index[corrected]


def withdraw_results(
    connection: Connection, unit: Converter, has_result: pd.Series[bool], arrival: Arrival
) -> pd.Index:
    """Withdraws the pulled results that the table no longer holds, and returns their keys.

    `has_result` says of each heat that the pull covered, by key and in tap order, whether the table gave a result.
    """
    oldest = ~has_result.cummax()
    if oldest.all() or oldest.sum() > PURGED_RUN:
        has_result = has_result[~oldest]
    stored = latest_results(connection, unit, has_result.index[~has_result])
    gone = stored[stored["p_ppm"].notna() & (stored["import_number"] == PULLED)]
    _append(connection, unit, gone[[]].assign(version=gone["version"] + 1, known_at=arrival.now), arrival)
    return gone.index


def _append(connection: Connection, unit: Converter, versions: pd.DataFrame, arrival: Arrival) -> None:
    append_frame(connection, "lab_results", versions.reset_index(), unit=unit.name, import_number=arrival.import_number)
