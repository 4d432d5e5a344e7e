"""What every source comes down to before it is interpreted: a grid of cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plant.identity import folded, tidy_name
from plant.records import Remark

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Texts = NDArray[np.object_]
type Mask = NDArray[np.bool_]

HEAD_ROWS = 100
"""The header is looked for among this many rows."""
_ROWS_NAMED = 5
_NO_TEXT = {"null", "nan", "none", "n/a", "#n/a", "-", "#ref!", "#value!"}
_PADDING = ' \t\r\n"\u00a0\u3000\ufeff\u200b\0'


def as_mask(booleans: pa.ChunkedArray) -> Mask:
    """Returns the booleans as an array, with false for null."""
    return np.asarray(pc.fill_null(booleans, False), dtype=bool)


def as_floats(text: pa.ChunkedArray, mark: str) -> Floats:
    """Returns the numbers in cells that hold only digits and this decimal mark, and NaN for null cells."""
    pointed = text if mark == "." else pc.replace_substring(text, mark, ".")
    return np.array(pc.cast(pointed, pa.float64()).to_numpy(), dtype=float)


@dataclass(frozen=True)
class Cells:
    """A column. A cell that its source typed as a number is in `numbers`, out of reach of any decimal comma."""

    text: pa.ChunkedArray
    numbers: Floats | None = None
    is_utc: bool = False
    """Whether its source typed it as times with a zone, and gave them in UTC."""

    def take(self, positions: Integers) -> Cells:
        """Returns the cells at these positions, which are in rising order."""
        if len(positions) == len(self.text):
            return self
        return Cells(self.text.take(positions), None if self.numbers is None else self.numbers[positions], self.is_utc)

    def trimmed(self) -> pa.ChunkedArray:
        """Returns the text without padding, and null where there is none."""
        text = pc.utf8_trim(self.text, _PADDING)
        return pc.if_else(pc.equal(text, ""), None, text)

    def as_text(self) -> pa.ChunkedArray:
        """Returns every cell as text, typed numbers too."""
        if self.numbers is None:
            return self.trimmed()
        numbers = [None if np.isnan(number) else number_text(number) for number in self.numbers.tolist()]
        return pc.coalesce(self.trimmed(), pa.array(numbers, pa.string()))

    def names(self) -> Texts:
        """Returns heat numbers, grades or categories, the same whether a spreadsheet made numbers of them or not."""
        texts, places = distinct(self.as_text())
        tidy = (re.sub(r"^(\d+)[.,]0+$", r"\1", tidy_name(text.replace("\0", ""))) for text in texts)
        names = [text if text and text.casefold() not in _NO_TEXT else None for text in tidy]
        return np.array(names, np.object_).take(places)

    def tags(self) -> tuple[list[str], Integers]:
        """Returns the different tags, whatever their case and spacing, and each cell's place among them."""
        written, places = distinct(self.as_text())
        numbers = pd.factorize(np.array([folded(tag) for tag in written], object))[0]
        return [written[first] for first in np.unique(numbers, return_index=True)[1]], numbers[places]

    def filled(self) -> Mask:
        """Returns which cells hold anything."""
        filled = as_mask(pc.is_valid(self.trimmed()))
        return filled if self.numbers is None else filled | ~np.isnan(self.numbers)

    def filled_from(self, other: Cells) -> Cells:
        """Returns the column with the other's cells in its blanks."""
        typed = [cells.numbers for cells in (self, other) if cells.numbers is not None]
        return Cells(pc.coalesce(self.trimmed(), other.trimmed()), np.fmax.reduce(typed) if typed else None)


def number_text(number: float) -> str:
    """Returns a number as a spreadsheet shows it: 123, and not 123.0."""
    return str(int(number)) if number.is_integer() else repr(number)


def distinct(text: pa.ChunkedArray) -> tuple[list[str], Integers]:
    """Returns the different texts, and each cell's place among them."""
    encoded = pc.fill_null(text, "").combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices, dtype=np.int64)


@dataclass
class Notes:
    """Collects the remarks on one source."""

    source: str
    remarks: list[Remark] = field(default_factory=list)

    def say(self, reason: str, signal: str = "", count: int = 1) -> None:
        """Remarks on the source as a whole."""
        self.remarks.append(Remark(self.source, reason, signal, count))

    def set_column_aside(self, reason: str, signal: str = "") -> None:
        """Remarks on a fault that a pull works around, and that lasts until someone mends it."""
        self.remarks.append(Remark(self.source, reason, signal, column_set_aside=True))

    def count(self, rows: Integers, reason: str, signal: str = "", *, set_aside: bool = False) -> None:
        """Remarks on these rows, if there are any."""
        if len(rows):
            first = tuple(np.sort(rows)[:_ROWS_NAMED].tolist())
            self.remarks.append(Remark(self.source, reason, signal, len(rows), first, set_aside))


def quoted(texts: Sequence[Any] | pd.Index[Any], most: int = 5) -> str:
    """Returns a short list of a user's texts, for a message."""
    shown = ", ".join(repr(str(text)[:60]) for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


@dataclass(frozen=True)
class Body:
    """The cells below the header, by column position, and each row's number as the user sees it."""

    rows: Integers
    columns: dict[int, Cells]


@dataclass(frozen=True)
class Grid:
    """A text file, a sheet or a database table, of which only the first rows have been read."""

    source: str
    head: list[list[str]]
    load: Callable[[int, int, Sequence[int], Notes], Body]
    """Takes the number of rows to skip, the header's width and the positions of the columns wanted."""
    decimal_point_likely: bool = False
    """Where commas separate the cells, 1.234 is not a thousand."""
    is_table: bool = False
    """A database table starts with its header, and its rows come oldest first, give or take."""
