"""Says everything that is wrong with a file at once, so that mending it takes one round."""

from collections.abc import Iterator

from plant.catalogue import LAB_SIGNALS
from plant.config import Unit
from plant.errors import InputError
from plant.identity import DATED
from plant.sources.cells import Grid, Notes, quoted
from plant.sources.layout import Layout, source_names
from plant.sources.magnitudes import unit_phrase, usual_value
from plant.sources.numbers import proven_mark, read_numbers
from plant.sources.vocabulary import meaning
from plant.units import fitting_units

INIT_DRAFTS = "`tuyere init` drafts the list of signals."


def is_readable(layout: Layout, unit: Unit) -> bool:
    """Returns whether the grid has what identifies a row, and anything to go with it."""
    has_more = layout.signals or layout.tall or layout.keys.keys() & {"tapped_at", "grade", *unit.categories}
    return unit.key_columns[0] in layout.keys and bool(has_more)


def unreadable(grid: Grid, layout: Layout, unit: Unit) -> InputError:
    """Returns the error for a grid that is not readable."""
    header, key, problems = layout.header, unit.key_columns[0], list(layout.problems)
    if not header.names:
        return refusal(grid, layout, unit, ["It is empty."])
    if key not in layout.keys:
        likely = header.meaning(key) or (header.time_columns if key == "time" else [])
        example = f'{key} = "{header.names[likely[0]] if likely else "its column"}"'
        problems.append(
            f"It has no column {source_names(unit)[key]!r}. Under [{unit.heading}.signals], write {example}"
        )
    if layout.signals or layout.tall:
        return refusal(grid, layout, unit, problems)
    problems.append(f"None of its columns is a signal that {unit.name} knows or lists: {quoted(layout.unread, 8)}.")
    return refusal(grid, layout, unit, problems, INIT_DRAFTS)


def refusal(grid: Grid, layout: Layout, unit: Unit, problems: list[str], shell: str = "") -> InputError:
    """Returns the error for these problems, with whatever else the user would run into next."""
    lines = [*_other_faults(grid, layout, unit, problems), *problems]
    return InputError("\n  ".join([f"{grid.source} cannot be used as it is:", *lines]), shell)


def _other_faults(grid: Grid, layout: Layout, unit: Unit, problems: list[str]) -> Iterator[str]:
    header, has_heats = layout.header, "heat_id" in layout.keys
    has_inputs = set(map(meaning, header.names)) & (unit.catalogue.keys() - LAB_SIGNALS)
    is_lab_file = (layout.signals or layout.tall) and not has_inputs
    if has_heats and "tapped_at" not in layout.keys and not (is_lab_file and problems):
        yield _no_tap_times(layout, unit)
    if repeated := [name for name in header.repeated if layout.unread.count(name) > 1]:
        yield f"It has a repeated header: {quoted(repeated)}. Rename or delete one of the columns to use either."
    likely_p = [layout.signals["p_pct"]] if "p_pct" in layout.signals else header.meaning("p_pct")
    if has_heats and likely_p and not any(" holds P " in problem for problem in problems):
        notes, column = Notes(grid.source), header.names[likely_p[0]]
        body = grid.load(header.skip, len(header.names), likely_p[:1], notes)
        cells = body.columns[likely_p[0]]
        usual = usual_value(read_numbers(cells, body.rows, proven_mark(cells) or ".", notes, "", ())[0])
        if (likely := fitting_units(usual, unit.catalogue["p_pct"])) and likely[0] != "%":
            yield (
                f"Column {column!r} holds P {unit_phrase(likely[0])}, not in % (median {usual:g}). It is converted "
                f'when the plant file says p_pct = {{ column = "{column}", unit = "{likely[0]}" }}'
            )


def _no_tap_times(layout: Layout, unit: Unit) -> str:
    column, used = source_names(unit)["tapped_at"], {*layout.positions} - {layout.keys.get(DATED)}
    if candidates := [layout.header.names[at] for at in layout.header.time_columns if at not in used]:
        return (
            f"It has no tap times under {column!r}. If they are in {quoted(candidates)}, "
            f'write tapped_at = "{candidates[0]}" under [{unit.heading}.signals].'
        )
    return (
        "It has no tap times. Each heat needs one, since models learn from earlier heats only. Add a column "
        f"{column!r}, or give it together with a file of heat numbers and tap times."
    )
