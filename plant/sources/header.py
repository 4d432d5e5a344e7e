"""Finds the header of a grid, with the units and titles around it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from plant.sources.cells import Grid
from plant.sources.dates import looks_like_day, looks_like_moment
from plant.sources.vocabulary import meaning, plain, split_unit
from plant.units import is_unit

_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?([.,]\d+)?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    """From brackets in the header, or from a row of units below it; "" where neither is given."""
    skip: int
    """How many rows come before the data."""
    below: list[list[str]]
    """The first rows of data."""
    titles: list[str]
    """The rows above the header, each as one text."""

    @cached_property
    def samples(self) -> list[list[str]]:
        """Each column's first filled cells."""
        return [[row[column] for row in self.below if row[column]] for column in range(len(self.names))]

    @property
    def repeated(self) -> list[str]:
        """The names that head several columns."""
        return [name for name, uses in Counter(self.names).items() if name and uses > 1]

    @cached_property
    def time_columns(self) -> list[int]:
        """The columns that hold dates, with or without a time of day, or Unix times under a name that says so."""
        dates = self.holding(lambda text: looks_like_moment(text) or looks_like_day(text))
        counts = self.holding(_UNIX_TIME.fullmatch)
        return dates or [at for at in counts if re.search("time|epoch|unix|stamp", self.names[at], re.I)]

    def holds(self, position: int, kind: Callable[[str], object]) -> bool:
        """Returns whether most of the column's first cells are of the kind."""
        cells = self.samples[position][:20]
        return 2 * sum(bool(kind(cell)) for cell in cells) > len(cells)

    def holding(self, kind: Callable[[str], object]) -> list[int]:
        """Returns the columns whose first cells are mostly of the kind."""
        return [position for position in range(len(self.names)) if self.holds(position, kind)]

    def meaning(self, *wanted: str) -> list[int]:
        """Returns the columns whose names usually mean one of these."""
        return [position for position, name in enumerate(self.names) if meaning(name) in wanted]

    def named(self, *names: str | None) -> list[int]:
        """Returns the columns that have one of these names, however it is cased or punctuated."""
        forms = {plain(name) for name in names if name}
        return [position for position, name in enumerate(self.names) if plain(name) in forms]


def is_word(cell: str) -> bool:
    """Returns whether a cell is filled, and with neither a number nor a time in digits."""
    return bool(cell) and not re.match(r"[-+<>(]?[.,]?\d[\d.,:/ TZeE+-]*$", cell)


def find_header(grid: Grid, expected: Sequence[str] = ()) -> Header:
    """Returns the row with the most expected names; failing that, with the most familiar names and other words."""
    width = max(map(len, grid.head), default=0)
    head = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in grid.head] or [[]]
    wanted = set(map(plain, expected))

    def score(row: list[str]) -> int:
        cells = set(filter(is_word, row))
        found = sum(plain(cell) in wanted or plain(split_unit(cell)[0]) in wanted for cell in cells)
        return 3 * found + sum(meaning(cell) is not None for cell in cells) + len(cells)

    def is_data(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and any(cell and not is_word(cell) for cell in row)

    # The header stands above the data, so the search ends at the first long run of it.
    end = next((at for at in range(1, len(head)) if all(map(is_data, head[at : at + 20]))), len(head))
    at = 0 if grid.is_table else max(range(min(end + 1, len(head))), key=lambda row: score(head[row]))
    if at + 1 < len(head) and _repeats_value(head[at + 1]):
        at += 1
    names, below = _names(head[at], head[at - 1] if at else [""] * width, head[at + 1 :]), head[at + 1 :]
    units = [split_unit(name)[1] for name in names]
    if below and not grid.is_table and _is_unit_row(below[0][: len(names)]):
        units = [stated or bracketed for stated, bracketed in zip(below.pop(0), units, strict=False)]
    return Header(names, units, len(head) - len(below), below, [" ".join(row) for row in head[:at]])


def _repeats_value(row: list[str]) -> bool:
    return sum(meaning(cell) == "value" for cell in row) > 1


def _names(row: list[str], above: list[str], below: list[list[str]]) -> list[str]:
    """Returns the columns' names, of which a header in two rows keeps some in the upper one."""
    names, has_blocks = list(row), _repeats_value(row)
    for at, name in enumerate(row):
        if not name and meaning(above[at]):
            names[at] = above[at]
        elif has_blocks and meaning(name) == "value":  # a tag above each block of "Time, Value"
            names[at] = next(filter(None, above[at::-1]), name)
        elif at and not name and _is_tag_above_times(row[at - 1], below[0][at - 1 : at + 1] if below else ["", ""]):
            names[at - 1 : at + 1] = ["", row[at - 1]]
    while names and not names[-1]:
        names.pop()
    return names


def _is_tag_above_times(name: str, cells: list[str]) -> bool:
    """Returns whether a name stands above the times of the unnamed values beside them."""
    return looks_like_moment(cells[0]) and bool(cells[1]) and meaning(name) not in ("time", "date", "tapped_at")


def _is_unit_row(row: list[str]) -> bool:
    return any(map(is_unit, row)) and not any(re.search(r"\d\d|^\d", cell) and not is_unit(cell) for cell in row)
