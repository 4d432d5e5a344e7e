"""Reads what identifies each row, its time or its heat, and sets aside the rows that have none."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plant.config import Unit
from plant.errors import InputError
from plant.sources.cells import Body, Cells, Grid, Integers, Mask, Notes, as_mask, distinct, quoted
from plant.sources.dates import Times, WrittenTimes, read_times
from plant.sources.layout import Layout
from plant.sources.options import ReadOptions
from plant.sources.vocabulary import meaning, plain
from plant.sources.zones import both_readings, to_utc

type Texts = NDArray[np.object_]

_NO_TEXT = {"null", "nan", "none", "n/a", "#n/a", "-", "#ref!", "#value!"}


def read_texts(cells: Cells, key: str) -> Texts:
    """Heat numbers and grades, the same whether a spreadsheet made numbers of them or not. None where blank."""

    def tidy(text: str) -> str | None:
        # A grade keeps its Ⅲ or ², since the plant file names it too.
        text = unicodedata.normalize("NFC" if key == "grade" else "NFKC", text).replace("\0", "")
        text = re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(text.split()))
        return text if text and text.casefold() not in _NO_TEXT else None

    texts, places = distinct(cells.as_text())
    return np.array([tidy(text) for text in texts], dtype=np.object_).take(places)


def _only_dates(written: WrittenTimes) -> bool:
    given = written.clock[~np.isnat(written.clock)]
    return bool((given == given.astype("datetime64[D]")).all())


@dataclass
class KeyReader:
    """Narrows `kept` as it reads."""

    grid: Grid
    layout: Layout
    body: Body
    unit: Unit
    options: ReadOptions
    notes: Notes
    kept: Mask

    def set_aside(self, rows: Mask, reason: str) -> None:
        """Blank rows go without remark."""
        positions = np.flatnonzero(rows & self.kept)
        if len(positions):
            filled = np.any([cells.take(positions).filled() for cells in self.body.columns.values()], axis=0)
            self.notes.count(self.body.rows[positions[filled]], reason, set_aside=True)
            self.kept[positions] = False

    def heat_ids(self) -> Texts:
        position = self.layout.keys["heat_id"]
        heat_ids = read_texts(self.body.columns[position], "heat_id")
        self.set_aside(pd.isna(heat_ids), "no heat number")
        header = plain(self.layout.header.names[position])
        words = {text for text in heat_ids[self.kept] if not re.search(r"\d", text)}
        labels = [word for word in words if plain(word) == header or meaning(word) == "total"]
        self.set_aside(pd.Index(heat_ids).isin(labels), "a total or a repeated header, not a heat")
        return heat_ids

    def times(self, key: str, series: Integers | None = None) -> Times:
        """The rows' own times, in UTC."""
        text, written = self._written(key)
        label = "tap time" if key == "tapped_at" else "time"
        blank = as_mask(pc.is_null(text))
        unreadable = np.isnat(written.clock) & ~blank & self.kept
        examples = pc.unique(text.filter(unreadable)).to_pylist()
        dated = unreadable & as_mask(pc.match_substring_regex(text, r"\d")) if examples else unreadable
        if dated.sum() > (~np.isnat(written.clock)).sum() or (examples and np.isnat(written.clock).all()):
            raise InputError(
                f"{self._where(key)}: {quoted(examples[:1])} in row {self.body.rows[unreadable][0]} is not a time, "
                "and most rows are like it. Write times as 2024-03-31 14:00."
            )
        self.set_aside(blank, f"no {label}")
        self.set_aside(unreadable, f"not a {label}: {quoted(examples, 3)}")
        instants = to_utc(written, self.unit.timezone, series, key == "tapped_at", self.grid.is_table)
        self.set_aside(instants.skipped, f"a time that the clocks in {self.unit.timezone} skipped; check the timezone")
        self.notes.count(
            self.body.rows[instants.undecided & self.kept],
            "in the hour that the clocks repeat, and taken as its first pass; an offset such as +01:00 would tell",
        )
        if key == "tapped_at" and self.kept.sum() > 1 and _only_dates(written):
            self.notes.say("the tap times have no time of day, so every heat counts as tapped at midnight")
        return instants.utc

    def lab_times(self) -> Times:
        """In the repeated hour, the later instant: a result must never seem known before it was."""
        text, written = self._written("lab_at")
        later = both_readings(written, self.unit.timezone)[1]
        unreadable = np.isnat(later) & as_mask(pc.is_valid(text)) & self.kept
        # A bare date would have the result known from midnight, before the heat was blown.
        if _only_dates(written):
            unreadable |= ~np.isnat(later) & self.kept
        self.notes.count(self.body.rows[unreadable], "not a date with a time of day; the lab delay applies", "lab_at")
        later[unreadable] = np.datetime64("NaT", "us")
        return later

    def _where(self, key: str) -> str:
        position = self.layout.days.get(key, self.layout.keys[key])
        return f"{self.grid.source}, column {self.layout.header.names[position]!r}"

    def _written(self, key: str) -> tuple[pa.ChunkedArray, WrittenTimes]:
        text = self.body.columns[self.layout.keys[key]].as_text()
        if key in self.layout.days:
            days = self.body.columns[self.layout.days[key]].as_text()
            days = pc.replace_substring_regex(days, r"[ T]0?0:00(:00)?$", "")
            text = pc.replace_substring_regex(text, r"^(\d\d?)$", r"\1:00")  # a column of bare hours
            text = pc.binary_join_element_wise(days, text, " ")
        written = read_times(text, self.body.rows, self.options, self._where(key))
        if self.body.columns[self.layout.keys[key]].is_utc:
            written.offset_s[:] = 0
        return text, written
