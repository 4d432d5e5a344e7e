"""The cells of a table: exact in CSV, and rounded for a person. Light: `sql` imports it."""

import csv
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

lazy import pandas as pd


def frame_rows(frame: pd.DataFrame) -> tuple[list[str], list[list[object]]]:
    """Returns the column names and the rows as plain values, with None for what is missing."""
    values = frame.to_numpy(object, copy=True, na_value=None)  # type: ignore[arg-type]
    return list(frame.columns), values.tolist()


def readable(value: object) -> str:
    """Returns a cell as a person reads it."""
    if value is None or value != value:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # Below 0.0001 the general format would turn to an exponent.
        return f"{value:.0f}" if abs(value) >= 1000 else f"{round(value, 4 if abs(value) < 1e-4 else 9):z.4g}"
    return str(value)


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes the exact values, so that no text can run as a formula."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_exact, columns))
    writer.writerows(map(_exact, row) for row in rows)


def _exact(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bool):
        return str(value).lower()
    # An apostrophe keeps a spreadsheet from running text as a formula.
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) and not _is_number(value):
        return f"'{value}"
    return value


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
