"""What the command prints: progress on standard error, and tables for a person or as CSV for a pipe."""

import csv
import json
import logging
import sys
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from tasks.answers import Answer


class _Progress(logging.Handler):
    started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        print(f"[{time.monotonic() - self.started:4.0f} s] {record.getMessage()}", file=sys.stderr, flush=True)


def show_progress() -> None:
    logger = logging.getLogger("tuyere")
    logger.handlers = [handler for handler in logger.handlers if not isinstance(handler, _Progress)] + [_Progress()]
    logger.propagate = False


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


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_exact, row) for row in rows)


def _readable(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_readable(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines() if line.strip()), "", sep="\n")


def frame_rows(frame: "pd.DataFrame") -> tuple[list[str], list[list[object]]]:
    """Column names and rows of plain values, with None for what is missing."""
    return list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def print_answer(answer: "Answer") -> None:
    """Sentences and tables for a person. A pipe gets CSV, and the sentences go to standard error."""
    if not sys.stdout.isatty():
        print(answer.verdict, *answer.notes, sep="\n", file=sys.stderr)
        write_csv(*frame_rows(answer.rows))
        return
    print(answer.verdict, end="\n\n")
    for title, table in answer.tables.items():
        print_table(title, *frame_rows(table))
    print(*answer.notes, sep="\n")
