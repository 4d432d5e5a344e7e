"""The answer to an engineer's question, in the one form that the shell, the Prefect UI and the plant page show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from reports.document import Chart, Item, Tile


@dataclass(frozen=True)
class Answer:
    verdict: str
    """The answer in a sentence or two, in plant words and units."""
    rows: pd.DataFrame
    """The exact figures under their documented column names, for CSV and JSON."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """What a person reads, by title. The headers are words with units."""
    notes: list[str] = field(default_factory=list)
    tiles: Sequence[Tile] = ()
    """Two to four key figures."""
    attention: Sequence[Item] = ()
    chart: Callable[[], Chart | None] | None = None
    """Draws only when it is called, and needs no database."""
