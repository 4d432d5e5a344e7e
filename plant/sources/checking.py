"""What the readers of furnace readings and of heats share: from a grid to each signal's checked values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.config import Unit
from plant.errors import InputError
from plant.identity import P_ABOVE
from plant.records import Remark
from plant.sources.cells import Body, Cells, Grid, Integers, Mask, Notes, distinct, quoted
from plant.sources.diagnosis import INIT_DRAFTS, refusal
from plant.sources.historians import Tall
from plant.sources.keys import KeyReader
from plant.sources.layout import Layout, match_names
from plant.sources.limits import MAX_VALUES, refuse_past
from plant.sources.magnitudes import Measured, convert_and_check
from plant.sources.options import ReadOptions, by_option
from plant.sources.quality import bad_marks, declared_marks, quality_key, usual_mark
from plant.sources.values import Series, decimal_marks, measure
from plant.sources.vocabulary import split_unit

_MOST_QUALITY_CODES = 8
_USUAL_MARK_SHARE = 0.8
"""A pull goes on with a quality column's commonest mark for good, if that many rows have it."""


class NoKnownTags(InputError):
    """A tall source has nothing for the unit, which is no fault in one sheet among several."""


@dataclass(frozen=True)
class Part:
    """What one file, sheet or table gave."""

    source: str
    rows: pd.DataFrame
    remarks: list[Remark]
    foreign_heats: Sequence[pd.DataFrame] = ()
    """`heat_id` and `tapped_at` of the heats that belong to another converter."""


class GridReader:
    """Reads one grid, once. An `excerpt` is a few days of a feed, too little to judge every unit by."""

    def __init__(
        self, grid: Grid, layout: Layout, unit: Unit, options: ReadOptions, now: datetime, excerpt: bool = False
    ) -> None:
        self.grid, self.layout, self.unit, self.now, self.excerpt = grid, layout, unit, now, excerpt
        self.options = options.completed_by(unit)
        if layout.problems:
            raise refusal(grid, layout, unit, layout.problems)
        self.notes = Notes(grid.source)
        if unread := layout.unread:
            self.notes.say(f"not read, being neither known nor listed: {quoted(unread, 60)}", count=len(unread))
        if repeated := [name for name in layout.header.repeated if name in unread]:
            self.notes.say(f"a repeated header, not read: {quoted(repeated)}", count=len(repeated))
        self.body = grid.load(layout.header.skip, len(layout.header.names), layout.positions, self.notes)
        kept = np.ones(len(self.body.rows), bool)
        self.keys = KeyReader(grid, layout, self.body, unit, self.options, self.notes, kept)
        self.tag_numbers: Integers | None = None

    def refuse(self, problems: dict[str, str], shell: str = "") -> None:
        """Stops an import for these signals' problems. A pull only remarks on them, so that its feed goes on."""
        if problems and not self.grid.is_table:
            raise refusal(self.grid, self.layout, self.unit, list(problems.values()), shell)
        for name, problem in problems.items():
            self.notes.set_column_aside(problem, name)

    def series(self) -> dict[str, Series]:
        """Returns the cells of each signal, less those that are marked as bad."""
        header, every_row = self.layout.header, np.arange(len(self.body.rows))
        found = self._tags(self.layout.tall) if self.layout.tall else {}
        self.keys.set_aside(self._marked_bad(None), "marked as of bad quality")
        for name, at in self.layout.signals.items():
            bad = self._marked_bad(at)
            self.notes.count(self.body.rows[bad], "marked as of bad quality", name)
            found[name] = Series(header.names[at], header.units[at], self.body.columns[at], every_row).only(~bad)
        return found

    def checked(self, signals: dict[str, Series], places: Mapping[str, Integers], size: int) -> dict[str, Measured]:
        """Returns the signals' values in stored units, with NaN for those that cannot be right.

        `places` gives by signal the place of each of the grid's rows among the `size` distinct times or heats.
        """
        refuse_past(MAX_VALUES, size * len(signals), "values", self.grid.source)
        self.body.columns.clear()
        marks, unclear = decimal_marks(signals, self.body.rows, self.unit, self.grid, self.options.decimal)
        measured = measure(signals, marks, self.body.rows, places, self.unit, self.notes)
        problems = unclear | convert_and_check(measured, size, self.unit, self.notes, self.excerpt)
        self.refuse(problems, by_option("decimal") if unclear else "")
        return {name: each for name, each in measured.items() if name not in problems}

    def by_row(self, labels: pd.DataFrame, series: dict[str, Series]) -> pd.DataFrame:
        """Returns the kept rows of `labels`, with a column for each signal, and with `P_ABOVE` beside P."""
        kept, columns = self.keys.kept, {}
        rows, places = labels[kept], dict.fromkeys(series, kept.cumsum() - 1)
        signals = {name: series.pop(name).only(kept) for name in places}
        for name, each in self.checked(signals, places, len(rows)).items():
            columns[name] = pd.Series(each.values, each.rows)
            if name == "p_pct":
                columns[P_ABOVE] = pd.Series(each.above, each.rows, float).where(columns[name].notna())
        return rows.join(pd.DataFrame(columns)) if columns else rows

    def _tags(self, tall: Tall) -> dict[str, Series]:
        """Returns the cells of each known tag, and leaves out the rows of other tags."""
        tags, self.tag_numbers = self.body.columns[tall.tag].tags()
        known = {name: found for name, found in match_names(tags, self.unit).items() if name in self.unit.measured}
        numbers = {number for found in known.values() for number in found}
        if unknown := [tag for number, tag in enumerate(tags) if tag and number not in numbers]:
            if not known:
                problem = f"None of its tags is known or listed: {quoted(unknown, 10)}."
                raise NoKnownTags(*refusal(self.grid, self.layout, self.unit, [problem], INIT_DRAFTS).args)
            self.notes.say(f"tags not read, being neither known nor listed: {quoted(unknown, 60)}", count=len(unknown))
        self.keys.kept &= np.isin(self.tag_numbers, list(numbers))
        for at in tall.codes:
            codes = pd.Series(distinct(self.body.columns[at].as_text())[1])[self.keys.kept]
            # A tag's number or type never changes, while its quality does.
            if 1 < codes.groupby(self.tag_numbers[self.keys.kept]).nunique().max() <= _MOST_QUALITY_CODES:
                self.layout.quality[at] = None
        values = joined_values(self.grid, self.layout, tall, self.body.columns, self.unit)
        return {
            name: tag_series(tags[found[0]], np.isin(self.tag_numbers, found), values, self.layout, self.body)
            for name, found in known.items()
        }

    def _marked_bad(self, judged: int | None) -> Mask:
        """Returns the rows that are marked as bad by the quality columns of one column or of the whole row."""
        positions = [at for at, owner in self.layout.quality.items() if owner == judged]
        bad, unclear, is_settled = np.zeros(len(self.body.rows), bool), [], False
        for at in positions:
            column, (marks, places) = self.layout.header.names[at], distinct(self.body.columns[at].as_text())
            counts = +Counter(dict(zip(marks, np.bincount(places[self.keys.kept], minlength=len(marks)), strict=True)))
            declared = declared_marks(column, self.unit)
            found = bad_marks(column, counts, declared, self.layout.tall is not None or judged is not None)
            if found is None:
                unclear.append((column, counts, np.array(marks, object)[places]))
            else:
                bad |= np.array([mark in found for mark in marks], bool)[places]
                is_settled |= bool(found or declared)
        for column, counts, cells in () if is_settled else unclear:
            usual, share = usual_mark(counts)
            problem = (
                f"Column {column!r} marks the rows with {quoted(sorted(filter(None, counts)))}, and nothing says which "
                f'is good. Under [{self.unit.heading}], write quality = {{ "{quality_key(column)}" = ["{usual}"] }} '
                f'with the good ones, or ignored_columns = ["{column}"] if it tells something else.'
            )
            if not self.grid.is_table or share < _USUAL_MARK_SHARE:
                raise refusal(self.grid, self.layout, self.unit, [problem])
            self.notes.set_column_aside(f"{problem} Until then, only rows with {usual!r} are read.")
            bad |= (cells != usual) & (cells != "")
        return bad


def tag_series(tag: str, chosen: Mask, values: Cells, layout: Layout, body: Body) -> Series:
    """Returns a tall source's values in the rows of one tag."""
    assert layout.tall
    at = np.flatnonzero(chosen)
    units = [] if layout.tall.unit is None else distinct(body.columns[layout.tall.unit].take(at).as_text())[0]
    stated = split_unit(tag)[1] or next(filter(None, units), layout.header.units[layout.tall.values[0]])
    return Series(tag, stated, values.take(at), at)


def joined_values(grid: Grid, layout: Layout, tall: Tall, columns: dict[int, Cells], unit: Unit) -> Cells:
    """Returns the values of a tall source as one column. Columns that are never filled in the same row are joined."""
    values = columns[tall.values[0]]
    for at in tall.values[1:]:
        if not (values.filled() & columns[at].filled()).any():
            values = values.filled_from(columns[at])
        elif not tall.value_is_certain:
            names = [layout.header.names[each] for each in tall.values]
            remedy = f'Name one under [{unit.heading}], as in value_column = "{names[0]}".'
            raise refusal(grid, layout, unit, [f"Any of its columns {quoted(names)} could hold the readings. {remedy}"])
    return values


def collapse(values: NDArray[Any], places: Integers, size: int) -> tuple[NDArray[Any], Mask]:
    """Returns one value a place, and which cells disagree with another of their place, which then gets none."""
    if len(values) == size and (places[1:] > places[:-1]).all():
        return values, np.zeros(size, bool)
    nothing = {"f": np.nan, "M": np.datetime64("NaT", "us"), "O": None}[values.dtype.kind]
    given = ~pd.isna(values)
    merged = np.full(size, nothing, values.dtype)
    merged[places[given]] = values[given]
    disputed = np.zeros(size, bool)
    disputed[places[given & (merged[places] != values)]] = True
    merged[disputed] = nothing
    return merged, disputed[places] & given
