"""Numbers as people and historians write them."""

import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plant.errors import InputError
from plant.sources.cells import Cells, Floats, Integers, Notes, as_mask, distinct, quoted
from plant.units import spelling

SENTINELS = (-9999, -9999.9, -9999.99, -99999, -999999, -999.25, -32767, -32768)
"""What historians write for "no reading". 9999 is not among them: it is an ordinary amount of oxygen."""
_OVERFLOW = 1e30
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "ja", "是", "да"), 1.0)
_FLAGS |= dict.fromkeys(("false", "no", "n", "f", "nein", "否", "нет"), 0.0)

_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WRITTEN = re.compile(
    r"(?P<below>[<≤]=?)?\s*(?P<sign>[-+(])?\s*(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d))*)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<closing>[-)])?\s*(?P<unit>[^\d\s:-].*)?"
)
OTHER_MARK = {".": ",", ",": "."}


def _either_way(mark: str) -> str:
    """Matches 1.234, which is a little over one in some countries and over a thousand in others."""
    return rf"^[^\d.,]*[1-9]\d{{0,2}}[{mark}]\d{{3}}($|[^\d.,eE])"


def _only_as_decimal(mark: str) -> str:
    other = OTHER_MARK[mark]
    return (
        rf"^[^\d.,]*0?[{mark}]\d|\d{{4}}[{mark}]\d|[{mark}](\d{{1,2}}|\d{{4,}})($|[^\d.,])|[{mark}]\d+[eE]"
        rf"|\d[^\d{mark}]\d{{3}}[{mark}]\d|[{other}]\d{{3}}[{other}]\d{{3}}"
    )


@dataclass
class Numbers:
    """A column of numbers, NaN where there is none."""

    column: str
    values: Floats
    rows: Integers
    decimal_mark: str | None = None
    """The mark that the column's own cells prove, if they do."""
    undecided: dict[str, Integers] = field(default_factory=dict)
    """By mark, the cells such as 1.234, for now read with a decimal mark."""
    foreign_unit: str | None = None
    """The unit written in most cells, if it is not the one expected."""


def read_numbers(
    cells: Cells, rows: Integers, column: str, notes: Notes, signal: str, units: set[str], flags: bool = False
) -> Numbers:
    """`units` may follow a number in its cell. With `flags`, yes and no are 1 and 0."""
    text = cells.text
    try:
        values, odd = _floats(text), np.empty(0, np.int64)
    except pa.ArrowInvalid:
        text = cells.trimmed()
        values, odd = _plain_numbers(pc.replace_substring(text, ",", "."))
    numbers = Numbers(column, values, rows)
    if len(odd):
        _read_odd_cells(numbers, text.take(odd), odd, notes, signal, {spelling(unit) for unit in units}, flags)
    no_number = np.isnan(values)
    no_number[odd] = False
    notes.count(rows[no_number & as_mask(pc.is_valid(text))], "text in place of a number: 'NaN'", signal)
    _weigh_marks(numbers, text)
    if cells.numbers is not None:
        np.copyto(values, cells.numbers, where=~np.isnan(cells.numbers))
    return numbers


def _floats(text: pa.ChunkedArray) -> Floats:
    return np.array(pc.cast(text, pa.float64()).to_numpy(), dtype=float)


def _plain_numbers(text: pa.ChunkedArray) -> tuple[Floats, Integers]:
    """The numbers that Arrow reads by itself, and the positions of the other filled cells."""
    try:
        return _floats(text), np.empty(0, np.int64)
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(text, _PLAIN)
        return _floats(pc.if_else(plain, text, None)), np.flatnonzero(as_mask(pc.invert(plain)))


def _read_odd_cells(
    numbers: Numbers, text: pa.ChunkedArray, at: Integers, notes: Notes, signal: str, units: set[str], flags: bool
) -> None:
    texts, places = distinct(text)
    values, below, foreign = np.full(len(texts), np.nan), np.zeros(len(texts), bool), np.full(len(texts), "", object)
    for place, cell in enumerate(texts):
        written = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-").removeprefix("'"))
        if "s" in units and (duration := re.fullmatch(r"(\d\d?):(\d\d):(\d\d)", cell)):
            values[place] = int(duration[1]) * 3600 + int(duration[2]) * 60 + int(duration[3])
        elif written is None:
            values[place] = _FLAGS.get(cell.casefold(), np.nan) if flags else np.nan
        elif written["unit"] and spelling(written["unit"]) not in units:
            foreign[place] = written["unit"]
        else:
            values[place], below[place] = _value(written), bool(written["below"])
    numbers.values[at] = values[places]
    if np.count_nonzero(foreign[places] != "") > np.count_nonzero(~np.isnan(numbers.values)):
        numbers.foreign_unit = foreign[foreign != ""][0]
    unread = np.isnan(values)
    words = quoted([texts[place] for place in np.flatnonzero(unread)], 3)
    notes.count(numbers.rows[at[unread[places]]], f"text in place of a number: {words}", signal)
    notes.count(numbers.rows[at[below[places]]], "below the detection limit, stored as that limit", signal)


def _value(written: re.Match[str]) -> float:
    digits = written["digits"]
    if (written["sign"] == "(") != (written["closing"] == ")"):
        return np.nan
    for mark, other in OTHER_MARK.items():
        grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]\d{{3}})+|(?:[ '’]\d{{3}})+)|\d\d?(?:,\d\d)+,\d{{3}}"  # last, India's
        parts = re.fullmatch(rf"({grouped}|\d*)(?:[{mark}](\d*))?", digits)
        if parts and not re.match(_either_way(other), digits):
            size = float(f"{re.sub(r'\D', '', parts[1])}.{parts[2] or 0}{written['exponent'] or ''}")
            return -size if written["sign"] == "-" or written["closing"] else size
    return np.nan


def _weigh_marks(numbers: Numbers, text: pa.ChunkedArray) -> None:
    """Finds the decimal mark that the column proves, and the cells that depend on it."""
    is_number = ~np.isnan(numbers.values)
    marked = {mark: as_mask(pc.match_substring(text, mark)) & is_number for mark in OTHER_MARK}
    with_mark = np.flatnonzero(marked["."] | marked[","])
    for positions in (with_mark[:: len(with_mark) // 1000 + 1], with_mark):  # a sample is nearly always enough
        cells = text.filter(np.bincount(positions, minlength=len(text)).astype(bool))
        points, commas = (as_mask(pc.match_substring_regex(cells, _only_as_decimal(mark))).sum() for mark in ".,")
        if points != commas:
            numbers.decimal_mark = "." if points > commas else ","
            break
    for mark in marked.keys() - {numbers.decimal_mark}:
        if marked[mark].any():
            undecided = np.flatnonzero(marked[mark] & as_mask(pc.match_substring_regex(text, _either_way(mark))))
            if len(undecided):
                numbers.undecided[mark] = undecided


def settle_marks(columns: list[Numbers], stated: str | None, decimal_point_likely: bool, source: str) -> None:
    """Decides cells such as 1.234: by their column's other cells, else by --decimal, else by the other columns."""
    proven = {numbers.decimal_mark for numbers in columns} - {None}
    shared = stated or (next(iter(proven)) if len(proven) == 1 else None)
    for numbers in columns:
        for mark, cells in numbers.undecided.items():
            decimal = numbers.decimal_mark or shared or ("." if decimal_point_likely and mark == "." else None)
            if decimal is None:
                value = numbers.values[cells[0]]
                raise InputError(
                    f"{source}, row {numbers.rows[cells[0]]}: {f'{value:.3f}'.replace('.', mark)} in column "
                    f"{numbers.column!r} could be {value:g} or {value * 1000:.0f}. "
                    "Name the decimal mark with --decimal . or --decimal ,"
                )
            if decimal != mark:
                numbers.values[cells] = np.round(numbers.values[cells] * 1000)


def drop_sentinels(numbers: Numbers, notes: Notes, signal: str) -> None:
    values = numbers.values
    suspects = np.flatnonzero((values <= max(SENTINELS)) | (values >= _OVERFLOW))
    found = suspects[np.isin(values[suspects], SENTINELS) | (np.abs(values[suspects]) >= _OVERFLOW)]
    if len(found):
        notes.count(numbers.rows[found], f"a code for no reading, such as {values[found[0]]:g}", signal)
        values[found] = np.nan
