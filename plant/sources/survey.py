"""A first look at an export that no plant file describes yet: what kind of unit, which keys, which columns."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from plant.config import UNIT_KINDS, Furnace, Unit
from plant.entries import SourceColumn
from plant.errors import InputError
from plant.identity import DATED
from plant.sources.cells import Body, Cells, Grid, Mask, Notes, distinct
from plant.sources.checking import joined_values, tag_series
from plant.sources.diagnosis import refusal
from plant.sources.header import Header, find_header
from plant.sources.kinds import source_kind
from plant.sources.layout import Layout, find_layout
from plant.sources.magnitudes import usual_value
from plant.sources.options import ReadOptions, by_option
from plant.sources.quality import is_code, quality_key
from plant.sources.samples import Samples, find_samples, note_sample_columns
from plant.sources.values import Series, decimal_marks, measure
from plant.sources.vocabulary import furnace_meaning, meaning, recognise
from plant.sources.zones import names_utc


@dataclass(frozen=True)
class Candidate:
    """A column or tag that is not a key."""

    name: str
    stated_unit: str
    values: pd.Series[float]
    """By heat number or by time as written, so that columns of different files and tags line up."""
    labels: Counter[str]
    """How often each text occurs in a column of heats."""

    @property
    def usual(self) -> float:
        """The median, without zeros."""
        return usual_value(np.asarray(self.values, np.float64))


@dataclass(eq=False)
class Survey:
    """What one grid holds."""

    grid: Grid
    kind: type[Unit]
    keys: dict[str, str]
    """The header of each key found, `tag`, `value` and `sample` included."""
    guessed: set[str]
    """The keys that rest on their cells alone."""
    repeated: list[str]
    candidates: list[Candidate] = field(default_factory=list)
    grades: Counter[str] = field(default_factory=Counter)
    quality_codes: dict[str, Counter[str]] = field(default_factory=dict)
    """How often each code occurs, by the key of its quality columns."""
    samples: Samples | None = None


def _likeliest_kind(header: Header) -> type[Unit]:
    def evidence(kind: type[Unit]) -> tuple[bool, int]:
        meanings = list(map(source_kind(kind).DRAFT.meaning, header.names))
        return "heat_id" in meanings and "heat_id" in kind.key_columns, sum(each in kind.catalogue for each in meanings)

    return max(UNIT_KINDS, key=evidence)


def relevant_sheets(grids: list[Grid]) -> list[Grid]:
    """Returns the sheets that have heats, tags or a furnace's known signals, or else the fullest."""

    def has_unit(grid: Grid) -> bool:
        layout = find_layout(grid, Furnace(name=""))
        has_tags = layout.tall and (len(grids) == 1 or layout.tall.value_is_certain or layout.header.meaning("tag"))
        return bool(has_tags or {*map(furnace_meaning, layout.header.names)} & {"heat_id", *Furnace.catalogue})

    return list(filter(has_unit, grids)) or [max(grids, key=lambda grid: sum(map(len, find_header(grid).samples)))]


def survey(grid: Grid, options: ReadOptions) -> Survey:
    """Returns what a grid holds."""
    header = find_header(grid)
    kind = _likeliest_kind(header)
    keys, guessed = _find_keys(header, kind.key_columns)
    # With the familiar columns listed, the layout is the one that an import will find.
    familiar = {name: named[0] for name in kind.catalogue if (named := header.meaning(name))}
    listed = {name: SourceColumn(column=header.names[at]) for name, at in (familiar | keys).items()}
    unit = kind(name=f"{source_kind(kind).DRAFT.prefix}1", signals=listed)
    layout = find_layout(grid, unit)
    layout.problems.clear()
    layout.keys = {key: at for key, at in (layout.keys | keys).items() if key not in ("crew", "lance", DATED)}
    if "heat_id" in keys and not layout.samples and not familiar:
        note_sample_columns(layout, None)
    columns = layout.keys | ({"tag": layout.tall.tag, "value": layout.tall.values[0]} if layout.tall else {})
    names = {key: header.names[at] for key, at in columns.items() if header.names[at]}
    found = Survey(grid, kind, names, guessed, [name for name in header.repeated if name in layout.unread])
    if header.names:
        body = grid.load(header.skip, len(header.names), range(len(header.names)), Notes(grid.source))
        _count_marks(found, layout, body)
        found.candidates = _candidates(found, layout, body, unit, options)
    return found


def _find_keys(header: Header, wanted: tuple[str, ...]) -> tuple[dict[str, int], set[str]]:
    def variety(position: int) -> tuple[int, bool]:
        return len(set(header.samples[position])), names_utc(header.names[position])

    keys, guessed = {key: max(named, key=variety) for key in wanted if (named := header.meaning(key))}, set()
    grades = [at for at in header.named("quality", "qualität") if header.holds(at, re.compile(r"[A-Z].*\d").search)]
    if "grade" in wanted and grades:
        keys.setdefault("grade", grades[0])
    times = [position for position in header.time_columns if position not in keys.values()]
    # Of a heat's several times, the last is nearest to its tap.
    for key, choice in (("time", 0), ("tapped_at", -1)):
        if key in wanted and key not in keys and times:
            keys[key] = times[choice]
            if len(times) > 1 or meaning(header.names[times[0]]) not in ("time", "date"):
                guessed.add(key)
    unique = [at for at, cells in enumerate(header.samples) if 0 < len(set(cells)) == len(cells) and at not in times]
    numbers = [at for at in unique if not any("." in cell for cell in header.samples[at])]
    if "heat_id" in wanted and "heat_id" not in keys and numbers:
        keys["heat_id"] = numbers[0]
        guessed.add("heat_id")
    return keys, guessed


def _counted(cells: Cells) -> Counter[str]:
    return Counter(filter(None, cells.names()))


def _count_marks(found: Survey, layout: Layout, body: Body) -> None:
    for at in layout.quality:
        column, marks = layout.header.names[at], _counted(body.columns[at])
        if marks and all(map(is_code, marks)):
            found.quality_codes.setdefault(quality_key(column), Counter()).update(marks)
    if "grade" in layout.keys:
        found.grades = _counted(body.columns[layout.keys["grade"]])


def _turndown_rows(found: Survey, layout: Layout, body: Body) -> Mask:
    """Returns the rows of turndown samples, or all rows where that is unknown."""
    if layout.samples:
        numbers = body.columns[layout.keys["heat_id"]].names()
        labels = {at: body.columns[at].names() for at in layout.samples}
        taps = [body.columns[at].names() for at in layout.header.meaning("tapped_at")]
        heats = pd.factorize(pd.MultiIndex.from_arrays([numbers, *taps]))[0]
        found.samples = find_samples(labels, layout.named_samples, numbers, heats, (), variety=inf)
    if not (samples := found.samples):
        return np.ones(len(body.rows), bool)
    layout.keys["sample"], found.keys["sample"] = samples.position, layout.header.names[samples.position]
    return pd.Index(samples.labels).isin(samples.turndown or samples.labels)


def _series(found: Survey, layout: Layout, body: Body, unit: Unit) -> list[Series]:
    """Returns each tag's cells, or those of each column that has no other purpose."""
    header, chosen = layout.header, _turndown_rows(found, layout, body)
    if not layout.tall:
        taken = {*layout.keys.values(), *layout.days.values(), *layout.own_times.values(), *layout.quality}
        every_row, free = np.arange(len(body.rows)), [at for at in body.columns if at not in taken]
        return [Series(header.names[at], header.units[at], body.columns[at], every_row).only(chosen) for at in free]
    try:
        values = joined_values(found.grid, layout, layout.tall, body.columns, unit)
    except InputError:  # the draft leaves the choice open, and its rehearsal asks for it
        values = body.columns[layout.tall.values[0]]
        del found.keys["value"]
    tags, numbers = body.columns[layout.tall.tag].tags()
    return [tag_series(tag, (numbers == number) & chosen, values, layout, body) for number, tag in enumerate(tags)]


def _candidates(found: Survey, layout: Layout, body: Body, unit: Unit, options: ReadOptions) -> list[Candidate]:
    labels: pd.Index[Any] = pd.Index(body.rows)
    if "heat_id" in layout.keys:
        labels = pd.Index(body.columns[layout.keys["heat_id"]].names(), dtype="str").str.lstrip("0")
    elif "time" in layout.keys and layout.keys["time"] not in layout.days:
        labels = pd.Index(distinct(body.columns[layout.keys["time"]].as_text())[1])
    # They are numbered, so that no column is taken for a known signal yet. WinCC's own rows start with a dollar.
    signals = {
        str(number): replace(each, stated_unit=each.stated_unit.strip("()[] ") or recognise(each.column)[1])
        for number, each in enumerate(_series(found, layout, body, unit))
        if each.column[:1] not in "$" and each.column not in layout.header.repeated
    }
    has_texts = unit.categories and not layout.tall
    texts = {name: _counted(each.cells) if has_texts else Counter() for name, each in signals.items()}
    unknown = found.kind(name=unit.name, signals={name: SourceColumn(column=name) for name in signals})
    marks, problems = decimal_marks(signals, body.rows, unknown, found.grid, options.decimal)
    if problems:
        raise refusal(found.grid, layout, unit, list(problems.values())[:1], by_option("decimal"))
    measured = measure(signals, marks, body.rows, dict.fromkeys(signals, np.arange(len(labels))), unknown, Notes(""))
    return [
        Candidate(each.column, each.stated_unit, pd.Series(each.values, labels[each.places]), texts[name])
        for name, each in measured.items()
    ]
