"""From the cells of each signal to its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from plant.config import Unit
from plant.sources.cells import Cells, Grid, Integers, Mask, Notes
from plant.sources.magnitudes import Measured, mark_by_size
from plant.sources.numbers import proven_mark, read_numbers, undecided_cell
from plant.sources.options import by_key
from plant.sources.vocabulary import words


@dataclass(frozen=True)
class Series:
    """One signal's cells, from a column or from the rows of a tag."""

    column: str
    stated_unit: str
    """What the source says, in its header or a row of units."""
    cells: Cells
    at: Integers
    """Where each cell is among the grid's rows."""

    def only(self, kept: Mask) -> Series:
        """Returns the cells in those of the grid's rows that are kept."""
        chosen = np.flatnonzero(kept[self.at])
        return self if len(chosen) == len(self.at) else replace(self, cells=self.cells.take(chosen), at=self.at[chosen])

    def own(self, of_rows: Integers) -> Integers:
        """Returns its share of an array that has an entry for each of the grid's rows."""
        return of_rows if len(of_rows) == len(self.at) else of_rows[self.at]


def measure(
    signals: dict[str, Series],
    marks: dict[str, str],
    rows: Integers,
    places: Mapping[str, Integers],
    unit: Unit,
    notes: Notes,
) -> dict[str, Measured]:
    """Returns each signal's numbers as written. It empties `signals`, so that a large file is not in memory twice."""
    measured = {}
    for name in list(signals):
        pa.default_memory_pool().release_unused()
        each, signal, source = signals.pop(name), unit.measured[name], unit.signals.get(name)
        units = {source.unit if source and source.unit else signal.unit}
        if name not in unit.catalogue:
            units |= {each.stated_unit, *words(each.column)[-1:]}
        flags, own_rows = not signal.unit and name != "permeability", each.own(rows)
        values, above, cell_unit = read_numbers(each.cells, own_rows, marks[name], notes, name, units, flags)
        stated_unit = cell_unit or each.stated_unit
        measured[name] = Measured(each.column, stated_unit, values, own_rows, each.own(places[name]), above)
    return measured


def decimal_marks(
    signals: dict[str, Series], rows: Integers, unit: Unit, grid: Grid, given: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns each column's mark, and the problem of each whose mark is unclear.

    A column's own cells decide, or else their size, the `given` mark or the other columns, in that order.
    """
    marks = {name: proven_mark(each.cells) for name, each in signals.items()}
    undecided = {name: cell for name in marks if not marks[name] and (cell := undecided_cell(signals[name].cells))}
    for name in undecided.keys() & unit.catalogue:
        marks[name] = mark_by_size(undecided[name][1], name, signals[name].column, unit)
    proven = set(marks.values()) - {None}
    shared = given or (proven.pop() if len(proven) == 1 else None)
    problems = {}
    for name, (position, digits) in undecided.items():
        if not (marks[name] or shared or (grid.decimal_point_likely and "." in digits)):
            each, value = signals[name], float(digits.replace(",", "."))
            problems[name] = (
                f"In row {rows[each.at[position]]}: {digits} in column {each.column!r} could be {value:g} or "
                f"{value * 1000:.0f}, depending on the decimal mark. {by_key('decimal', unit)}"
            )
    return {name: mark or shared or "." for name, mark in marks.items()}, problems
