"""Finds the column that holds each thing that a unit needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from plant.config import Unit
from plant.sources.cells import Grid, quoted
from plant.sources.dates import looks_like_clock, looks_like_day
from plant.sources.header import Header, find_header
from plant.sources.historians import Tall, find_tall, own_time_columns
from plant.sources.kinds import source_kind
from plant.sources.quality import declared_marks, is_verdict, quality_columns
from plant.sources.vocabulary import meaning, plain, split_unit
from plant.sources.zones import names_utc

ZONE = "(zone)"
_VESSEL = re.compile(r"(bof|ld|kv|conv[a-z]*|konv[a-z]*|vessel)[-_ #]*\d|\d[#号]转?炉", re.IGNORECASE)
"""What plants call their vessels."""


@dataclass
class Layout:
    """Column positions."""

    header: Header
    keys: dict[str, int] = field(default_factory=dict)
    """The unit's keys and categories; also `ZONE`, and `DATED` for any time that dates a lab result."""
    days: dict[int, int] = field(default_factory=dict)
    """The date column of each column that holds only the time of day."""
    signals: dict[str, int] = field(default_factory=dict)
    tall: Tall | None = None
    own_times: dict[int, int] = field(default_factory=dict)
    """The time column of each other column, where every tag has its own."""
    quality: dict[int, int | None] = field(default_factory=dict)
    """Each quality column, with the column that it judges, or with None for the whole row."""
    samples: list[int] = field(default_factory=list)
    """The columns of which one may name each row's lab sample. Only the whole of them tells."""
    named_samples: list[int] = field(default_factory=list)
    """Those of them whose name, or the plant file, says so."""
    ignored: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def positions(self) -> list[int]:
        """The columns that are read."""
        read = {*self.keys.values(), *self.days.values(), *self.signals.values(), *self.samples}
        read |= {self.own_times[at] for at in self.signals.values() if at in self.own_times}
        read |= {at for at, judged in self.quality.items() if judged is None or judged in read}
        tall = [self.tall.tag, *self.tall.values, self.tall.unit, *self.tall.codes] if self.tall else []
        return sorted(read | {at for at in tall if at is not None})

    @property
    def taken(self) -> set[int]:
        """The columns that have a purpose, whether they are read or not."""
        return {*self.positions, *self.quality, *self.own_times.values(), *self.ignored}

    @property
    def unread(self) -> list[str]:
        """The names of the columns that have no purpose."""
        taken = self.taken - {*self.samples} | {*self.named_samples}
        return [name for position, name in enumerate(self.header.names) if name and position not in taken]

    def assume(self, key: str, positions: list[int]) -> None:
        """Takes a column for a key that has none, if it is the only one that could be it."""
        if len(free := set(positions) - self.taken) == 1:
            self.keys.setdefault(key, free.pop())

    def assume_time(self, key: str, positions: list[int]) -> None:
        """Does as `assume`, and prefers a time in UTC to another, and either to a bare date."""
        clocks = [at for at in positions if not self.header.holds(at, looks_like_day)]
        self.assume(key, [at for at in clocks if names_utc(self.header.names[at])])
        self.assume(key, clocks or positions)


def source_names(unit: Unit) -> dict[str, str]:
    """Returns the column or tag of everything that the unit may have."""
    known = {name: name for name in (*unit.key_columns, *unit.categories, *unit.measured)}
    return known | {name: source.column for name, source in unit.signals.items()}


def match_names(names: Sequence[str], unit: Unit) -> dict[str, list[int]]:
    """Returns where each key and signal is among headers or tags: as listed, else recased or with a unit."""
    found: dict[str, list[int]] = {}
    ignored = set(map(plain, unit.ignored_columns))
    free = {position: name for position, name in enumerate(names) if plain(name) not in ignored}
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
    """Returns what each column of the grid is to the unit."""
    tall_names = [unit.tag_column, unit.value_column] if unit.tag_column else []
    header = find_header(grid, [*source_names(unit).values(), *tall_names])
    layout = Layout(header, ignored=header.named(*unit.ignored_columns))
    layout.own_times = own_time_columns(header) if "time" in unit.key_columns else {}
    for name, positions in match_names(header.names, unit).items():
        (layout.signals if name in unit.measured else layout.keys)[name] = positions[0]
        if name == "time" and (in_utc := [at for at in positions if names_utc(header.names[at])]):
            layout.keys[name] = in_utc[0]
        elif len(positions) > 1 and positions[0] not in layout.own_times.values():
            columns = " and ".join(str(position + 1) for position in positions)
            layout.problems.append(
                f"It has a repeated header: {quoted([header.names[positions[0]]])} heads columns {columns}, so "
                f"either could be {name}. Rename or delete one."
            )
    # The lab and the shop seldom use the same headers, and each of these changes what the other columns mean.
    usual = {
        "heat_id": header.meaning("heat_id"),
        "vessel": header.meaning("vessel") or header.holding(_VESSEL.fullmatch),
    }
    for key in [key for key in usual if key in (*unit.key_columns, *unit.categories)]:
        layout.assume(key, usual[key])
    layout.assume(ZONE, header.meaning("zone"))
    layout.quality = quality_columns(header, unit, layout.taken)
    if not layout.signals and "tapped_at" not in layout.keys:
        _find_tall(layout, unit)
    for at in () if layout.tall or declared_marks("state", unit) else header.named("state"):
        if layout.quality.get(at, at) is None:  # alone in a wide table, it is the state of the plant
            del layout.quality[at]
    source_kind(unit).complete_layout(layout, unit)
    for key in layout.keys.keys() & {"time", "tapped_at", "lab_at"}:
        _pair_day_and_clock(layout, key)
    return layout


def _find_tall(layout: Layout, unit: Unit) -> None:
    header, tags = layout.header, {plain(tag) for name, tag in source_names(unit).items() if name in unit.measured}
    layout.tall = find_tall(
        header, unit, layout.taken, lambda tag: plain(tag) in tags or meaning(tag) in unit.catalogue
    )
    if layout.tall:
        verdicts = [at for at in header.holding(is_verdict) if at not in layout.taken]
        layout.own_times, layout.quality = {}, dict.fromkeys([*layout.quality, *verdicts])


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
        day, layout.keys[key] = (partners[0], position) if has_clock else (position, partners[0])
        layout.days[layout.keys[key]] = day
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
