"""A first look at an export that no plant file describes yet: what kind of unit, which keys, which columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plant.catalogue import CONVERTER_SIGNALS, FURNACE_SIGNALS
from plant.config import Converter, Furnace, SourceColumn
from plant.sources.cells import Grid, Notes, distinct
from plant.sources.keys import read_texts
from plant.sources.layout import Header, Layout, find_header, find_layout, find_tag_columns, time_columns
from plant.sources.options import ReadOptions
from plant.sources.values import SignalCells, measure
from plant.sources.vocabulary import meaning, recognise, split_unit


@dataclass(frozen=True)
class Candidate:
    """A column or tag that is not a key."""

    name: str
    stated_unit: str
    values: "pd.Series[float]"
    """By heat number or by time as written, so that columns of different files and tags line up."""


@dataclass(frozen=True)
class Survey:
    grid: Grid
    kind: type[Furnace] | type[Converter]
    keys: dict[str, str]
    """The header of each key found, `tag` and `value` included."""
    guessed: set[str]
    """The keys that rest on their cells alone."""
    candidates: list[Candidate]
    repeated: list[str]


def kind_of(header: Header) -> type[Furnace] | type[Converter]:
    if header.meaning("heat_id") or len(header.meaning(*CONVERTER_SIGNALS)) > len(header.meaning(*FURNACE_SIGNALS)):
        return Converter
    return Furnace


def relevant_sheets(grids: list[Grid]) -> list[Grid]:
    """The sheet with the most familiar columns, and the others that have heats or a furnace's known signals."""
    headers = [find_header(grid) for grid in grids]

    def has_unit(header: Header) -> bool:
        return bool(header.meaning("heat_id", *FURNACE_SIGNALS) or find_tag_columns(header))

    if chosen := [grid for grid, header in zip(grids, headers, strict=True) if has_unit(header)]:
        return chosen
    return [max(zip(grids, headers, strict=True), key=lambda pair: sum(map(len, pair[1].samples)))[0]]


def survey(grid: Grid, options: ReadOptions) -> Survey:
    header = find_header(grid)
    kind = kind_of(header)
    keys, guessed = _find_keys(header, kind)
    layout = find_layout(
        grid, kind(name="", signals={key: SourceColumn(column=header.names[at]) for key, at in keys.items()})
    )
    keys = layout.keys | keys | (find_tag_columns(header) if kind is Furnace else {})
    names = {key: header.names[position] for key, position in keys.items()}
    candidates = _candidates(grid, layout, keys, options) if header.names else []
    return Survey(grid, kind, names, guessed, candidates, header.repeated)


def _find_keys(header: Header, kind: type[Furnace] | type[Converter]) -> tuple[dict[str, int], set[str]]:
    def variety(position: int) -> int:
        return len(set(header.samples[position]))

    keys = {key: max(named, key=variety) for key in kind.key_columns if (named := header.meaning(key))}
    guessed = set()
    main_time = "time" if kind is Furnace else "tapped_at"
    times = [position for position in time_columns(header) if position not in keys.values()]
    if main_time not in keys and times:
        # Of a heat's several times, the last is nearest to its tap.
        keys[main_time] = times[0] if kind is Furnace else times[-1]
        if len(times) > 1 or meaning(header.names[times[0]]) not in ("time", "date"):
            guessed.add(main_time)
    if kind is Converter and "heat_id" not in keys:
        for position, cells in enumerate(header.samples):
            if position not in times and cells and variety(position) == len(cells) and not any("." in c for c in cells):
                keys["heat_id"] = position
                guessed.add("heat_id")
                break
    return keys, guessed


def _candidates(grid: Grid, layout: Layout, keys: dict[str, int], options: ReadOptions) -> list[Candidate]:
    header, notes = layout.header, Notes(grid.source)
    named = [position for position, name in enumerate(header.names) if name or position in keys.values()]
    body = grid.load(header.skip, len(header.names), named, notes)
    key = keys.get("heat_id", keys.get("time"))
    labels: pd.Index[Any] = pd.Index(body.rows)
    if key is not None and not layout.days:
        labels = pd.Index(
            read_texts(body.columns[key], "") if "heat_id" in keys else distinct(body.columns[key].as_text())[1]
        )
    found = {}
    if "tag" in keys:
        tags, series = distinct(body.columns[keys["tag"]].as_text())
        for number, tag in enumerate(tags):
            at = np.flatnonzero(series == number)
            found[tag] = (split_unit(tag)[1], body.columns[keys["value"]].take(at), at)
    else:
        for position in sorted({*named} - {*keys.values(), *layout.keys.values(), *layout.days.values()}):
            found[header.names[position]] = (header.units[position], body.columns[position], np.arange(len(body.rows)))
    # Numbered, so that no column is taken for a known signal yet.
    signals = {
        str(number): SignalCells(name, stated.strip("()[] ") or recognise(name)[1], cells, body.rows[at], at)
        for number, (name, (stated, cells, at)) in enumerate(found.items())
        if name and name not in header.repeated
    }
    unit = Furnace(name="", signals={name: SourceColumn(column=name) for name in signals})
    return [
        Candidate(each.column, each.stated_unit, pd.Series(each.values, labels[each.places], copy=False))
        for each in measure(signals, unit, grid, options, notes).values()
    ]
