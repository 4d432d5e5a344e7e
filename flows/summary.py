"""What a flow run has to say, and its form as a Markdown artifact for the UI."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tasks.answers import Answer
from tasks.site import Site
from templates.cells import frame_rows, readable
from templates.sentences import say

MOST_ROWS = 200
# The UI draws a wider table over its side panel.
TABLE_WIDTH_CHARACTERS = 70
COLUMN_WIDTH_CHARACTERS = 26


@dataclass
class Summary:
    """Its parts stand in the order in which a reader meets them."""

    failures: list[str] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    reports: list[Path] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shell_advice: list[str] = field(default_factory=list)
    """Only the command prints these. The UI's reader may have no shell."""

    def add(self, answer: Answer, unit: str = "") -> None:
        """Takes in an answer's sentences and tables. Where several units answer, `unit` tells theirs apart."""
        lead = f"{unit}: " if unit else ""
        self.verdicts += [answer.verdict, *(lead + item.text for item in answer.attention)]
        self.tables |= {lead + title: table for title, table in answer.tables.items()}
        self.notes += [lead + note for note in answer.notes]

    def markdown(self, site: Site | None) -> str:
        """Returns the artifact's text. There is no site if the plant file or the database could not be opened."""
        blocks = [f"**{_escaped(failure)}**" for failure in self.failures] + list(map(_escaped, self.verdicts))
        for path in self.reports if site else []:
            blocks.append(f"[Open {_escaped(path.name)}]({site and site.settings.page_address}/reports/{path.name})")
        for title, table in self.tables.items():
            blocks += _table_blocks(title, table) if not table.empty else []
        blocks += map(_escaped, dict.fromkeys(self.notes))
        if site:
            blocks.append(f"*{_escaped(say('service.made_by', plant=site.plant, as_of=site.as_of))}*")
        return "\n\n".join(blocks)


def _table_blocks(title: str, table: pd.DataFrame) -> Iterator[str]:
    yield f"### {_escaped(title)}"
    if len(table) > MOST_ROWS:
        yield f"The first {MOST_ROWS} of {len(table):,} rows."
    columns, cells = frame_rows(table.head(MOST_ROWS))
    for part in _narrow_parts(
        pd.DataFrame([[_escaped(readable(cell)) for cell in row] for row in cells], None, columns)
    ):
        rows = [list(map(_escaped, part.columns)), ["---"] * len(part.columns), *part.to_numpy()]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _escaped(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&!#~])", r"\\\1", " ".join(text.split()))


def _width(header: str, cells: Iterable[str]) -> int:
    """A short cell may wrap between its words. A column of sentences needs room."""
    if max(map(len, cells)) > COLUMN_WIDTH_CHARACTERS:
        return COLUMN_WIDTH_CHARACTERS
    return 2 + max(map(len, " ".join([header, *cells]).split()), default=0)


def _narrow_parts(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The columns in groups that fit the page, each led by the first column."""
    widths = {name: _width(name, table[name]) for name in table.columns}
    first, *others = widths
    group = [first]
    for name in others:
        if sum(widths[each] for each in [*group, name]) > TABLE_WIDTH_CHARACTERS:
            yield table[group]
            group = [first]
        group.append(name)
    yield table[group]
