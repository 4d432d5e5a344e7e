"""Finds the header of a grid, and the column that holds each thing a unit needs."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from plant.config import Furnace, Unit
from plant.sources.cells import Grid, quoted
from plant.sources.dates import looks_like_clock, looks_like_day, looks_like_moment
from plant.sources.vocabulary import meaning, plain, split_unit
from plant.units import is_unit

LAB_SIGNALS = {"p_pct", "end_carbon_pct", "oxygen_activity_ppm", "end_temp_c"}
"""What a file of lab results may hold."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    """From brackets in the header, or from a row of units below it; "" where neither is given."""
    skip: int
    """How many rows come before the data."""
    samples: list[list[str]]
    """Each column's first filled cells."""

    @property
    def repeated(self) -> list[str]:
        return [name for name, uses in Counter(self.names).items() if name and uses > 1]

    def holds(self, position: int, kind: Callable[[str], bool]) -> bool:
        cells = self.samples[position][:20]
        return 2 * sum(map(kind, cells)) > len(cells)

    def holding(self, kind: Callable[[str], bool]) -> list[int]:
        return [position for position in range(len(self.names)) if self.holds(position, kind)]

    def meaning(self, *wanted: str) -> list[int]:
        return [position for position, name in enumerate(self.names) if meaning(name) in wanted]


@dataclass
class Layout:
    """Column positions."""

    header: Header
    keys: dict[str, int] = field(default_factory=dict)
    """The unit's keys, and `tag`, `value` and `quality` in a table of (time, tag, value)."""
    days: dict[str, int] = field(default_factory=dict)
    """The date columns of keys whose own column holds only the time of day."""
    signals: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def positions(self) -> list[int]:
        return sorted({*self.keys.values(), *self.days.values(), *self.signals.values()})

    @property
    def unread(self) -> list[str]:
        read = set(self.positions)
        return [name for position, name in enumerate(self.header.names) if name and position not in read]


def source_names(unit: Unit) -> dict[str, str]:
    """The column or tag of everything that the unit may have."""
    return {name: name for name in (*unit.key_columns, *unit.measured)} | {
        name: source.column for name, source in unit.signals.items()
    }


def _is_word(cell: str) -> bool:
    return bool(cell) and not re.match(r"[-+<(]?[.,]?\d[\d.,:/ TZeE+-]*$", cell)


def find_header(grid: Grid, expected: Sequence[str] = ()) -> Header:
    """The row with the most expected names; failing that, with the most familiar names and other words."""
    head = [[cell.strip() for cell in row] for row in grid.head] or [[]]
    wanted = set(map(plain, expected))

    def score(row: list[str]) -> int:
        cells = set(filter(_is_word, row))
        found = sum(plain(cell) in wanted or plain(split_unit(cell)[0]) in wanted for cell in cells)
        return 3 * found + sum(meaning(cell) is not None for cell in cells) + len(cells)

    def is_data(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and any(cell and not _is_word(cell) for cell in row)

    # The header stands above the data, so the search ends at the first long run of it.
    end = next((at for at in range(1, len(head)) if all(map(is_data, head[at : at + 20]))), len(head))
    at = 0 if grid.is_table else max(range(min(end + 1, len(head))), key=lambda row: score(head[row]))
    names = head[at]
    for position, above in enumerate(head[at - 1][: len(names)] if at else ()):
        if not names[position] and meaning(above):  # a cell merged over both rows of a two-row header
            names[position] = above
    while names and not names[-1]:
        names.pop()
    below = [(row + [""] * len(names))[: len(names)] for row in head[at + 1 :]]
    units = [split_unit(name)[1] for name in names]
    if below and not grid.is_table and _is_unit_row(below[0]):
        units = [stated or bracketed for stated, bracketed in zip(below.pop(0), units, strict=True)]
        at += 1
    return Header(names, units, at + 1, [[row[column] for row in below if row[column]] for column in range(len(names))])


def _is_unit_row(row: list[str]) -> bool:
    return any(map(is_unit, row)) and not any(re.search(r"\d\d|^\d", cell) and not is_unit(cell) for cell in row)


def match_names(names: Sequence[str], unit: Unit) -> dict[str, list[int]]:
    """Where each of the unit's keys and signals is among headers or tags: as listed, else recased or with a unit."""
    found: dict[str, list[int]] = {}
    free = dict(enumerate(names))
    wanted = source_names(unit)
    listed = {name: wanted[name] for name in unit.signals}
    own_names = {name: name for name in wanted}

    def without_unit(header: str) -> str:
        return plain(split_unit(header)[0])

    # A signal that the plant file maps to another column is still found under its own name, as in a file of plans.
    for columns in (listed, own_names):
        for header_form, column_form in ((str.strip, str.strip), (plain, plain), (without_unit, plain)):
            by_form: dict[str, list[int]] = {}
            for position, header in free.items():
                by_form.setdefault(header_form(header), []).append(position)
            for name, column in columns.items():
                if name not in found and column_form(column) and column_form(column) in by_form:
                    found[name] = by_form.pop(column_form(column))
                    free = {position: header for position, header in free.items() if position not in found[name]}
    return found


def find_layout(grid: Grid, unit: Unit) -> Layout:
    tags = [unit.tag_column, unit.value_column] if isinstance(unit, Furnace) and unit.tag_column else []
    header = find_header(grid, [*source_names(unit).values(), *tags])
    layout = Layout(header)
    for name, positions in match_names(header.names, unit).items():
        (layout.keys if name in unit.key_columns else layout.signals)[name] = positions[0]
        if len(positions) > 1:
            columns = " and ".join(str(position + 1) for position in positions)
            layout.problems.append(
                f"It has a repeated header: {quoted([header.names[positions[0]]])} heads columns {columns}, so "
                f"either could be {name}. Rename or delete one."
            )
    if isinstance(unit, Furnace) and not layout.signals:
        layout.keys |= find_tag_columns(header, tags)
    # The lab and the shop seldom give the heat number the same header.
    if (
        "heat_id" in unit.key_columns
        and "heat_id" not in layout.keys
        and len(numbers := header.meaning("heat_id")) == 1
    ):
        layout.keys["heat_id"] = numbers[0]
    main_time = "time" if isinstance(unit, Furnace) else "tapped_at"
    # The lone time in a file of lab results is not the tap's, so a converter's is never assumed there.
    if main_time not in layout.keys and (isinstance(unit, Furnace) or layout.signals.keys() - LAB_SIGNALS):
        named = set(header.meaning(main_time, "time", "date")) - set(layout.positions)
        clocks = [position for position in named if not header.holds(position, looks_like_day)]
        if len(clocks or named) == 1:
            layout.keys[main_time] = (clocks or list(named))[0]
    for key in layout.keys.keys() & {main_time, "lab_at"}:
        _pair_day_and_clock(layout, key)
    return layout


def find_tag_columns(header: Header, declared: Sequence[str] = ()) -> dict[str, int]:
    """The columns of a table of (time, tag, value); nothing if it is not one."""
    found = {role: positions[0] for role in ("tag", "value", "quality") if (positions := header.meaning(role))}
    forms = list(map(plain, header.names))
    for role, name in zip(("tag", "value"), declared, strict=False):
        if plain(name) in forms:
            found[role] = forms.index(plain(name))
    return found if found.keys() >= {"tag", "value"} else {}


def _pair_day_and_clock(layout: Layout, key: str) -> None:
    header, position = layout.header, layout.keys[key]
    # An "Hour" column of 0 to 24 is a time of day too.
    clocks = header.holding(looks_like_clock) + [at for at in header.meaning("time") if header.holds(at, _is_hour)]
    has_clock = position in clocks
    if not has_clock and not header.holds(position, _is_whole_day):
        return
    if has_clock:
        partners = sorted({*header.holding(_is_whole_day), *header.meaning("date")} - {position})
    else:
        # Further off, and under another name, 00:17:30 may as well be a duration.
        partners = [at for at in clocks if at == position + 1 or at in header.meaning("time", key)]
    partners = [partner for partner in partners if partner not in (*layout.keys.values(), *layout.signals.values())]
    if len(partners) > 1:
        partners = [partner for partner in partners if partner - position == (-1 if has_clock else 1)] or partners
    if len(partners) == 1:
        layout.days[key], layout.keys[key] = (partners[0], position) if has_clock else (position, partners[0])
    elif has_clock or partners:
        lacking = "date" if has_clock else "time of day"
        layout.problems.append(
            f"Column {header.names[position]!r} has no {lacking}, and no single other column gives it. "
            "Put the date column just before the time column."
        )


def _is_hour(text: str) -> bool:
    return text.isdecimal() and len(text) <= 2 and int(text) <= 24


def _is_whole_day(text: str) -> bool:
    return looks_like_day(text.removesuffix("00:00:00").removesuffix(" 00:00"))


def time_columns(header: Header) -> list[int]:
    return header.holding(lambda text: looks_like_moment(text) or looks_like_day(text))
