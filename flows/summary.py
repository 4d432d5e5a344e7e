"""What a flow run has to say, and its form as a Markdown artifact for the UI."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tasks.site import Site

MOST_ROWS = 200
# The UI draws a wider table over its side panel.
TABLE_WIDTH_CHARACTERS = 70
# Longer text wraps.
COLUMN_WIDTH_CHARACTERS = 26


@dataclass
class Summary:
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def markdown(self, flow_name: str, site: Site) -> str:
        plant = site.plant
        label = " (simulated data)" if plant.simulated else ""
        lines = [f"# {flow_name}", f"{_plain(plant.name)}{label}, as of {plant.local(site.as_of)} plant time.", ""]
        lines += [f"- **{_plain(failure)}**" for failure in self.failures]
        lines += [f"- {_plain(note)}" for note in [*self.notes, *self.paths]]
        for title, table in self.tables.items():
            lines += ["", f"## {_plain(title)}"]
            if len(table) > MOST_ROWS:
                lines += ["", f"The first {MOST_ROWS} of {len(table):,} rows."]
            for part in _narrow_parts(table.head(MOST_ROWS).map(_plain)):
                header = [_plain(name.replace("_", " ")) for name in part.columns]
                rows = [header, ["---"] * len(header), *part.to_numpy()]
                lines += ["", *(f"| {' | '.join(row)} |" for row in rows)]
        return "\n".join(lines)


def _plain(value: object) -> str:
    """Text that Markdown shows as it is."""
    shown = format(value, ".4g" if abs(value) < 1000 else ".0f") if isinstance(value, float) else str(value)
    return re.sub(r"([\\`*_\[\]<>|&!#~])", r"\\\1", " ".join(shown.split()))


def _narrow_parts(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The columns in groups that fit the page, each led by the first column."""
    widths = {
        name: 2 + min(max(map(len, [*name.split("_"), *table[name]])), COLUMN_WIDTH_CHARACTERS)
        for name in table.columns
    }
    first, *others = widths
    group = [first]
    for name in others:
        if sum(widths[each] for each in [*group, name]) > TABLE_WIDTH_CHARACTERS:
            yield table[group]
            group = [first]
        group.append(name)
    yield table[group]
