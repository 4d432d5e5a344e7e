"""The one path from a grid of cells to checked rows, for files and database tables alike."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.config import Furnace, Unit
from plant.sources.cells import Cells, Grid, Integers, Mask, Notes, distinct, quoted
from plant.sources.diagnosis import refusal
from plant.sources.keys import KeyReader, read_texts
from plant.sources.layout import Layout, match_names
from plant.sources.limits import MAX_VALUES, refuse_past
from plant.sources.magnitudes import Measured, convert_and_check
from plant.sources.merging import Part, collapse, name_rows
from plant.sources.options import ReadOptions
from plant.sources.values import SignalCells, measure
from plant.sources.vocabulary import split_unit

_MANY_CONFLICTS = 20
_BAD_QUALITY = r"^(bad|invalid|error|fail|schlecht|坏)"
_OPC_GOOD = "192"
_OPC_UNCERTAIN = 64


def _is_bad(quality: Cells) -> Mask:
    """OPC numbers good readings 192 and bad ones below 64. Where no 192 appears, 0 may as well mean good."""
    marks, places = distinct(quality.as_text())
    is_opc = _OPC_GOOD in marks
    bad = [
        bool(re.match(_BAD_QUALITY, mark, re.IGNORECASE))
        or (is_opc and mark.isdecimal() and int(mark) < _OPC_UNCERTAIN)
        for mark in marks
    ]
    return np.array(bad, np.bool_).take(places)


class GridReader:
    """Reads one grid, once. An `excerpt` is a few days of a feed, too little to judge every unit by."""

    def __init__(self, grid: Grid, layout: Layout, unit: Unit, options: ReadOptions, excerpt: bool = False) -> None:
        self.grid, self.layout, self.unit, self.options, self.excerpt = grid, layout, unit, options, excerpt
        if layout.problems:
            raise refusal(grid, layout, unit, layout.problems)
        self.notes = Notes(grid.source)
        if unread := layout.unread:
            self.notes.say(f"not read, being neither known nor listed: {quoted(unread, 60)}", count=len(unread))
        if repeated := layout.header.repeated:
            self.notes.say(f"a repeated header, not read: {quoted(repeated)}", count=len(repeated))
        self.body = grid.load(layout.header.skip, len(layout.header.names), layout.positions, self.notes)
        self.keys = KeyReader(grid, layout, self.body, unit, options, self.notes, np.ones(len(self.body.rows), bool))

    def read(self) -> Part:
        rows = self._readings() if isinstance(self.unit, Furnace) else self._heats()
        return Part(self.grid.source, rows, self.notes.remarks)

    def plans(self) -> Part:
        """Rows that need no time or heat number, in the file's order."""
        kept = np.flatnonzero(np.any([cells.filled() for cells in self.body.columns.values()], axis=0))
        texts = self._text_keys(kept, "heat_id", "grade")
        places = np.arange(len(kept))
        rows = self._frame(pd.Index(self.body.rows[kept], name="row"), self._measure(self._columns(kept, places)))
        return Part(self.grid.source, rows.assign(**texts), self.notes.remarks)

    def _readings(self) -> pd.DataFrame:
        tags: list[str] = []
        series = None
        if "tag" in self.layout.keys:
            tags, series = distinct(self.body.columns[self.layout.keys["tag"]].as_text())
        times = self.keys.times("time", series)
        signals = self._known_tags(tags, series) if series is not None else {}
        kept = np.flatnonzero(self.keys.kept)
        moments, places = np.unique(times[kept], return_inverse=True)
        index = pd.DatetimeIndex(moments, name="time").tz_localize("UTC")
        if series is None:
            return self._frame(index, self._measure(self._columns(kept, places)))
        cells, value = {}, self.layout.keys["value"]
        for name, numbers in signals.items():
            own = np.isin(series[kept], numbers)
            tag, at = tags[numbers[0]], kept[own]
            stated = split_unit(tag)[1] or self.layout.header.units[value]
            cells[name] = SignalCells(tag, stated, self.body.columns[value].take(at), self.body.rows[at], places[own])
        return self._frame(index, self._measure(cells))

    def _known_tags(self, tags: list[str], series: Integers) -> dict[str, list[int]]:
        """The numbers of each signal's tags. Leaves out the rows of other tags, and those marked bad."""
        signals = {name: found for name, found in match_names(tags, self.unit).items() if name != "time"}
        listed = np.isin(series, [number for numbers in signals.values() for number in numbers])
        unknown = [tags[number] for number in np.unique(series[self.keys.kept & ~listed])]
        if unknown and not signals:
            problem = f"None of its tags is known or listed: {quoted(unknown, 10)}. `tuyere init` drafts the list."
            raise refusal(self.grid, self.layout, self.unit, [problem])
        if unknown:
            self.notes.say(f"tags not read, being neither known nor listed: {quoted(unknown, 60)}", count=len(unknown))
        self.keys.kept &= listed
        if "quality" in self.layout.keys:
            self.keys.set_aside(_is_bad(self.body.columns[self.layout.keys["quality"]]), "marked as of bad quality")
        return signals

    def _heats(self) -> pd.DataFrame:
        heat_ids = self.keys.heat_ids()
        times = {}
        if "tapped_at" in self.layout.keys:
            times["tapped_at"] = self.keys.times("tapped_at")
            self._set_aside_reused_numbers(heat_ids, times["tapped_at"])
        if "lab_at" in self.layout.keys:
            times["lab_at"] = self.keys.lab_times()
        kept = np.flatnonzero(self.keys.kept)
        places, distinct_ids = pd.factorize(heat_ids[kept], sort=True)
        index = pd.Index(distinct_ids, dtype="str", name="heat_id")
        others = self._text_keys(kept, "grade") | {key: values[kept] for key, values in times.items()}
        measured = self._measure(self._columns(kept, places))
        if "lab_at" in others and "p_pct" in measured:
            self._keep_latest_analysis(measured["p_pct"], others["lab_at"])
        heats = self._frame(index, measured)
        for key, values in others.items():
            merged = self._merged(key, values, places, self.body.rows[kept], index)
            heats[key] = pd.to_datetime(merged, utc=True) if key in times else merged
        return heats

    def _text_keys(self, kept: Integers, *keys: str) -> dict[str, NDArray[Any]]:
        columns = {key: self.body.columns[self.layout.keys[key]] for key in keys if key in self.layout.keys}
        return {key: read_texts(cells, key)[kept] for key, cells in columns.items()}

    def _set_aside_reused_numbers(self, heat_ids: NDArray[Any], tapped_at: NDArray[Any]) -> None:
        kept = self.keys.kept
        places, distinct_ids = pd.factorize(heat_ids[kept])
        disputed = np.zeros(len(kept), bool)
        disputed[kept] = collapse(tapped_at[kept], places, len(distinct_ids))[1]
        heats = quoted(list(dict.fromkeys(heat_ids[disputed])), 3)
        self.keys.set_aside(disputed, f"conflicting duplicates: more than one tap time for heat {heats}")

    def _keep_latest_analysis(self, p: Measured, lab_at: NDArray[Any]) -> None:
        lab_at[np.isnan(p.values)] = np.datetime64("NaT", "us")
        superseded = lab_at < pd.Series(lab_at).groupby(p.places).transform("max").to_numpy()
        self.notes.count(p.rows[superseded], "superseded by a later analysis of the same heat", "p_pct")
        p.values[superseded], lab_at[superseded] = np.nan, np.datetime64("NaT", "us")

    def _columns(self, kept: Integers, places: Integers) -> dict[str, SignalCells]:
        header, rows, columns = self.layout.header, self.body.rows[kept], self.body.columns
        signals = {
            name: SignalCells(header.names[at], header.units[at], columns.pop(at).take(kept), rows, places)
            for name, at in self.layout.signals.items()
        }
        columns.clear()
        return signals

    def _measure(self, signals: dict[str, SignalCells]) -> dict[str, Measured]:
        return measure(signals, self.unit, self.grid, self.options, self.notes)

    def _frame(self, index: "pd.Index[Any]", measured: dict[str, Measured]) -> pd.DataFrame:
        refuse_past(MAX_VALUES, len(index) * len(measured), "values", self.grid.source)
        if problems := convert_and_check(measured, len(index), self.unit, self.notes, self.excerpt):
            raise refusal(self.grid, self.layout, self.unit, problems)
        columns = {}
        for name in list(measured):
            each = measured.pop(name)
            columns[name] = self._merged(name, each.values, each.places, each.rows, index)
        return pd.DataFrame(columns, index, copy=False)

    def _merged(
        self, name: str, values: NDArray[Any], places: Integers, rows: Integers, index: "pd.Index[Any]"
    ) -> NDArray[Any]:
        merged, disputed = collapse(values, places, len(index))
        if disputed.any():
            where = name_rows(index[np.unique(places[disputed])], self.unit.timezone)
            if isinstance(self.unit, Furnace) and disputed.sum() > max(len(values) / 2, _MANY_CONFLICTS):
                problem = (
                    f"Most of its times have conflicting values of {name}, such as {where}. It may hold several "
                    "furnaces, or its times may lack the hour or minute."
                )
                raise refusal(self.grid, self.layout, self.unit, [problem])
            self.notes.count(rows[disputed], f"conflicting duplicates for {where}; neither value is taken", name)
        return merged
