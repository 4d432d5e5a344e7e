"""What the readers of furnace readings and of heats share: from a grid to each signal's checked values."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from plant.config import Converter, Unit
from plant.errors import InputError
from plant.records import Remark
from plant.sources.cells import Cells, Grid, Integers, Mask, Notes, distinct, quoted
from plant.sources.diagnosis import refusal
from plant.sources.historians import Tall
from plant.sources.keys import KeyReader, read_tags
from plant.sources.layout import Layout, match_names
from plant.sources.limits import MAX_VALUES, refuse_past
from plant.sources.magnitudes import Measured, convert_and_check
from plant.sources.options import ReadOptions
from plant.sources.quality import bad_marks, declared_marks, quality_key, usual_mark
from plant.sources.values import SignalCells, measure
from plant.sources.vocabulary import meaning, plain, split_unit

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
    foreign_heats: pd.DataFrame | None = None
    """`heat_id` and `tapped_at` of the heats that belong to another converter."""


@dataclass(frozen=True)
class Series:
    """The rows of one signal: a column, or those of a tag."""

    column: str
    stated_unit: str
    position: int
    chosen: Mask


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
        if unread := [name for name in layout.unread if not _names_samples(name, layout, unit)]:
            self.notes.say(f"not read, being neither known nor listed: {quoted(unread, 60)}", count=len(unread))
        if repeated := [name for name in layout.header.repeated if name in unread]:
            self.notes.say(f"a repeated header, not read: {quoted(repeated)}", count=len(repeated))
        self.body = grid.load(layout.header.skip, len(layout.header.names), layout.positions, self.notes)
        self.keys = KeyReader(
            grid, layout, self.body, unit, self.options, self.notes, np.ones(len(self.body.rows), bool)
        )
        self.tag_numbers: Integers | None = None

    def refuse(self, problems: dict[str, str]) -> None:
        """Stops an import for these signals' problems. A pull only remarks on them, so that its feed goes on."""
        if problems and not self.grid.is_table:
            raise refusal(self.grid, self.layout, self.unit, list(problems.values()))
        for name, problem in problems.items():
            self.notes.set_column_aside(problem, name)

    def series(self) -> dict[str, Series]:
        """Returns the rows of each signal, less those that are marked as bad."""
        header, every_row = self.layout.header, np.ones(len(self.body.rows), bool)
        found = {
            name: Series(header.names[at], header.units[at], at, every_row) for name, at in self.layout.signals.items()
        }
        if self.layout.tall:
            found = self._tags(self.layout.tall)
        if (bad := self._marked_bad(None)) is not None:
            self.keys.set_aside(bad, "marked as of bad quality")
        for name, each in found.items():
            if (bad := self._marked_bad(each.position)) is not None:
                self.notes.count(self.body.rows[bad], "marked as of bad quality", name)
                found[name] = replace(each, chosen=~bad)
        return found

    def cells(self, series: Series, at: Integers, places: Integers) -> SignalCells:
        """Returns a signal's cells in the rows `at`, which have these places among the times or heats."""
        rows = self.body.rows if len(at) == len(self.body.rows) else self.body.rows[at]
        return SignalCells(series.column, series.stated_unit, self.body.columns[series.position].take(at), rows, places)

    def checked(self, signals: dict[str, SignalCells], size: int) -> dict[str, Measured]:
        """Returns the signals' values in stored units, with NaN for those that cannot be right."""
        refuse_past(MAX_VALUES, size * len(signals), "values", self.grid.source)
        self.body.columns.clear()
        measured, unclear = measure(signals, self.unit, self.grid, self.options, self.notes)
        problems = unclear | convert_and_check(measured, size, self.unit, self.notes, self.excerpt)
        self.refuse(problems)
        return {name: each for name, each in measured.items() if name not in problems}

    def _tags(self, tall: Tall) -> dict[str, Series]:
        """Returns the rows of each known tag, and leaves out those of other tags."""
        tags, self.tag_numbers = read_tags(self.body.columns[tall.tag])
        known = {name: found for name, found in match_names(tags, self.unit).items() if name in self.unit.measured}
        numbers = {number for found in known.values() for number in found}
        if unknown := [tag for number, tag in enumerate(tags) if tag and number not in numbers]:
            if not known:
                problem = f"None of its tags is known or listed: {quoted(unknown, 10)}. `tuyere init` drafts the list."
                raise NoKnownTags(*refusal(self.grid, self.layout, self.unit, [problem]).args)
            self.notes.say(f"tags not read, being neither known nor listed: {quoted(unknown, 60)}", count=len(unknown))
        self.keys.kept &= np.isin(self.tag_numbers, list(numbers))
        for at in tall.codes:
            codes = pd.Series(distinct(self.body.columns[at].as_text())[1])[self.keys.kept]
            # A tag's number or type never changes, while its quality does.
            if 1 < codes.groupby(self.tag_numbers[self.keys.kept]).nunique().max() <= _MOST_QUALITY_CODES:
                self.layout.quality[at] = None
        value = tall.values[0]
        self.body.columns[value] = joined_values(self.grid, self.layout, tall, self.body.columns, self.unit)
        series = {}
        for name, found in known.items():
            tag, chosen = tags[found[0]], np.isin(self.tag_numbers, found)
            units = (
                []
                if tall.unit is None
                else distinct(self.body.columns[tall.unit].take(np.flatnonzero(chosen)).as_text())[0]
            )
            stated = split_unit(tag)[1] or next(filter(None, units), self.layout.header.units[value])
            series[name] = Series(tag, stated, value, chosen)
        return series

    def _marked_bad(self, judged: int | None) -> Mask | None:
        """Returns the rows, if any, that are marked as bad by the quality columns of one column or of the whole row."""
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
                f"Column {column!r} marks the rows with {quoted(sorted(filter(None, counts)))}, and nothing says "
                f"which is good. "
                f"Under [{self.unit.kind}s.{self.unit.name}], write quality = "
                f'{{ "{quality_key(column)}" = ["{usual}"] }} '
                f'with the good ones, or ignored_columns = ["{column}"] if it tells something else.'
            )
            if not self.grid.is_table or share < _USUAL_MARK_SHARE:
                raise refusal(self.grid, self.layout, self.unit, [problem])
            self.notes.set_column_aside(f"{problem} Until then, only rows with {usual!r} are read.")
            bad |= (cells != usual) & (cells != "")
        return bad if bad.any() else None


def _names_samples(column: str, layout: Layout, unit: Unit) -> bool:
    declared = isinstance(unit, Converter) and plain(column) == plain(unit.sample_column or "")
    return bool(layout.samples) and (declared or meaning(column) == "sample")


def joined_values(grid: Grid, layout: Layout, tall: Tall, columns: dict[int, Cells], unit: Unit) -> Cells:
    """Returns the values of a tall source as one column. Columns that are never filled in the same row are joined."""
    values = columns[tall.values[0]]
    for at in tall.values[1:]:
        if not (values.filled() & columns[at].filled()).any():
            values = values.filled_from(columns[at])
        elif not tall.value_is_certain:
            names = [layout.header.names[each] for each in tall.values]
            problem = (
                f"Any of its columns {quoted(names)} could hold the readings. Name one under "
                f'[{unit.kind}s.{unit.name}], as in value_column = "{names[0]}".'
            )
            raise refusal(grid, layout, unit, [problem])
    return values
