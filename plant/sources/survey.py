"""A first look at an export that no plant file describes yet: what kind of unit, which keys, which columns."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from plant.catalogue import CONVERTER_SIGNALS, FURNACE_SIGNALS
from plant.config import Converter, Furnace
from plant.entries import SourceColumn
from plant.errors import InputError
from plant.identity import DATED
from plant.sources.cells import Body, Cells, Grid, Mask, Notes, distinct
from plant.sources.checking import joined_values
from plant.sources.diagnosis import refusal
from plant.sources.header import Header, find_header
from plant.sources.keys import read_tags, read_texts
from plant.sources.layout import Layout, find_layout
from plant.sources.options import ReadOptions
from plant.sources.quality import is_code, quality_key
from plant.sources.samples import choose_sample_column, sample_candidates, sample_labels, turndown_labels
from plant.sources.values import SignalCells, measure
from plant.sources.vocabulary import furnace_meaning, meaning, recognise, split_unit
from plant.sources.zones import names_utc

type Kind = type[Furnace] | type[Converter]


@dataclass(frozen=True)
class Candidate:
    """A column or tag that is not a key."""

    name: str
    stated_unit: str
    values: pd.Series[float]
    """By heat number or by time as written, so that columns of different files and tags line up."""
    labels: Counter[str]
    """How often each text occurs in a column of heats."""


@dataclass(eq=False)
class Survey:
    grid: Grid
    kind: Kind
    keys: dict[str, str]
    """The header of each key found, `tag`, `value` and `sample` included."""
    guessed: set[str]
    """The keys that rest on their cells alone."""
    repeated: list[str]
    candidates: list[Candidate] = field(default_factory=list)
    grades: Counter[str] = field(default_factory=Counter)
    quality_codes: dict[str, Counter[str]] = field(default_factory=dict)
    """How often each code occurs, by the key of its quality columns."""
    samples: list[str] = field(default_factory=list)
    turndown_samples: list[str] | None = None


def kind_of(header: Header) -> Kind:
    """Returns the kind of unit that a grid's headers speak of."""
    of_furnace = sum(furnace_meaning(name) in FURNACE_SIGNALS for name in header.names)
    return Converter if header.meaning("heat_id") or len(header.meaning(*CONVERTER_SIGNALS)) > of_furnace else Furnace


def relevant_sheets(grids: list[Grid]) -> list[Grid]:
    """Returns the sheets that have heats, tags or a furnace's known signals, or else the fullest."""

    def has_unit(grid: Grid) -> bool:
        layout = find_layout(grid, Furnace(name=""))
        has_tags = layout.tall and (len(grids) == 1 or layout.tall.value_is_certain or layout.header.meaning("tag"))
        return bool(has_tags or {*map(furnace_meaning, layout.header.names)} & {"heat_id", *FURNACE_SIGNALS})

    return list(filter(has_unit, grids)) or [max(grids, key=lambda grid: sum(map(len, find_header(grid).samples)))]


def survey(grid: Grid, options: ReadOptions) -> Survey:
    """Returns what a grid holds."""
    header = find_header(grid)
    kind = kind_of(header)
    keys, guessed = _find_keys(header, kind)
    # With the familiar columns listed, the layout is the one that an import will find.
    familiar = {
        name: at for at in range(len(header.names))[::-1] if (name := meaning(header.names[at])) in kind.catalogue
    }
    unit = kind(
        name="BF1" if kind is Furnace else "BOF1",
        signals={name: SourceColumn(column=header.names[at]) for name, at in (familiar | keys).items()},
    )
    layout = find_layout(grid, unit)
    layout.problems.clear()
    layout.keys = {key: at for key, at in (layout.keys | keys).items() if key not in ("crew", "lance", DATED)}
    if isinstance(unit, Converter) and "heat_id" in keys and not layout.samples and not familiar:
        layout.samples = sample_candidates(header, unit, layout.taken)
    columns = layout.keys | ({"tag": layout.tall.tag, "value": layout.tall.values[0]} if layout.tall else {})
    names = {key: header.names[at] for key, at in columns.items() if header.names[at]}
    found = Survey(grid, kind, names, guessed, [name for name in header.repeated if name in layout.unread])
    if header.names:
        body = grid.load(header.skip, len(header.names), range(len(header.names)), Notes(grid.source))
        _count_marks(found, layout, body, unit)
        found.candidates = _candidates(found, layout, body, unit, options)
    return found


def _find_keys(header: Header, kind: Kind) -> tuple[dict[str, int], set[str]]:
    def variety(position: int) -> tuple[int, bool]:
        return len(set(header.samples[position])), names_utc(header.names[position])

    keys = {key: max(named, key=variety) for key in kind.key_columns if (named := header.meaning(key))}
    guessed = set()
    if kind is Converter and "grade" not in keys:
        grades = [at for at in header.named("quality", "qualität") if header.holds(at, re.compile(r"[A-Z].*\d").search)]
        keys |= {"grade": grades[0]} if grades else {}
    main_time = "time" if kind is Furnace else "tapped_at"
    times = [position for position in header.time_columns if position not in keys.values()]
    if main_time not in keys and times:
        # Of a heat's several times, the last is nearest to its tap.
        keys[main_time] = times[0] if kind is Furnace else times[-1]
        if len(times) > 1 or meaning(header.names[times[0]]) not in ("time", "date"):
            guessed.add(main_time)
    if kind is Converter and "heat_id" not in keys:
        for position, cells in enumerate(header.samples):
            if position not in times and cells and len(set(cells)) == len(cells) and not any("." in c for c in cells):
                keys["heat_id"] = position
                guessed.add("heat_id")
                break
    return keys, guessed


def _counted(cells: Cells) -> Counter[str]:
    return Counter(filter(None, read_texts(cells)))


def _count_marks(found: Survey, layout: Layout, body: Body, unit: Furnace | Converter) -> None:
    for at in layout.quality:
        column, marks = layout.header.names[at], _counted(body.columns[at])
        if marks and all(map(is_code, marks)):
            found.quality_codes.setdefault(quality_key(column), Counter()).update(marks)
    if isinstance(unit, Converter) and "grade" in layout.keys:
        found.grades = _counted(body.columns[layout.keys["grade"]])


def _turndown_rows(found: Survey, layout: Layout, body: Body) -> Mask:
    """Returns the rows of turndown samples, or all rows where that is unknown."""
    if not layout.samples:
        return np.ones(len(body.rows), bool)
    heat_ids = read_texts(body.columns[layout.keys["heat_id"]])
    candidates = {at: sample_labels(read_texts(body.columns[at]), heat_ids) for at in layout.samples}
    taps = [read_texts(body.columns[at]) for at in layout.header.meaning("tapped_at")]
    heats = pd.factorize(pd.MultiIndex.from_arrays([heat_ids, *taps]))[0]
    position = choose_sample_column(candidates, layout.header.meaning("sample"), heats, by_variety=False)
    if position is None:
        return np.ones(len(body.rows), bool)
    labels, layout.keys["sample"], found.keys["sample"] = candidates[position], position, layout.header.names[position]
    found.samples, found.turndown_samples = sorted(set(labels) - {""}), turndown_labels(labels, heats, ())
    return pd.Index(labels).isin(found.turndown_samples or list(labels))


def _candidates(
    found: Survey, layout: Layout, body: Body, unit: Furnace | Converter, options: ReadOptions
) -> list[Candidate]:
    header, chosen = layout.header, _turndown_rows(found, layout, body)
    key = layout.keys.get("heat_id", layout.keys.get("time"))
    labels: pd.Index[Any] = pd.Index(body.rows)
    if key is not None and key not in layout.days:
        cells = body.columns[key]
        labels = pd.Index(
            pd.Series(read_texts(cells), dtype="str").str.lstrip("0")
            if found.kind is Converter
            else distinct(cells.as_text())[1]
        )
    signals, texts = [], {}
    if layout.tall:
        try:
            values = joined_values(found.grid, layout, layout.tall, body.columns, unit)
        except InputError:  # the draft leaves the choice open, and its rehearsal asks for it
            values = body.columns[layout.tall.values[0]]
            del found.keys["value"]
        tags, numbers = read_tags(body.columns[layout.tall.tag])
        for number, tag in enumerate(tags):
            at = np.flatnonzero((numbers == number) & chosen)
            units = [] if layout.tall.unit is None else distinct(body.columns[layout.tall.unit].take(at).as_text())[0]
            stated = split_unit(tag)[1] or next(filter(None, units), "") or recognise(tag)[1]
            signals.append(SignalCells(tag, stated, values.take(at), body.rows[at], at))
    else:
        at = np.flatnonzero(chosen)
        taken = {*layout.keys.values(), *layout.days.values(), *layout.own_times.values(), *layout.quality}
        for position in [each for each in range(len(header.names)) if each not in taken]:
            name, stated = header.names[position], header.units[position].strip("()[] ")
            signals.append(
                SignalCells(name, stated or recognise(name)[1], body.columns[position].take(at), body.rows[at], at)
            )
            texts[name] = _counted(body.columns[position].take(at)) if found.kind is Converter else Counter()
    # They are numbered, so that no column is taken for a known signal yet. WinCC's own rows start with a dollar.
    numbered = {
        str(n): each
        for n, each in enumerate(signals)
        if each.column[:1] not in "$" and each.column not in header.repeated
    }
    plain_unit = Furnace(name="", signals={name: SourceColumn(column=name) for name in numbered})
    measured, problems = measure(numbered, plain_unit, found.grid, options, Notes(found.grid.source))
    if problems:
        raise refusal(found.grid, layout, unit, list(problems.values())[:1])
    return [
        Candidate(
            each.column,
            each.stated_unit,
            pd.Series(each.values, labels[each.places], copy=False),
            texts.get(each.column, Counter()),
        )
        for each in measured.values()
    ]
