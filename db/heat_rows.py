"""A converter's batch in one full form, with the key of the heat that each row speaks of."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection, select

from db.frames import UTC_TIME
from db.heat_matching import EARLIEST_SAMPLE, Heat, Matcher
from db.heats import Latest
from db.lab_results import latest_results, p_ppm
from db.latest import latest_time
from db.tables import heats
from db.versions import Arrival, Doubt
from plant.config import Converter
from plant.identity import SAME_TAP_WITHIN, plain_number

TIMES = ("tapped_at", "lab_at", "dated")
AROUND = timedelta(days=3)
FEWEST_CONSTANT = 5
"""A signal with one value in so many heats is a constant, and says nothing about which heat a row is."""


def completed(rows: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns `Batch.rows` with every optional column, and with NaN for "not given"."""
    texts, numbers = ["heat_id", "heat_key", "grade", *unit.categories], ["p_pct", *input_names(rows, unit)]
    rows = rows.reset_index(drop=True).reindex(columns=[*TIMES, *texts, *numbers, "p_above", "file_ordinal"])
    others = {
        name: pd.to_datetime(rows[name], utc=True, format="ISO8601", cache=False).astype(UTC_TIME) for name in TIMES
    }
    flags = pd.DataFrame(
        {"p_above": rows["p_above"].eq(True), "file_ordinal": rows["file_ordinal"].fillna(0).astype(int)}
    )
    return pd.concat(
        [pd.DataFrame(others), rows[texts].astype(str).replace("", None), rows[numbers].astype(float), flags], axis=1
    )


def input_names(rows: pd.DataFrame, unit: Converter) -> list[str]:
    """Returns the signals among the columns, without P."""
    return [name for name in unit.measured if name in rows and name != "p_pct"]


def match_rows(
    connection: Connection, unit: Converter, rows: pd.DataFrame, stored: Latest, arrival: Arrival
) -> pd.DataFrame:
    """Returns `completed` rows with each one's `heat_key`, or else its `doubt`. `stored` bears their numbers."""

    def keys_around(moment: datetime) -> list[str]:
        near = heats.c.tapped_at.between(moment - AROUND, moment + AROUND)
        return list(connection.scalars(select(heats.c.heat_id).filter_by(unit=unit.name).where(near)))

    def as_heats(keys: pd.Index[str], facts: pd.DataFrame, values: pd.DataFrame) -> Iterable[Heat]:
        times, numbers = (
            pd.DatetimeIndex(facts["tapped_at"]).to_pydatetime(),
            values.reindex(columns=telling).to_numpy(float),
        )
        return map(
            Heat,
            keys.tolist(),
            times,
            facts["vessel"].tolist(),
            numbers,
            facts["p_ppm"],
            facts["file_ordinal"],
            strict=True,
        )

    def vessels(frame: pd.DataFrame) -> list[str]:
        named = "vessel" in unit.categories and "vessel" in frame
        return [plain_number(vessel) for vessel in frame["vessel"].fillna("").tolist()] if named else [""] * len(frame)

    names = input_names(rows, unit)
    values = pd.concat([rows[names], stored.signals.filter(names)])
    telling = values.columns[(values.min() < values.max()) | (values.count() < FEWEST_CONSTANT)]
    results = latest_results(connection, unit, stored.heats.index)
    known = stored.heats.assign(vessel=vessels(stored.categories), p_ppm=results["p_ppm"], file_ordinal=None)
    matcher = Matcher(keys_around, arrival.pulled_from)
    for heat in as_heats(known.index, known, stored.signals):
        matcher.bearing(heat.key).append(heat)

    facts = rows[["heat_id", "tapped_at", "file_ordinal"]].assign(
        vessel=vessels(rows), p_ppm=p_ppm(rows), when=rows["dated"].fillna(rows["lab_at"])
    )
    tapped, matches = rows["tapped_at"].notna(), rows["heat_key"].astype(object)
    incoming = as_heats(pd.Index(rows["heat_id"][tapped]), facts[tapped], rows[tapped])
    matches[tapped] = matcher.match_taps(list(incoming), rows["heat_key"][tapped].fillna("").tolist())
    if tapped.all():
        return rows.assign(heat_key=matches.astype(str), doubt=None)

    taps = pd.Series({heat.key: heat.tapped_at for each in matcher.by_number.values() for heat in each}, dtype=UTC_TIME)
    unmatched, dated = taps.index.get_indexer(pd.Index(matches)) < 0, facts["when"].notna()
    newest_tap = max(filter(None, [latest_time(connection, unit), *taps.nlargest(1)]), default=None)
    matches[unmatched & dated] = matcher.match_dated(facts[unmatched & dated], newest_tap)
    matches[unmatched & ~dated] = matcher.match_undated(facts[unmatched & ~dated])
    # A bare date says nothing about the hour of the sample.
    local = rows["dated"].dt.tz_convert(unit.timezone).dt
    sampled = rows["dated"].where(local.hour + local.minute > 0).fillna(rows["lab_at"])
    tap = taps.reindex(matches).set_axis(rows.index)
    too_early = ~tapped & rows["p_pct"].notna() & (tap - sampled).between(EARLIEST_SAMPLE, SAME_TAP_WITHIN, "right")
    found = tap.notna() & ~too_early
    doubts = matches.mask(too_early, Doubt.BEFORE_BLOW).mask(found)
    return rows.assign(heat_key=matches.where(found).astype(str), doubt=doubts)
