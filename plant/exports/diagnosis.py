"""Says everything that is wrong with a file at once, so that mending it takes one round."""

from collections.abc import Iterator

from plant.catalogue import CONVERTER_SIGNALS
from plant.config import Furnace, Unit
from plant.errors import InputError
from plant.exports.cells import Grid, Notes, quoted
from plant.exports.layout import Layout, source_names, time_columns
from plant.exports.magnitudes import unit_phrase, usual_value
from plant.exports.numbers import read_numbers
from plant.units import fitting_units

NO_TAP_TIMES = (
    "It has no tap times. Each heat needs one, since models learn from earlier heats only: add a column tapped_at, "
    "or import the heats with their tap times first and this file as their lab results."
)


def is_readable(layout: Layout, unit: Unit) -> bool:
    """Whether the grid has what identifies a row, and anything to go with it."""
    if isinstance(unit, Furnace):
        return "time" in layout.keys and bool(layout.signals or "tag" in layout.keys)
    return "heat_id" in layout.keys and bool(layout.signals or "tapped_at" in layout.keys)


def missing_columns(layout: Layout, unit: Unit) -> list[str]:
    header = layout.header
    if not header.names:
        return ["It is empty."]
    key = unit.keys[0]
    problems = []
    if key not in layout.keys:
        likely = header.meaning(key) or (time_columns(header) if key == "time" else [])
        example = f'{key} = "{header.names[likely[0]] if likely else "its column"}"'
        problems.append(
            f"It has no column {source_names(unit)[key]!r}. Under [{unit.kind}s.{unit.name}.signals], write {example}"
        )
    if not layout.signals and "tag" not in layout.keys:
        problems.append(
            f"None of its columns is a signal that {unit.name} knows or lists: {quoted(layout.unread, 8)}. "
            "`tuyere init` drafts the list."
        )
    return problems


def refusal(grid: Grid, layout: Layout, unit: Unit, problems: list[str]) -> InputError:
    """The error for these problems, with whatever else the user would run into next."""
    lines = [*_other_faults(grid, layout, unit), *problems]
    return InputError("\n  ".join([f"{grid.source} cannot be read for {unit.name}:", *lines]))


def _other_faults(grid: Grid, layout: Layout, unit: Unit) -> Iterator[str]:
    header = layout.header
    if repeated := [name for name in header.repeated if layout.unread.count(name) > 1]:
        yield f"It has a repeated header: {quoted(repeated)}. Rename or delete one of the columns to use either."
    if isinstance(unit, Furnace) or not header.names or grid.arrival_order:
        return
    if "tapped_at" not in layout.keys and not time_columns(header):
        yield NO_TAP_TIMES
    if "p_pct" not in layout.signals:
        for position in header.meaning("p_pct")[:1]:
            notes = Notes(grid.source)
            body = grid.load(header.skip, len(header.names), [position], notes)
            usual = usual_value(read_numbers(body.columns[position], body.rows, "", notes, "", set()).values)
            for likely in fitting_units(usual, CONVERTER_SIGNALS["p_pct"])[:1]:
                yield (
                    f"Column {header.names[position]!r} holds P {unit_phrase(likely)} by the look of it (median "
                    f'{usual:g}). List it as p_pct = {{ column = "{header.names[position]}", unit = "{likely}" }}'
                )
