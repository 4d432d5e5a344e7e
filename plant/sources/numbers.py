"""Numbers as people and historians write them. A column's decimal mark is chosen once, before it is read."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plant.sources.cells import Cells, Floats, Integers, Mask, Notes, as_floats, as_mask, distinct, quoted
from plant.units import spelling

SENTINELS = (-9999, -9999.9, -9999.99, -99999, -999999, -999.25, -32767, -32768)
"""What historians write for "no reading". 9999 is not among them: it is an ordinary amount of oxygen."""
OTHER_MARK = {".": ",", ",": "."}
_OVERFLOW = 1e30
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "ja", "是", "да"), 1.0)
_FLAGS |= dict.fromkeys(("false", "no", "n", "f", "nein", "否", "нет"), 0.0)
_WRITTEN = (
    r"^'?(?P<bound>[<≤>≥]=?)?\s*(?P<sign>[-−+(])?\s*(?P<digits>[.,]?\d(?:[\d.,]|[ '’]\d)*)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<closing>[-)])?\s*(?P<unit>[^\d\s:-].*)?$"
)
_EITHER_WAY = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}($|[^\d.,eE])"
"""Matches 1.234, which is a little over one in some countries and over a thousand in others."""


def proven_mark(cells: Cells) -> str | None:
    """Returns the decimal mark that the column's own cells show, if they show one."""
    for text in (cells.text[:1000], cells.text):  # the first cells are nearly always enough
        texts = pc.unique(text)
        points, commas = (as_mask(pc.match_substring_regex(texts, _only_as_decimal(mark))).sum() for mark in ".,")
        if points != commas:
            return "." if points > commas else ","
    return None


def _only_as_decimal(mark: str) -> str:
    other = OTHER_MARK[mark]
    return (
        rf"^[^\pL]*?(^[^\d.,]*0?[{mark}]\d|\d{{4}}[{mark}]\d|\d[{mark}](\d{{1,2}}|\d{{4,}})($|[^\d.,])|[{mark}]\d+[eE]"
        rf"|\d[^\d{mark}]\d{{3}}[{mark}]\d|[{other}]\d{{3}}[{other}]\d{{3}})"
    )


def undecided_cell(cells: Cells) -> tuple[int, str] | None:
    """Returns the position and the digits of the first cell such as 1.234, whose value depends on the decimal mark."""
    either = as_mask(pc.match_substring_regex(cells.text, _EITHER_WAY))
    if not either.any():
        return None
    return int(either.argmax()), re.findall(r"\d+[.,]\d+", cells.text[either.argmax()].as_py())[0]


def read_numbers(
    cells: Cells, rows: Integers, mark: str, notes: Notes, signal: str, units: Collection[str], flags: bool = False
) -> tuple[Floats, Mask, str]:
    """Returns a column's numbers, which are only lower bounds as >0.05 is, and any unexpected unit in most cells.

    `units` may follow a number in its cell. With `flags`, yes and no are 1 and 0.
    """
    values, odd = _plain_numbers(cells.text, mark)
    above, cell_unit = np.zeros(len(values), bool), ""
    if len(odd):
        texts, places = distinct(cells.take(odd).trimmed())
        written = _decorated(pd.Series(texts, dtype="str"), mark, set(map(spelling, units)), flags).take(places)
        values[odd] = written["value"]
        unread = (written["value"].isna() & (written["text"] != "")).to_numpy()
        examples = quoted(written["text"][unread].unique().tolist(), 3)
        notes.count(rows[odd[unread]], f"text in place of a number: {examples}", signal)
        below = written["bound"].str.startswith(("<", "≤")).to_numpy() & ~unread
        above[odd] = (written["bound"] != "").to_numpy() & ~unread & ~below
        notes.count(rows[above], "above the measuring range, stored as its end", signal)
        notes.count(rows[odd[below]], "below the detection limit, stored as that limit", signal)
        if len(foreign := written["unit"][unread & (written["unit"] != "")]) > np.count_nonzero(~np.isnan(values)):
            cell_unit = foreign.iloc[0]
    if cells.numbers is not None:
        np.copyto(values, cells.numbers, where=~np.isnan(cells.numbers))
    suspects = np.flatnonzero((values <= max(SENTINELS)) | (values >= _OVERFLOW))
    if len(codes := suspects[np.isin(values[suspects], SENTINELS) | (np.abs(values[suspects]) >= _OVERFLOW)]):
        notes.count(rows[codes], f"a code for no reading, such as {values[codes[0]]:g}", signal)
        values[codes] = np.nan
    return values, above, cell_unit


def _plain_numbers(text: pa.ChunkedArray, mark: str) -> tuple[Floats, Integers]:
    """Returns the numbers that are only digits and the decimal mark, and the positions of the other filled cells."""
    with suppress(pa.ArrowInvalid):  # a clean column is read twice as fast without the pattern
        if mark == "." and np.isnan(values := as_floats(text, mark)).sum() == text.null_count:
            return values, np.empty(0, np.int64)
    plain = pc.match_substring_regex(text, rf"^-?\d+([{mark}]\d*)?([eE][-+]?\d+)?$")
    return as_floats(pc.if_else(plain, text, None), mark), np.flatnonzero(as_mask(pc.invert(plain)))


def _decorated(texts: pd.Series[str], mark: str, units: set[str], flags: bool) -> pd.DataFrame:
    """Returns the `value`, `bound` and `unit` of each `text` that is more than digits and a decimal mark."""
    parts = texts.str.normalize("NFKC").str.extract(_WRITTEN).fillna("")
    digits = pd.Series(None, texts.index, "str")
    # A number typed by hand may have the other mark, which counts where the column's own cannot be meant.
    for decimal in (OTHER_MARK[mark], mark):
        group = OTHER_MARK[decimal]
        grouped = rf"[1-9]\d{{0,2}}(([{group}]\d\d)*([{group}]\d{{3}})+|([ '’]\d{{3}})+)"
        fits = parts["digits"].str.fullmatch(rf"({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+")
        digits = digits.mask(fits, parts["digits"].str.replace(rf"[^\d{decimal}]", "", regex=True))
    size = (digits.str.replace(",", ".") + parts["exponent"]).astype(float)
    value = size.mask(parts["sign"].isin(["-", "−"]) | (parts["closing"] != ""), -size)
    is_closed = (parts["sign"] == "(") == (parts["closing"] == ")")
    value = value.where(is_closed & parts["unit"].map(spelling).isin({"", *units}))
    if "s" in units:
        value = value.fillna(pd.to_timedelta(texts.where(texts.str.fullmatch(r"\d+:\d\d:\d\d"))).dt.total_seconds())
    return parts.assign(text=texts, value=value.fillna(texts.str.casefold().map(_FLAGS if flags else {}).astype(float)))
