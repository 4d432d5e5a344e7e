"""Excel workbooks."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from plant.errors import InputError
from plant.sources.cells import HEAD_ROWS, Body, Cells, Grid, Notes, number_text, quoted
from plant.sources.limits import MAX_COLUMNS, check_workbook, refuse_past


def open_workbook(path: Path, only_sheet: str | None, most_cells: int) -> Iterator[Grid]:
    """Yields the visible sheets, or the one named."""
    try:
        if path.suffix.lower() != ".xls":
            check_workbook(path, most_cells)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            names = _sheet_names(workbook, only_sheet, path.name)
            for name in names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                source = path.name if len(workbook.sheet_names) == 1 else f"{path.name}, sheet {name}"
                refuse_past(MAX_COLUMNS, sheet.width, "columns", source, "Export fewer columns.")
                head = [[_text(cell) for cell in row] for row in islice(_rows(sheet), HEAD_ROWS)]
                yield Grid(source, head, partial(_load, sheet))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path.name} cannot be opened as an Excel workbook ({error}). It may be damaged, have a password or "
            "be another kind of file. Open it in Excel, and save it as .xlsx or CSV."
        ) from None


def _sheet_names(workbook: CalamineWorkbook, only_sheet: str | None, source: str) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if only_sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if named := [name for name in names if name.strip().casefold() == only_sheet.strip().casefold()]:
        return named[:1]
    raise InputError(f"{source} has no sheet {only_sheet!r}. Its sheets are {quoted(names, 20)}.")


def _rows(sheet: CalamineSheet, data_from: int | None = None) -> Iterator[Sequence[object]]:
    """Yields the rows, with a merged cell's value in its whole range. Above `data_from` it only fills downwards."""
    waiting = sorted(sheet.merged_cell_ranges or [], reverse=True)
    first_column = sheet.start[1] if sheet.start else 0
    merged: list[tuple[int, range, Any]] = []
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.height else ()):
        while waiting and waiting[-1][0][0] <= number:
            (_, left), (bottom, right) = waiting.pop()
            right = right if data_from is not None and number >= data_from else left
            if (columns := range(left - first_column, min(right - first_column + 1, len(row)))) and columns[0] >= 0:
                merged.append((bottom, columns, row[columns[0]]))
        merged = [each for each in merged if each[0] >= number]
        for _, columns, value in merged:
            row[columns.start : columns.stop] = [value] * len(columns)
        yield row


def _text(cell: object) -> str:
    match cell:
        case None:
            return ""
        case float():
            return number_text(cell)
        case datetime():
            # Filling a column of times downwards leaves them some milliseconds off the hour.
            return (cell + timedelta(seconds=0.5)).isoformat(" ", "seconds")
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(getattr(cell, "value", cell))  # an error cell has its text in `value`


def _load(sheet: CalamineSheet, skip: int, header_width: int, wanted: Sequence[int], notes: Notes) -> Body:
    texts: dict[int, list[pa.Array]] = {position: [] for position in wanted}
    numbers = {position: [np.empty(0)] for position in wanted}
    count = 0
    for block in batched(islice(_rows(sheet, skip), skip, None), 20_000, strict=False):
        count += len(block)
        for position in wanted:
            cells = [row[position] for row in block]
            numbers[position].append(np.array([cell if type(cell) in (float, int) else np.nan for cell in cells]))
            text = [None if type(cell) in (float, int) else _text(cell) for cell in cells]
            texts[position].append(pa.array(text, pa.string()))
    columns = {at: Cells(pa.chunked_array(texts[at], pa.string()), np.concatenate(numbers[at])) for at in wanted}
    return Body(np.arange(count) + skip + 1, columns)
