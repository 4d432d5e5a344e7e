"""From the cells of each signal to checked values in stored units."""

from dataclasses import dataclass

import pyarrow as pa

from plant.config import Unit
from plant.sources.cells import Cells, Grid, Integers, Notes
from plant.sources.magnitudes import Measured, mark_by_size
from plant.sources.numbers import proven_mark, read_numbers, undecided_cell
from plant.sources.options import ReadOptions
from plant.sources.vocabulary import words


@dataclass(frozen=True)
class SignalCells:
    """One signal's cells, from a column or from the rows of a tag."""

    column: str
    stated_unit: str
    """What the source says, in its header or a row of units."""
    cells: Cells
    rows: Integers
    places: Integers
    """The place of each cell among the distinct times or heats."""


def measure(
    signals: dict[str, SignalCells], unit: Unit, grid: Grid, options: ReadOptions, notes: Notes
) -> tuple[dict[str, Measured], dict[str, str]]:
    """Returns each signal's numbers as written, and the problem of each whose decimal mark is unclear.

    It empties `signals`, so that a large file is not in memory twice.
    """
    marks, problems = _decimal_marks(signals, unit, grid, options)
    measured = {}
    for name in list(signals):
        pa.default_memory_pool().release_unused()
        each, signal, source = signals.pop(name), unit.measured[name], unit.signals.get(name)
        units = {source.unit if source and source.unit else signal.unit}
        if name not in unit.catalogue:
            units |= {each.stated_unit, *words(each.column)[-1:]}
        flags = not signal.unit and name != "permeability"
        numbers = read_numbers(each.cells, each.rows, marks[name], notes, name, units, flags)
        measured[name] = Measured(
            each.column, numbers.cell_unit or each.stated_unit, numbers.values, each.rows, each.places, numbers.above
        )
    return measured, problems


def _decimal_marks(
    signals: dict[str, SignalCells], unit: Unit, grid: Grid, options: ReadOptions
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns each column's mark: by its own cells, their size, the option or the other columns, in that order."""
    marks = {name: proven_mark(each.cells) for name, each in signals.items()}
    undecided = {
        name: cell for name, each in signals.items() if not marks[name] and (cell := undecided_cell(each.cells))
    }
    for name in undecided.keys() & unit.catalogue:
        marks[name] = mark_by_size(undecided[name][1], name, signals[name].column, unit)
    proven = set(marks.values()) - {None}
    shared = options.decimal or (proven.pop() if len(proven) == 1 else None)
    problems = {}
    for name, (position, digits) in undecided.items():
        if not (marks[name] or shared or (grid.decimal_point_likely and "." in digits)):
            value = float(digits.replace(",", "."))
            problems[name] = (
                f"In row {signals[name].rows[position]}: {digits} in column {signals[name].column!r} "
                f"could be {value:g} or {value * 1000:.0f}. "
                f"Name the decimal mark with {options.how_to_set('decimal', '.', ',')}"
            )
    return {name: mark or shared or "." for name, mark in marks.items()}, problems
