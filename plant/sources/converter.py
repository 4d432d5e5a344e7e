"""A converter's heats and lab results from files and tables, as `plant.sources.kinds.SourceKind` asks for them.

The store joins results to their heats.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.catalogue import LAB_SIGNALS
from plant.config import Converter
from plant.errors import InputError
from plant.identity import DATED, FILE_ORDINAL, P_ABOVE, plain_number
from plant.records import Batch
from plant.sources.cells import Mask, Notes, Texts, quoted
from plant.sources.checking import GridReader, Part
from plant.sources.heat_merging import merge, plain_numbers, without_foreign_results
from plant.sources.kinds import DraftRules
from plant.sources.layout import Layout, source_names
from plant.sources.quality import declared_marks, is_code, is_verdict
from plant.sources.samples import SEVERAL, find_samples, note_sample_columns
from plant.sources.vocabulary import meaning, plain
lazy from plant.sources.pulling import Feed

type Columns = dict[str, NDArray[Any]]

_TIMES = ("tapped_at", "lab_at", DATED)
DRAFT = DraftRules(
    prefix="BOF",
    meaning=meaning,
    target="p_pct",
    gives_target=lambda signals: "p_pct" in signals,
    no_target="end-point P. Rename its line `p_pct`, or add the lab's file.",
    suspicious=0.8,  # no input of a blow explains P this well
    lab_signals=LAB_SIGNALS,
    lab_keys=lambda tables: {"lab_table": tables[0]},
    lab_note="may be known only with or after the lab's P",
)


def complete_layout(layout: Layout, unit: Converter) -> None:
    """Finds the tap time, the samples and a result's date, and keeps the quality columns that judge results."""
    header = layout.header
    # The lone time in a file of lab results is not the tap's, so it is never assumed there.
    if layout.signals.keys() - LAB_SIGNALS:
        layout.assume_time("tapped_at", header.meaning("tapped_at", "time", "date"))
    if "heat_id" in layout.keys and ("p_pct" in layout.signals or layout.tall):
        note_sample_columns(layout, unit.sample_column)
    # Beside heats, "quality" is often the grade and "status" a stage of the work.
    only_results = "tapped_at" not in layout.keys and layout.signals.keys() <= LAB_SIGNALS
    layout.quality = {
        at: judged
        for at, judged in layout.quality.items()
        if "valid" in (name := plain(header.names[at]))
        or declared_marks(header.names[at], unit)
        or (only_results and ("qualit" not in name or header.holds(at, lambda cell: is_code(cell) or is_verdict(cell))))
    }
    if not layout.keys.keys() & {"tapped_at", "lab_at"}:
        times = [at for at in header.time_columns if at not in layout.taken]
        layout.assume(DATED, [at for at in header.meaning("lab_at", "tapped_at") if at in times][:1] or times[:1])


def read(reader: GridReader, unit: Converter) -> Part:
    """Returns a row for each row of the grid that is kept, under its row number."""
    keys, layout, series = reader.keys, reader.layout, reader.series()
    columns: Columns = {"heat_id": keys.heat_ids(), **_labels(reader, unit)}
    if "tapped_at" in layout.keys:
        columns["tapped_at"] = keys.times(layout.keys["tapped_at"], reader.now)
    columns |= keys.lab_times()
    others = _leave_other_vessels(reader, unit, columns)
    if layout.samples:
        is_turndown = _turndown_rows(reader, unit, columns)
        series |= {name: series[name].only(is_turndown) for name in series.keys() & LAB_SIGNALS}
        if "tapped_at" not in columns:
            keys.kept &= is_turndown
        if "lab_at" in columns:
            columns["lab_at"][~is_turndown] = np.datetime64("NaT", "us")
    rows = pd.DataFrame(columns, reader.body.rows)
    foreign = [rows.loc[others, ["heat_id", "tapped_at"]]] if others is not None and "tapped_at" in rows else []
    return Part(reader.grid.source, reader.by_row(rows, series), reader.notes.remarks, foreign)


def read_labels(reader: GridReader, unit: Converter) -> pd.DataFrame:
    """Returns each plan's grade, and its categories and heat number if the file has them."""
    labels = pd.DataFrame({"grade": None, **_labels(reader, unit)}, reader.body.rows).astype("str").fillna("")
    if "heat_id" in reader.layout.keys:
        labels["heat_id"] = reader.body.columns[reader.layout.keys["heat_id"]].names()
    return labels


def _labels(reader: GridReader, unit: Converter) -> dict[str, Texts]:
    """Returns the grade and the categories of each row, None where blank."""
    labels = {}
    for name in [name for name in ("grade", *unit.categories) if name in reader.layout.keys]:
        position, source = reader.layout.keys[name], unit.signals.get(name)
        texts = pd.Series(reader.body.columns[position].names(), dtype=object)
        if name == "grade":
            texts = texts.map({text: unit.grade_name(text) for text in texts.dropna().unique()})
        elif not (source and source.category) and texts.astype("str").str.fullmatch(r"\d+[.,]\d+").mean() > 0.5:
            column = reader.layout.header.names[position]
            problem = (
                f"Column {column!r} holds measurements, and {name} is a category. Under [{unit.heading}.signals], "
                f'write {name} = {{ column = "{column}", category = false }}'
            )
            reader.refuse({name: problem} if source else {})
            continue
        labels[name] = np.where(texts.isna(), np.array(None), texts)
    return labels


def _leave_other_vessels(reader: GridReader, unit: Converter, columns: Columns) -> Mask | None:
    """Keeps only the rows of the converter's `vessels`, if it has any, and returns those of the others."""
    if not unit.vessels or "vessel" not in columns:
        return None
    keys, vessels = reader.keys, plain_numbers(columns["vessel"])
    if "tapped_at" in columns:
        keys.set_aside((vessels == "").to_numpy(), "no vessel, so that it could be any converter's")
    others = keys.kept & ~vessels.isin(["", *plain_numbers(unit.vessels)]).to_numpy()
    keys.kept &= ~others
    if others.any() and not keys.kept.any() and not reader.excerpt:
        seen = quoted(sorted(set(columns["vessel"][others])))
        reader.refuse({"vessel": f"It has no row of vessel {quoted(unit.vessels)}, only of {seen}. Check `vessels`."})
    return others


def _turndown_rows(reader: GridReader, unit: Converter, columns: Columns) -> Mask:
    """Returns the rows of turndown samples, or all rows if no column tells samples apart."""
    layout, kept, is_turndown = reader.layout, reader.keys.kept, np.ones(len(reader.body.rows), bool)
    # A number may come again next year or in another vessel, and then is another heat.
    keys = pd.DataFrame({key: columns[key] for key in ("heat_id", "vessel", "tapped_at") if key in columns})
    for key in [key for key in ("lab_at", DATED) if key in columns][-1:]:
        keys["month"] = columns[key].astype("datetime64[M]").astype(np.int64)
    heats = np.asarray(keys.groupby(list(keys), dropna=False).ngroup(), np.int64)[kept]
    numbers, labels = columns["heat_id"][kept], {at: reader.body.columns[at].names()[kept] for at in layout.samples}
    samples = find_samples(labels, layout.named_samples, numbers, heats, unit.turndown_samples, SEVERAL)
    if samples is None:
        return is_turndown
    column, kinds, counted = layout.header.names[samples.position], samples.kinds, samples.turndown or []
    if samples.turndown is None or (not counted and kinds and not reader.excerpt):
        problem = (
            f"Column {column!r} tells the samples {quoted(kinds, 10)} apart, and nothing says which was taken at "
            f'turndown. Under [{unit.heading}], write sample_column = "{column}" and turndown_samples = ["…"], '
            f'or ignored_columns = ["{column}"] if the latest analysis of any sample should count.'
        )
        reader.refuse({"p_pct": problem})
    if not unit.turndown_samples and (others := [kind for kind in kinds if kind not in counted]):
        reader.notes.say(f"not taken at turndown, and not read: samples {quoted(others)}", "p_pct")
    is_turndown[kept] = pd.Index(samples.labels).isin(counted)
    return is_turndown


def batch(parts: Sequence[Part], unit: Converter) -> Batch:
    """Returns the batch of these merged parts, in which a later part corrects an earlier one."""
    notes = Notes(parts[0].source, [remark for part in parts for remark in part.remarks])
    numbered = [part.rows.assign(**{FILE_ORDINAL: number}) for number, part in enumerate(parts)]
    rows = pd.concat(numbered, ignore_index=True)
    if foreign := [heats for part in parts for heats in part.foreign_heats]:
        rows = without_foreign_results(rows, pd.concat(foreign), notes)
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


def pull(feed: Feed, unit: Converter) -> Batch:
    """Returns the heats that are recent or have a recent result, and all results under their numbers."""
    main, lab = feed.main, feed.open_further(unit.lab_table) if unit.lab_table else None
    heats, recent = main.table.identifier, main.since("tapped_at", feed.since)
    if feed.since and "lab_at" in main.layout.keys:
        recent = t"{recent:q} or {main.since('lab_at', feed.since):q}"
    if lab and feed.since:
        numbers = t"select {main.number:q} from {heats:i} where {recent:q}"
        if "lab_at" in lab.layout.keys:
            reported = lab.since("lab_at", feed.since)
            numbers += t" union select {lab.number:q} from {lab.table.identifier:i} where {reported:q}"
        # Last year's heat of the same number comes too, so that each result finds its own.
        recent = t"{main.number:q} in ({numbers:q})"
    where = t"{main.since('tapped_at', None):q} and ({recent:q})"
    found, parts = {*main.layout.keys, *main.layout.signals}, [read(feed.reader(main, where), unit)]
    if lab:
        if "tapped_at" in lab.layout.keys:  # the heats' own table says when they were tapped
            lab.layout.keys[DATED] = lab.layout.keys.pop("tapped_at")
        of_heats = t"{lab.number:q} in (select {main.number:q} from {heats:i} where {where:q})"
        of_heats, signals = feed.known_tags(lab, of_heats)
        parts.append(read(feed.reader(lab, of_heats), unit))
        found |= signals
    missing = [name for name in dict.fromkeys(("p_pct", *unit.signals)) if name not in found]
    if "vessel" in missing or (unit.vessels and "vessel" not in found):  # without it, heats would be mixed
        raise InputError(main.lacks([source_names(unit)["vessel"]]))
    for name in missing:
        feed.name_missing(lab if lab and not lab.layout.tall and name in ("p_pct", "lab_at") else main, name)
    pulled = batch([merge(parts, unit, is_table=True)], unit)
    # The result of a heat that is not finished, or was set aside, waits with it.
    numbers_read = pulled.rows["heat_id"].map(plain_number)
    return replace(pulled, rows=pulled.rows[numbers_read.isin(numbers_read[pulled.rows["tapped_at"].notna()])])
