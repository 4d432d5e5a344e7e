"""The shapes in which historians and lab systems export: a row a value, or a time column for each tag."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from plant.config import Unit
from plant.sources.dates import looks_like_clock, looks_like_moment
from plant.sources.header import Header, is_word
from plant.sources.vocabulary import plain
from plant.units import is_unit

_VALUE_NAME = re.compile(r"val(?!id)(?<!interval)|wert|result|reading|值|значен")
_BOOKKEEPING = re.compile(r"updat|creat|modif|insert|load|chang|geändert|(?<![a-z])(id|no|nr|index|row)$|ms$", re.I)
_MEAN = re.compile(r"av(era)?g|mean|mittel|平均", re.I)
_CALENDAR = re.compile(r"year|month|week|day|hour|shift|count|jahr|monat|schicht", re.I)
_TAG_CODE = re.compile(r"[^\W\d]\S*\d|\d\S*[^\W\d]|\w[./\\:]\w")


@dataclass(frozen=True)
class Tall:
    """The columns of a source with a row for each value, such as (time, tag, value)."""

    tag: int
    values: list[int]
    """Some historians keep whole numbers in one column and decimals in another. The surest comes first."""
    value_is_certain: bool
    unit: int | None
    codes: list[int]
    """Other columns of a few whole numbers, which may be quality codes under an unfamiliar name."""


def find_tall(header: Header, unit: Unit, taken: set[int], is_tag: Callable[[str], bool]) -> Tall | None:
    """Returns the columns of tags and values, by their names or else by their cells, or None if there are none."""
    times = {*header.time_columns, *header.holding(looks_like_clock), *header.meaning("time", "date")}
    free = [at for at, name in enumerate(header.names) if name and at not in taken | times]
    unit_columns = [at for at in free if header.holds(at, is_unit)]
    texts = [at for at in free if header.holds(at, is_word) and at not in unit_columns]
    tags = (
        header.named(unit.tag_column)
        or [at for at in texts if any(map(is_tag, set(header.samples[at])))]
        or sorted((at for at in header.meaning("tag") if at in free), key=lambda at: at not in texts)
    )
    others = [at for at in free if at not in tags[:1]]
    certain = [at for at in header.named(unit.value_column) or header.meaning("value") if at in others][:1]
    values = [*certain, *(at for at in others if at not in certain and _VALUE_NAME.search(plain(header.names[at])))]
    numbers = [at for at in others if at not in texts + unit_columns and not _BOOKKEEPING.search(header.names[at])]
    if not tags:
        # Under unknown names, a lone text column holds tags if it looks so, or if the same time comes again.
        stamps = [[row[at] for at in sorted(times)] for row in header.below[:2]]
        repeats = len(stamps) == 2 and stamps[0] == stamps[1] and bool(times)
        likely = [at for at in texts if at not in values and (repeats or header.holds(at, _TAG_CODE.search))]
        tags = likely if len(likely) == 1 and (certain or len(numbers) == 1) else []
    codes = [at for at in numbers if _holds_codes(header.samples[at]) and not _CALENDAR.search(header.names[at])]
    values = values or [at for at in numbers if at not in codes] or numbers
    if not tags or not values:
        return None
    means = [at for at in values if _MEAN.search(header.names[at])]
    certain = certain or (means if len(means) == 1 else [])
    units = [at for at in header.meaning("unit") if at in others]
    values = list(dict.fromkeys([*certain, *values]))
    return Tall(tags[0], values, bool(certain), next(iter(units), None), [at for at in codes if at not in values])


def _holds_codes(cells: list[str]) -> bool:
    return 0 < len(set(cells)) <= 3 < len(cells) and all(cell.isdecimal() for cell in cells)


def own_time_columns(header: Header) -> dict[int, int]:
    """Returns the time column of each other column, where every tag has its own, and otherwise nothing."""
    named = [at for at in header.meaning("time") if not header.holds(at, looks_like_clock)]
    found = {*header.holding(looks_like_moment), *named}
    times = sorted(at for at in found if not _BOOKKEEPING.search(header.names[at]))
    others = [at for at, name in enumerate(header.names) if name and at not in found]
    if len(times) < 2 or not others:
        return {}
    if times[-1] < others[-1]:
        owners = {at: max(time for time in times if time < at) for at in others if at > times[0]}
    else:
        owners = {at: min(time for time in times if time > at) for at in others}
    sizes = {list(owners.values()).count(time) for time in times}
    stems = {re.sub(r"\d", "", plain(header.names[time])) for time in times}
    return owners if 0 not in sizes and (len(sizes) == 1 or len(stems) == 1) else {}
