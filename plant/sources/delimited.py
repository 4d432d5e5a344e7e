"""CSV and TSV files. The dialect is chosen from the start of a file, and Arrow reads the whole in one call."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from plant.errors import InputError
from plant.sources.cells import HEAD_ROWS, Body, Cells, Grid, Notes
from plant.sources.limits import MAX_COLUMNS, count_lines, refuse_past

_SEPARATORS = "\t;|,"
_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 1 << 20
"""Small enough for the processor's cache, which halves the time of a read."""


def open_delimited(path: Path, encoding: str) -> Grid:
    """Returns the grid of a text file."""
    lines = count_lines(path)
    with _explained(path, encoding), path.open(encoding=encoding, newline="") as stream:
        start = stream.read(_HEAD_CHARACTERS)
        file = _TextFile(path, encoding, _separator(start), start, lines)
        head = list(islice(file.records(io.StringIO(start, newline="")), HEAD_ROWS))
    refuse_past(MAX_COLUMNS, max(map(len, head), default=0), "columns", path.name, "Export fewer columns.")
    return Grid(path.name, head, file.load, decimal_point_likely=file.separator == ",")


def read_columns(
    stream: IO[bytes], encoding: str, width: int, wanted: dict[int, pa.DataType], **dialect: Any
) -> dict[int, pa.ChunkedArray]:
    """Returns these columns of every row, the header's too. Only an empty cell is null."""
    types, names = {str(at): kind for at, kind in wanted.items()}, list(map(str, range(width)))
    table = arrow_csv.read_csv(
        stream,
        arrow_csv.ReadOptions(column_names=names, encoding=encoding, use_threads=False, block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False, **dialect),
        arrow_csv.ConvertOptions(
            column_types=types, include_columns=[*types], null_values=[""], strings_can_be_null=True
        ),
    )
    return {at: table[str(at)] for at in wanted}


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8.",
            "Or name its encoding with --encoding, such as cp1252, gb18030, cp1251 or utf-16.",
        ) from None
    except LookupError:
        raise InputError(f"The encoding {encoding} is unknown. Use a name such as cp1252, gb18030 or utf-16.") from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{path.name} cannot be read as CSV; look for a quote left open ({error}).") from None


def _separator(start: str) -> str:
    """Returns that of Excel's `sep=` line, or else the one that cuts the most rows into several cells."""
    if stated := re.match(r'"?sep=([^\w\r\n"])', start):
        return stated[1]
    lines = [re.sub(r'"[^"]*"', "cell", line) for line in start.splitlines()[:HEAD_ROWS]]
    return max(_SEPARATORS, key=lambda separator: sum(separator in line.rstrip(separator) for line in lines))


@dataclass(frozen=True)
class _TextFile:
    """A file with its dialect."""

    path: Path
    encoding: str
    separator: str
    start: str
    lines: int

    def records(self, stream: IO[str]) -> Iterator[list[str]]:
        return csv.reader(stream, delimiter=self.separator, skipinitialspace=True)

    def load(self, skip: int, width: int, wanted: Sequence[int], notes: Notes) -> Body:
        rejected: list[arrow_csv.InvalidRow] = []

        def reject(row: arrow_csv.InvalidRow) -> str:
            rejected.append(row)
            return "skip"

        with _explained(self.path, self.encoding):
            stream, encoding, cells = self._open(skip, width)
            dialect = {"delimiter": self.separator, "invalid_row_handler": reject}
            with stream:
                columns = read_columns(stream, encoding, cells, dict.fromkeys(wanted, pa.string()), **dialect)
            count = len(columns[wanted[0]]) + len(rejected)
            if count < self.lines:
                self._refuse_swallowed_rows(width)
        rows = np.delete(np.arange(1, count + 1), [row.number - 1 for row in rejected])
        above = int(np.searchsorted(rows, skip, side="right"))
        # A row with a cell too many or too few has its values under the wrong headers, and nothing says which.
        misfits = [row for row in rejected if row.number > skip and row.text.strip(f'{self.separator} "')]
        if len(misfits) > max(len(rows) - above, 3):
            raise InputError(
                f"{self.path.name}: row {misfits[0].number} has {misfits[0].actual_columns} cells where the header "
                f"has {width}, and most rows are like it. Cells that hold {self.separator!r} need quotes."
            )
        notes.count(np.array([row.number for row in misfits]), f"not the header's {width} cells", set_aside=True)
        return Body(rows[above:], {at: Cells(column[above:]) for at, column in columns.items()})

    def _open(self, skip: int, width: int) -> tuple[IO[bytes], str, int]:
        """Returns the file in a dialect that Arrow reads, its encoding, and the number of cells in a row.

        Arrow takes neither a space before a quote, nor separators that end only some of the rows.
        """
        first = islice(self.records(io.StringIO(self.start, newline="")), skip, 20 * HEAD_ROWS)
        widths = {len(row) for row in first if len(row) >= width and not any(row[width:])}
        if len(widths) < 2 and f'{self.separator} "' not in self.start:
            return self.path.open("rb"), self.encoding, max(widths, default=width)
        strict = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
        with self.path.open(encoding=self.encoding, newline="") as stream:
            rows = (row if any(row[width:]) else row[:width] for row in self.records(stream))
            csv.writer(strict, delimiter=self.separator).writerows(rows)
        strict.seek(0)
        return strict.detach(), "utf-8", width

    def _refuse_swallowed_rows(self, width: int) -> None:
        """A cell may span lines, but one that holds whole rows comes from a quote that was never closed."""
        with self.path.open(encoding=self.encoding, newline="") as stream:
            for row, cells in enumerate(self.records(stream), start=1):
                if any(cell.partition("\n")[2].count(self.separator) >= max(width - 1, 2) for cell in cells):
                    raise InputError(f"{self.path.name}: row {row} opens a quote that it does not close. Remove it.")
