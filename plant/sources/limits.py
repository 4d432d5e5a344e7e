"""How large an import may be. Ten years of minute data are 5.3 million rows."""

import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from plant.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_VALUES = 600_000_000
"""Distinct times or heats, multiplied by the signals read."""
MAX_TEXT_BYTES = 4 * 10**9
MAX_WORKBOOK_BYTES = 1_500 * 10**6
"""Once unpacked."""
MAX_SHEET_CELLS = 40_000_000
MAX_PLAN_CELLS = 2_000_000
"""A file of plans may be an upload to the plant page, whose memory all its users share."""

_BLOCK_BYTES = 1 << 22
_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]+)(\d+)["'][^>/]*>""")


def refuse_past(limit: int, found: int, what: str, source: str, remedy: str = "Import it in parts.") -> None:
    """Raises InputError if more than the limit was found."""
    if found > limit:
        raise InputError(f"{source} has more than {limit:,} {what}, which is the limit. {remedy}")


def count_lines(path: Path) -> int:
    """Returns the number of lines, and refuses a text file that is too large before any of it is parsed."""
    refuse_past(MAX_TEXT_BYTES, path.stat().st_size, "bytes", path.name)
    lines = 0
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) or block.count(b"\r")
            refuse_past(MAX_ROWS, lines, "rows", path.name)
    return lines


def check_workbook(path: Path, most_cells: int) -> None:
    """The Excel reader unpacks everything, and sets memory aside for the whole rectangle that a sheet spans."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        most_bytes = MAX_WORKBOOK_BYTES * most_cells // MAX_SHEET_CELLS
        refuse_past(most_bytes, unpacked, "bytes once unpacked", path.name, "Save it as CSV.")
        for member in archive.infolist():
            with archive.open(member) as stream:
                _check_extent(stream, path.name, most_cells)


def _check_extent(stream: IO[bytes], source: str, most_cells: int) -> None:
    height = width = 0
    tail = b""
    while block := stream.read(_BLOCK_BYTES):
        if cells := _FILLED_CELL.findall(tail + block):
            letters, rows = map(set, zip(*cells, strict=True))
            height = max(height, *(int(row[:12]) for row in rows))
            width = max(width, *map(_column_number, letters))
            remedy = "Delete stray cells far below or beside the table, or save it as CSV."
            refuse_past(most_cells, height * width, "cells on a sheet", source, remedy)
        tail = block[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))
