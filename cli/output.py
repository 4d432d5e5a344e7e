"""What the command prints: progress on standard error, and tables for a person or as CSV for a pipe."""

import logging
import sys
import time
from collections.abc import Iterable, Sequence

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from templates.cells import frame_rows, readable, write_csv
lazy from tasks.answers import Answer


class _Progress(logging.Handler):
    started = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        print(f"[{time.monotonic() - self.started:4.0f} s] {record.getMessage()}", file=sys.stderr, flush=True)


def show_progress() -> None:
    """Has the steps of this process print what they are doing."""
    logger = logging.getLogger("tuyere")
    logger.handlers = [handler for handler in logger.handlers if not isinstance(handler, _Progress)] + [_Progress()]
    logger.propagate = False


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table for a person. A cell's text is never read as markup."""
    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(readable(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines() if line.strip()), "", sep="\n")


def print_answer(answer: Answer) -> None:
    """Sentences and tables for a person. A pipe gets CSV, and the sentences go to standard error."""
    if not sys.stdout.isatty():
        print(answer.verdict, *(item.text for item in answer.attention), *answer.notes, sep="\n", file=sys.stderr)
        write_csv(sys.stdout, *frame_rows(answer.rows))
        return
    print(answer.verdict, *(item.text for item in answer.attention), sep="\n", end="\n\n")
    for title, table in answer.tables.items():
        print_table(title, *frame_rows(table))
    print(*answer.notes, sep="\n")
