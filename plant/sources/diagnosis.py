"""Says everything that is wrong with a file at once, so that mending it takes one round."""

from collections.abc import Collection, Iterator

from plant.catalogue import CONVERTER_SIGNALS
from plant.config import Furnace, Unit
from plant.errors import InputError
from plant.identity import DATED
from plant.sources.cells import Grid, Notes, quoted
from plant.sources.header import Header
from plant.sources.layout import LAB_SIGNALS, Layout, source_names
from plant.sources.magnitudes import unit_phrase, usual_value
from plant.sources.numbers import proven_mark, read_numbers
from plant.sources.vocabulary import meaning
from plant.units import fitting_units


def is_readable(layout: Layout, unit: Unit) -> bool:
    """Returns whether the grid has what identifies a row, and anything to go with it."""
    if isinstance(unit, Furnace):
        return "time" in layout.keys and bool(layout.signals or layout.tall)
    return "heat_id" in layout.keys and bool(
        layout.signals or layout.tall or layout.keys.keys() & {"tapped_at", "grade", *unit.categories}
    )


def missing_columns(layout: Layout, unit: Unit) -> list[str]:
    """Returns a sentence on each thing that keeps the grid from being read."""
    header = layout.header
    if not header.names:
        return ["It is empty."]
    key = unit.key_columns[0]
    problems = []
    if key not in layout.keys:
        likely = header.meaning(key) or (header.time_columns if key == "time" else [])
        example = f'{key} = "{header.names[likely[0]] if likely else "its column"}"'
        problems.append(
            f"It has no column {source_names(unit)[key]!r}. Under [{unit.kind}s.{unit.name}.signals], write {example}"
        )
    if not layout.signals and not layout.tall:
        problems.append(
            f"None of its columns is a signal that {unit.name} knows or lists: {quoted(layout.unread, 8)}. "
            "`tuyere init` drafts the list."
        )
    return problems


def refusal(grid: Grid, layout: Layout, unit: Unit, problems: list[str]) -> InputError:
    """Returns the error for these problems, with whatever else the user would run into next."""
    lines = [*_other_faults(grid, layout, unit, problems), *problems]
    return InputError("\n  ".join([f"{grid.source} cannot be used as it is:", *lines]))


def _other_faults(grid: Grid, layout: Layout, unit: Unit, problems: list[str]) -> Iterator[str]:
    header = layout.header
    has_heats = not isinstance(unit, Furnace) and "heat_id" in layout.keys
    only_lab_results = (layout.signals or layout.tall) and not set(map(meaning, header.names)) & (
        unit.catalogue.keys() - LAB_SIGNALS
    )
    if has_heats and "tapped_at" not in layout.keys and not (only_lab_results and problems):
        candidates = [
            header.names[position]
            for position in header.time_columns
            if position not in layout.positions or position == layout.keys.get(DATED)
        ]
        yield _no_tap_times(candidates, unit)
    if repeated := [name for name in header.repeated if layout.unread.count(name) > 1]:
        yield f"It has a repeated header: {quoted(repeated)}. Rename or delete one of the columns to use either."
    likely_p = [layout.signals["p_pct"]] if "p_pct" in layout.signals else header.meaning("p_pct")
    if has_heats and likely_p and not any(" holds P " in problem for problem in problems):
        yield from _p_not_in_percent(grid, header, likely_p[0])


def _no_tap_times(candidates: list[str], unit: Unit) -> str:
    if candidates:
        return (
            f"It has no tap times under {source_names(unit)['tapped_at']!r}. If they are in {quoted(candidates)}, "
            f'write tapped_at = "{candidates[0]}" under [converters.{unit.name}.signals].'
        )
    return (
        "It has no tap times. Each heat needs one, since models learn from earlier heats only. Add a column "
        f"{source_names(unit)['tapped_at']!r}, or give it together with a file of heat numbers and tap times."
    )


def _p_not_in_percent(grid: Grid, header: Header, position: int) -> Iterator[str]:
    notes, column = Notes(grid.source), header.names[position]
    body = grid.load(header.skip, len(header.names), [position], notes)
    cells = body.columns[position]
    usual = usual_value(read_numbers(cells, body.rows, proven_mark(cells) or ".", notes, "", ()).values)
    likely = fitting_units(usual, CONVERTER_SIGNALS["p_pct"])
    if likely and likely[0] != "%":
        yield (
            f"Column {column!r} holds P {unit_phrase(likely[0])}, not in % (median {usual:g}). It is converted "
            f'when the plant file says p_pct = {{ column = "{column}", unit = "{likely[0]}" }}'
        )


def lacks_permeability(signals: Collection[str]) -> bool:
    """Returns whether a furnace's index is neither given nor can be derived."""
    has_drop = "pressure_drop_kpa" in signals or ("blast_pressure_kpa" in signals and "top_pressure_kpa" in signals)
    return "permeability" not in signals and not (has_drop and "blast_flow_nm3_min" in signals)
