"""CSV and TSV files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from plant.errors import InputError
from plant.sources.cells import HEAD_ROWS, Body, Cells, Grid, Notes
from plant.sources.limits import MAX_COLUMNS, count_lines, refuse_past

_SEPARATORS = "\t;|,"
_HEAD_CHARACTERS = 1 << 20
# Large enough that a column's text, once let go, frees whole pages of memory.
_BLOCK_BYTES = 1 << 24
_NAME_THE_ENCODING = (
    "Name its encoding with --encoding, such as cp1252, gb18030, cp1251 or utf-16, or save it as UTF-8."
)


def open_delimited(path: Path, encoding: str) -> Grid:
    lines = count_lines(path)
    with _explained(path, encoding):
        with path.open(encoding=encoding, newline="") as stream:
            start = stream.read(_HEAD_CHARACTERS)
        if "\0" in start[:4]:
            raise InputError(f"{path.name} is not {encoding.removesuffix('-sig')} text. {_NAME_THE_ENCODING}")
        separator = _separator(start)
        head = _first_records(start, separator)
    refuse_past(MAX_COLUMNS, max(map(len, head), default=0), "columns", path.name, "Export fewer columns.")
    file = _File(path, encoding, separator, head, lines)
    return Grid(path.name, head, file.load, decimal_point_likely=separator == ",")


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path.name} is not {encoding.removesuffix('-sig')} text. {_NAME_THE_ENCODING}") from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Use a name such as cp1252, gb18030 or utf-16.") from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{path.name} cannot be read as CSV; look for a quote left open ({error}).") from None


def _first_records(text: str, separator: str) -> list[list[str]]:
    return list(
        islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), HEAD_ROWS)
    )


def _separator(start: str) -> str:
    """Excel's `sep=` line if there is one; else whichever cuts the most rows into the same number of cells."""
    if stated := re.match(r'"?sep=([^\w\r\n"])', start):
        return stated[1]

    def regular_rows(separator: str) -> int:
        lines = start.splitlines()[:HEAD_ROWS]
        widths = Counter(re.sub(r'"[^"]*"', "cell", line).rstrip(separator).count(separator) for line in lines)
        return sum(rows for width, rows in widths.items() if width)

    return max(_SEPARATORS, key=regular_rows)


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    separator: str
    head: list[list[str]]
    lines: int

    def load(self, skip: int, header_width: int, wanted: Sequence[int], notes: Notes) -> Body:
        widths = Counter(
            len(row) for row in self.head[skip:] if len(row) >= header_width and not any(row[header_width:])
        )
        width = widths.most_common(1)[0][0] if widths else header_width
        with _explained(self.path, self.encoding):
            table, ragged = self._parse(width, wanted)
            rows = np.delete(np.arange(1, table.num_rows + len(ragged) + 1), [number - 1 for number in ragged])
            if len(rows) + len(ragged) < self.lines:
                self._refuse_swallowed_rows(header_width)
            above = int(np.searchsorted(rows, skip, side="right"))
            table, rows = table.slice(above), rows[above:]
            records = {row: _first_records(text, self.separator)[0] for row, text in ragged.items() if row > skip}

        # A row with a cell too many or too few has its values under the wrong headers, and nothing says which.
        fitting = {
            row: cells
            for row, cells in records.items()
            if len(cells) >= header_width and not "".join(cells[header_width:]).strip()
        }
        misfits = [row for row, cells in records.items() if row not in fitting and "".join(cells).strip()]
        if len(misfits) > max(len(rows) + len(fitting), 3):
            raise InputError(
                f"{self.path.name}: row {misfits[0]} has {len(records[misfits[0]])} cells where the header has "
                f"{header_width}, and most rows are like it. Cells that hold {self.separator!r} need quotes."
            )
        notes.count(np.array(misfits), f"not the header's {header_width} cells", set_aside=True)
        if fitting:
            mended = {str(position): [cells[position] for cells in fitting.values()] for position in wanted}
            rows = np.concatenate([rows, list(fitting)])
            table = pa.concat_tables([table, pa.table(mended, table.schema)]).take(np.argsort(rows))
            rows.sort()
        return Body(rows, {position: Cells(table[str(position)]) for position in wanted})

    def _parse(self, width: int, wanted: Sequence[int]) -> tuple[pa.Table, dict[int, str]]:
        """The rows of this width, and the text of the others by row number."""
        ragged: dict[int, str] = {}

        def keep_apart(row: arrow_csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        names = [str(position) for position in range(width)]
        with self.path.open("rb") as stream:
            table = arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    column_names=names, encoding=self.encoding, use_threads=False, block_size=_BLOCK_BYTES
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=keep_apart,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[str(position) for position in wanted],
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        return table, ragged

    def _refuse_swallowed_rows(self, width: int) -> None:
        """A cell may span lines, but one that holds whole rows comes from a quote that was never closed."""
        with self.path.open(encoding=self.encoding, newline="") as stream:
            for row, cells in enumerate(csv.reader(stream, delimiter=self.separator), start=1):
                if any(cell.partition("\n")[2].count(self.separator) >= max(width - 1, 2) for cell in cells):
                    raise InputError(f"{self.path.name}: row {row} opens a quote that it does not close. Remove it.")
