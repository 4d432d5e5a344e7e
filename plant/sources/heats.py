"""Heats and lab results from a grid, and from several grids together. The store joins results to their heats."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.config import Converter
from plant.errors import InputError
from plant.identity import DATED, FILE_ORDINAL, P_ABOVE, SAME_TAP_WITHIN, folded, plain_number
from plant.records import Batch
from plant.sources.cells import Notes, Texts, quoted
from plant.sources.checking import GridReader, Part, Series
from plant.sources.duplicates import collapse
from plant.sources.keys import read_texts
from plant.sources.layout import LAB_SIGNALS
from plant.sources.samples import choose_sample_column, sample_labels, turndown_labels

_TIMES = ("tapped_at", "lab_at", DATED)
_RESULT = ["p_pct", P_ABOVE, "lab_at"]
_LONGEST_BLOW = pd.Timedelta(minutes=25)
"""A turndown sample is analysed no earlier than this before the tap."""
_SOONEST_RESTART = pd.Timedelta(days=20)
"""No plant starts its heat numbers again sooner than each month."""
_MANY_SHARED_NUMBERS = 10
"""More heats than this with two tap times are no slip of the hand."""


def read_heats(reader: GridReader, unit: Converter) -> Part:
    """Returns a row for each row of the grid that is kept, under its row number."""
    keys, layout = reader.keys, reader.layout
    series = reader.series()
    columns: dict[str, NDArray[Any]] = {"heat_id": keys.heat_ids(), **read_labels(reader, unit)}
    if "tapped_at" in layout.keys:
        columns["tapped_at"] = keys.times(layout.keys["tapped_at"], reader.now)
    columns |= keys.lab_times()
    foreign = _leave_other_vessels(reader, unit, columns)
    if layout.samples:
        series = _turndown_only(reader, unit, series, columns)
    kept = np.flatnonzero(keys.kept)
    rows = pd.DataFrame({name: values[kept] for name, values in columns.items()}, reader.body.rows[kept])
    return Part(reader.grid.source, with_signals(rows, reader, series), reader.notes.remarks, foreign)


def read_labels(reader: GridReader, unit: Converter) -> dict[str, Texts]:
    """Returns the grade and the categories of each row, None where blank."""
    labels = {}
    for name in [name for name in ("grade", *unit.categories) if name in reader.layout.keys]:
        position = reader.layout.keys[name]
        texts = pd.Series(read_texts(reader.body.columns[position]), dtype=object)
        if name == "grade":
            texts = texts.map({text: unit.grade_name(text) for text in texts.dropna().unique()})
        elif (
            not (name in unit.signals and unit.signals[name].category)
            and texts.astype("str").str.fullmatch(r"\d+[.,]\d+").mean() > 0.5
        ):
            column = reader.layout.header.names[position]
            problem = (
                f"Column {column!r} holds measurements, and {name} is a category. Under "
                f"[converters.{unit.name}.signals], "
                f'write {name} = {{ column = "{column}", category = false }}'
            )
            reader.refuse({name: problem} if name in unit.signals else {})
            continue
        labels[name] = np.where(texts.isna(), np.array(None), texts)
    return labels


def with_signals(rows: pd.DataFrame, reader: GridReader, series: dict[str, Series]) -> pd.DataFrame:
    """Returns the kept rows with a column for each signal, and with `p_above` beside P."""
    kept = np.flatnonzero(reader.keys.kept)
    places = {name: np.flatnonzero(each.chosen[kept]) for name, each in series.items()}
    cells = {name: reader.cells(each, kept[places[name]], places[name]) for name, each in series.items()}
    columns = {}
    for name, each in reader.checked(cells, len(kept)).items():
        columns[name] = pd.Series(each.values, rows.index[each.places])
        if name == "p_pct":
            columns[P_ABOVE] = pd.Series(each.above, rows.index[each.places], float).where(columns[name].notna())
    return rows.join(pd.DataFrame(columns)) if columns else rows


def _leave_other_vessels(reader: GridReader, unit: Converter, columns: dict[str, NDArray[Any]]) -> pd.DataFrame | None:
    """Keeps only the rows of the converter's `vessels`, and returns the heats of the others."""
    if not unit.vessels or "vessel" not in columns:
        return None
    keys, vessels = reader.keys, _plain(pd.Series(columns["vessel"]))
    if "tapped_at" in columns:
        keys.set_aside((vessels == "").to_numpy(), "no vessel, so that it could be any converter's")
    others = keys.kept & ~vessels.isin(["", *_plain(pd.Series(unit.vessels))]).to_numpy()
    keys.kept &= ~others
    if others.any() and not keys.kept.any() and not reader.excerpt:
        seen = quoted(sorted(set(columns["vessel"][others])))
        reader.refuse({"vessel": f"It has no row of vessel {quoted(unit.vessels)}, only of {seen}. Check `vessels`."})
    return (
        pd.DataFrame({key: columns[key][others] for key in ("heat_id", "tapped_at")})
        if "tapped_at" in columns
        else None
    )


def _turndown_only(
    reader: GridReader, unit: Converter, series: dict[str, Series], columns: dict[str, NDArray[Any]]
) -> dict[str, Series]:
    """Returns the series without the analyses of other samples than the turndown sample."""
    layout, kept = reader.layout, reader.keys.kept
    candidates = {at: sample_labels(read_texts(reader.body.columns[at]), columns["heat_id"]) for at in layout.samples}
    # A number may come again next year or in another vessel, and then is another heat.
    heats = pd.DataFrame({key: columns[key] for key in ("heat_id", "vessel", "tapped_at") if key in columns})
    for key in [key for key in ("lab_at", DATED) if key in columns][-1:]:
        heats["month"] = columns[key].astype("datetime64[M]").astype(np.int64)
    identities = heats.groupby(list(heats), dropna=False).ngroup().to_numpy()[kept]
    named = [*layout.header.named(unit.sample_column), *layout.header.meaning("sample")]
    position = choose_sample_column(
        {at: each[kept] for at, each in candidates.items()}, named, identities, by_variety=True
    )
    if position is None:
        return series
    column, labels = layout.header.names[position], candidates[position]
    kinds = sorted(set(labels[kept]) - {""})
    counted = turndown_labels(labels[kept], identities, unit.turndown_samples)
    if counted is None or (not counted and kinds and not reader.excerpt):
        problem = (
            f"Column {column!r} tells the samples {quoted(kinds, 10)} apart, and nothing says which was taken at "
            f'turndown. Under [converters.{unit.name}], write sample_column = "{column}" and turndown_samples = ["…"], '
            f'or ignored_columns = ["{column}"] if the latest analysis of any sample should count.'
        )
        reader.refuse({"p_pct": problem})
    is_turndown = pd.Index(labels).isin(counted or [])
    if not unit.turndown_samples and (others := [kind for kind in kinds if kind not in (counted or [])]):
        reader.notes.say(f"not taken at turndown, and not read: samples {quoted(others)}", "p_pct")
    if "tapped_at" not in columns:
        kept &= is_turndown
    if "lab_at" in columns:
        columns["lab_at"][~is_turndown] = np.datetime64("NaT", "us")
    return series | {
        name: replace(series[name], chosen=series[name].chosen & is_turndown) for name in series.keys() & LAB_SIGNALS
    }


def _plain(texts: pd.Series[Any]) -> pd.Series[str]:
    texts = texts.astype("str").fillna("")
    return texts.map({text: plain_number(folded(text)) for text in texts.unique()}).astype("str")


def merge_heats(parts: Sequence[Part], unit: Converter, is_table: bool = False) -> Part:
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
    foreign = [part.foreign_heats for part in parts if part.foreign_heats is not None]
    return Part(notes.source, pd.concat([heats, results]), notes.remarks, pd.concat(foreign) if foreign else None)


def _without_disputed_taps(
    heats: pd.DataFrame, notes: Notes, unit: Converter, is_table: bool
) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Returns the heats that have one tap time, and the place of each row among them."""
    vessels = _plain(heats["vessel"]) if "vessel" in heats else ""
    keys = pd.DataFrame({"number": _plain(heats["heat_id"]), "vessel": vessels, "tap": heats["tapped_at"]})
    keys = keys.reset_index(drop=True).sort_values(["number", "vessel", "tap"])
    gaps = keys.groupby(["number", "vessel"])["tap"].diff()
    heat = (~(gaps <= SAME_TAP_WITHIN)).cumsum()
    disputed = heat.isin(heat[gaps.between(pd.Timedelta(0), SAME_TAP_WITHIN, "right")]).sort_index().to_numpy()
    numbers = heats["heat_id"][disputed].unique().tolist()
    shared = keys["number"][gaps.between(pd.Timedelta(0), _SOONEST_RESTART, "right")].unique().tolist()
    if "vessel" not in heats and len(shared) > max(_MANY_SHARED_NUMBERS, keys["number"].nunique() / 10):
        problem = (
            f"{len(shared):,} heat numbers, such as {quoted(shared[:3])}, have more than one tap time, as when "
            f"two vessels "
            f"count their own heats. Name the column that tells them apart under [converters.{unit.name}.signals]: "
            f'vessel = "…"'
        )
        if not is_table:
            raise InputError(f"{notes.source}: {problem}")
        notes.set_column_aside(problem, "vessel")
    reason = f"conflicting duplicates: more than one tap time for heat {quoted(numbers, 3)}"
    notes.count(heats.index.to_numpy()[disputed], reason, set_aside=True)
    return heats[~disputed], pd.factorize(heat.sort_index().to_numpy()[~disputed])[0]


def _collapsed(heats: pd.DataFrame, places: NDArray[np.int64], notes: Notes) -> pd.DataFrame:
    first = heats[~pd.Index(places).duplicated()]
    columns = {}
    for name in heats.columns.drop(["heat_id", "vessel"], errors="ignore"):
        columns[name], disputed = collapse(heats[name].to_numpy(), places, len(first))
        where = quoted(heats["heat_id"][disputed].unique().tolist(), 3)
        notes.count(
            heats.index.to_numpy()[disputed], f"conflicting duplicates for {where}; neither value is taken", name
        )
    return first.assign(**columns)


def heats_batch(parts: Sequence[Part], unit: Converter) -> Batch:
    """Returns the batch of these merged parts, in which a later part corrects an earlier one."""
    notes = Notes(parts[0].source, [remark for part in parts for remark in part.remarks])
    rows = pd.concat(
        [part.rows.assign(**{FILE_ORDINAL: number}) for number, part in enumerate(parts)], ignore_index=True
    )
    if foreign := [part.foreign_heats for part in parts if part.foreign_heats is not None]:
        rows = _without_foreign_results(rows, pd.concat(foreign), notes)
    texts = ["grade", *(name for name in unit.categories if name in rows)]
    signals = [name for name in unit.measured if name in rows and name != "p_pct"]
    rows = rows.reindex(columns=["heat_id", *_TIMES, *texts, FILE_ORDINAL, P_ABOVE, "p_pct", *signals])
    rows = rows.assign(
        **{name: pd.to_datetime(rows[name], utc=True).dt.as_unit("us") for name in _TIMES},
        **{name: rows[name].astype("str").fillna("") for name in ("heat_id", *texts)},
        **{name: rows[name].astype(float) for name in ("p_pct", *signals)},
        **{P_ABOVE: rows[P_ABOVE] == 1},
    )
    says_something = rows[["tapped_at", "p_pct", *signals]].notna().any(axis=1) | (rows[texts] != "").any(axis=1)
    return Batch(rows[says_something].sort_values("tapped_at", kind="stable", ignore_index=True), notes.remarks)


def _without_foreign_results(rows: pd.DataFrame, foreign: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Returns the rows less the results that name no vessel and lie nearest to another converter's heat."""
    times = rows.reindex(columns=list(_TIMES)).apply(pd.to_datetime)
    unplaced = times["tapped_at"].isna() & (rows["vessel"].isna() if "vessel" in rows else True)
    results = pd.DataFrame({"number": _plain(rows["heat_id"]), "at": times["lab_at"].fillna(times[DATED])})[unplaced]
    heats = pd.concat(
        [rows[["heat_id", "tapped_at"]].dropna().assign(own=True), foreign.assign(own=False)], ignore_index=True
    )
    pairs = results.reset_index().merge(heats.assign(number=_plain(heats["heat_id"])), on="number")
    delay = pairs["at"] - pairs["tapped_at"]
    pairs["apart"] = delay.abs().mask(delay < -_LONGEST_BLOW, delay.abs() + _SOONEST_RESTART)
    # A heat of the other converter that is nearly as close leaves the result in doubt.
    rival = ~(pairs["apart"] > 3 * pairs.groupby("index")["apart"].transform("min") + _LONGEST_BLOW)
    unclear = rival & (pairs["own"].where(rival).groupby(pairs["index"]).transform("nunique") > 1)
    if numbers := pairs["heat_id"][unclear].unique().tolist():
        reason = f"several converters have heat {quoted(numbers, 3)}, and its result has no `vessel`"
        notes.say(reason, "p_pct", len(numbers))
    nearest = pairs.sort_values("apart").drop_duplicates("index")
    return rows.drop(index=[*nearest["index"][~nearest["own"]], *pairs["index"][unclear]])
