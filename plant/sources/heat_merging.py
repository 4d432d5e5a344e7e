"""Makes one row of the rows that speak of one heat, and tells a converter's heats from those of its neighbours."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from plant.config import Converter
from plant.errors import InputError
from plant.identity import DATED, EARLIEST_SAMPLE, P_ABOVE, SAME_TAP_WITHIN, folded, plain_number
from plant.sources.cells import Integers, Notes, quoted
from plant.sources.checking import Part, collapse

_RESULT = ["p_pct", P_ABOVE, "lab_at"]
_SOONEST_RESTART = pd.Timedelta(days=20)
"""No plant starts its heat numbers again sooner than each month."""
_MANY_SHARED_NUMBERS = 10
"""More heats than this with two tap times are no slip of the hand."""


def plain_numbers(texts: Any) -> pd.Series[str]:
    """Returns heat numbers or vessels in the form in which two spellings are equal, and "" for none."""
    written = pd.Series(texts).astype("str").fillna("")
    return written.map({text: plain_number(folded(text)) for text in written.unique()}).astype("str")


def merge(parts: Sequence[Part], unit: Converter, is_table: bool = False) -> Part:
    """Returns the sheets of one file, or a table and its lab table, with one row for each heat."""
    notes = Notes(parts[0].source, [remark for part in parts for remark in part.remarks])
    rows = pd.concat([part.rows for part in parts])
    rows = rows.reindex(columns=list(dict.fromkeys([*rows.columns, "tapped_at", "p_pct", *_RESULT])))
    rows["tapped_at"] = pd.to_datetime(rows["tapped_at"])
    has_tap = rows["tapped_at"].notna()
    heats, results = rows[has_tap], rows[~has_tap]
    heats, places = _without_disputed_taps(heats, notes, unit, is_table)
    if (repeated := pd.Index(places).duplicated(keep=False)).any():
        # A view that joins the lab's table has a row for each analysis. The store chooses among them.
        analyses = heats[repeated & heats["p_pct"].notna()].filter(["heat_id", "tapped_at", "vessel", *_RESULT])
        results = pd.concat([results, analyses.rename(columns={"tapped_at": DATED})])
        heats = heats.assign(**{name: heats[name].mask(repeated) for name in _RESULT})
        heats = _collapsed(heats, places, notes)
    foreign = [heats for part in parts for heats in part.foreign_heats]
    return Part(notes.source, pd.concat([heats, results]), notes.remarks, foreign)


def _without_disputed_taps(
    heats: pd.DataFrame, notes: Notes, unit: Converter, is_table: bool
) -> tuple[pd.DataFrame, Integers]:
    """Returns the heats that have one tap time, and the place of each row among them."""
    vessels = plain_numbers(heats["vessel"]) if "vessel" in heats else ""
    keys = pd.DataFrame({"number": plain_numbers(heats["heat_id"]), "vessel": vessels, "tap": heats["tapped_at"]})
    keys = keys.reset_index(drop=True).sort_values(["number", "vessel", "tap"])
    gaps = keys.groupby(["number", "vessel"])["tap"].diff()
    heat = (~(gaps <= SAME_TAP_WITHIN)).cumsum()
    disputed = heat.isin(heat[gaps.between(pd.Timedelta(0), SAME_TAP_WITHIN, "right")]).sort_index().to_numpy()
    numbers = heats["heat_id"][disputed].unique().tolist()
    shared = keys["number"][gaps.between(pd.Timedelta(0), _SOONEST_RESTART, "right")].unique().tolist()
    if "vessel" not in heats and len(shared) > max(_MANY_SHARED_NUMBERS, keys["number"].nunique() / 10):
        problem = (
            f"{len(shared):,} heat numbers, such as {quoted(shared[:3])}, have more than one tap time, as when two "
            f"vessels count their own heats. Name the column that tells them apart under [{unit.heading}.signals]: "
            'vessel = "…"'
        )
        if not is_table:
            raise InputError(f"{notes.source}: {problem}")
        notes.set_column_aside(problem, "vessel")
    reason = f"conflicting duplicates: more than one tap time for heat {quoted(numbers, 3)}"
    notes.count(heats.index.to_numpy()[disputed], reason, set_aside=True)
    return heats[~disputed], pd.factorize(heat.sort_index().to_numpy()[~disputed])[0]


def _collapsed(heats: pd.DataFrame, places: Integers, notes: Notes) -> pd.DataFrame:
    first = heats[~pd.Index(places).duplicated()]
    columns = {}
    for name in heats.columns.drop(["heat_id", "vessel"], errors="ignore"):
        columns[name], disputed = collapse(heats[name].to_numpy(), places, len(first))
        reason = f"conflicting duplicates for {quoted(heats['heat_id'][disputed].unique().tolist(), 3)}"
        notes.count(heats.index.to_numpy()[disputed], f"{reason}; neither value is taken", name)
    return first.assign(**columns)


def without_foreign_results(rows: pd.DataFrame, foreign: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Returns the rows less the results that name no vessel and lie nearest to another converter's heat."""
    times = rows.reindex(columns=["tapped_at", "lab_at", DATED]).apply(pd.to_datetime)
    unplaced = times["tapped_at"].isna() & (rows["vessel"].isna() if "vessel" in rows else True)
    results = pd.DataFrame({"number": plain_numbers(rows["heat_id"]), "at": times["lab_at"].fillna(times[DATED])})[
        unplaced
    ]
    own = rows[["heat_id", "tapped_at"]].dropna()
    heats = pd.concat([own.assign(own=True), foreign.assign(own=False)], ignore_index=True)
    pairs = results.reset_index().merge(heats.assign(number=plain_numbers(heats["heat_id"])), on="number")
    delay = pairs["at"] - pairs["tapped_at"]
    pairs["apart"] = delay.abs().mask(delay < -EARLIEST_SAMPLE, delay.abs() + _SOONEST_RESTART)
    # A heat of the other converter that is nearly as close leaves the result in doubt.
    rival = ~(pairs["apart"] > 3 * pairs.groupby("index")["apart"].transform("min") + EARLIEST_SAMPLE)
    unclear = rival & (pairs["own"].where(rival).groupby(pairs["index"]).transform("nunique") > 1)
    if numbers := pairs["heat_id"][unclear].unique().tolist():
        reason = f"several converters have heat {quoted(numbers, 3)}, and its result has no `vessel`"
        notes.say(reason, "p_pct", len(numbers))
    nearest = pairs.sort_values("apart").drop_duplicates("index")
    return rows.drop(index=[*nearest["index"][~nearest["own"]], *pairs["index"][unclear]])
