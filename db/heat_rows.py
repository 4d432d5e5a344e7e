"""A converter's batch in one full form, with the key of the heat that each row speaks of."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db.frames import UTC_TIME
from db.heat_matching import Heat, Matcher
from db.heats import Latest, tapped_between
from db.lab_results import latest_results, p_ppm
from db.latest import latest_time
from db.versions import Arrival, Doubt
from plant.config import Converter
from plant.identity import DATED, DOUBT, EARLIEST_SAMPLE, FILE_ORDINAL, HEAT_KEY, P_ABOVE, SAME_TAP_WITHIN, plain_number

TIMES = ("tapped_at", "lab_at", DATED)
AROUND = timedelta(days=3)
FEWEST_CONSTANT = 5
"""A signal with one value in so many heats is a constant, and says nothing about which heat a row is."""


def completed(rows: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns `Batch.rows` with every optional column, and with NaN for "not given"."""
    texts, numbers = ["heat_id", HEAT_KEY, "grade", *unit.categories], ["p_pct", *input_names(rows, unit)]
    rows = rows.reset_index(drop=True).reindex(columns=[*TIMES, *texts, *numbers, P_ABOVE, FILE_ORDINAL])
    for name in TIMES:
        rows[name] = pd.to_datetime(rows[name], utc=True, format="ISO8601", cache=False).astype(UTC_TIME)
    rows[P_ABOVE], rows[FILE_ORDINAL] = rows[P_ABOVE].eq(True), rows[FILE_ORDINAL].fillna(0).astype(int)
    rows[texts] = rows[texts].astype(str).replace("", None)
    return rows.astype(dict.fromkeys(numbers, float))


def input_names(rows: pd.DataFrame, unit: Converter) -> list[str]:
    """Returns the signals among the columns, without P."""
    return [name for name in unit.measured if name in rows and name != "p_pct"]


def match_rows(
    connection: Connection, unit: Converter, rows: pd.DataFrame, stored: Latest, arrival: Arrival
) -> pd.DataFrame:
    """Returns `completed` rows with each one's `HEAT_KEY`, or else its `DOUBT`. `stored` bears their numbers."""

    def keys_around(moment: datetime) -> list[str]:
        return list(connection.scalars(tapped_between(unit, moment - AROUND, moment + AROUND)))

    def as_heats(keys: Iterable[str], facts: pd.DataFrame, signals: pd.DataFrame) -> list[Heat]:
        taps, values = pd.DatetimeIndex(facts["tapped_at"]).to_pydatetime(), signals.reindex(columns=telling)
        columns = (keys, taps, facts["vessel"], values.to_numpy(float), facts["p_ppm"], facts[FILE_ORDINAL])
        return list(map(Heat, *columns, strict=True))

    def vessels(frame: pd.DataFrame) -> list[str]:
        named = "vessel" in unit.categories and "vessel" in frame
        return [plain_number(vessel) for vessel in frame["vessel"].fillna("").tolist()] if named else [""] * len(frame)

    names = input_names(rows, unit)
    values = pd.concat([rows[names], stored.signals.filter(names)])
    telling = values.columns[(values.min() < values.max()) | (values.count() < FEWEST_CONSTANT)]
    results = latest_results(connection, unit, stored.heats.index)
    known = stored.heats.assign(vessel=vessels(stored.categories), p_ppm=results["p_ppm"], **{FILE_ORDINAL: None})
    matcher = Matcher(keys_around, arrival.pulled_from)
    for heat in as_heats(known.index, known, stored.signals):
        matcher.bearing(heat.key).append(heat)

    facts = rows[["heat_id", "tapped_at", FILE_ORDINAL]].assign(vessel=vessels(rows), p_ppm=p_ppm(rows))
    facts["when"] = rows[DATED].fillna(rows["lab_at"])
    tapped, matches = rows["tapped_at"].notna(), rows[HEAT_KEY].astype(object)
    incoming = as_heats(rows["heat_id"][tapped], facts[tapped], rows[tapped])
    matches[tapped] = matcher.match_taps(incoming, rows[HEAT_KEY][tapped].fillna("").tolist())
    if tapped.all():
        return rows.assign(**{HEAT_KEY: matches.astype(str), DOUBT: None})

    taps = pd.Series({heat.key: heat.tapped_at for each in matcher.by_number.values() for heat in each}, dtype=UTC_TIME)
    unmatched, dated = taps.index.get_indexer(pd.Index(matches)) < 0, facts["when"].notna()
    newest_tap = max(filter(None, [latest_time(connection, unit), *taps.nlargest(1)]), default=None)
    matches[unmatched & dated] = matcher.match_dated(facts[unmatched & dated], newest_tap)
    matches[unmatched & ~dated] = matcher.match_undated(facts[unmatched & ~dated])
    # A bare date says nothing about the hour of the sample.
    local = rows[DATED].dt.tz_convert(unit.timezone).dt
    sampled = rows[DATED].where(local.hour + local.minute > 0).fillna(rows["lab_at"])
    tap = taps.reindex(matches).set_axis(rows.index)
    too_early = ~tapped & rows["p_pct"].notna() & (tap - sampled).between(EARLIEST_SAMPLE, SAME_TAP_WITHIN, "right")
    found = tap.notna() & ~too_early
    doubts = matches.mask(too_early, Doubt.BEFORE_BLOW).mask(found)
    return rows.assign(**{HEAT_KEY: matches.where(found).astype(str), DOUBT: doubts})
