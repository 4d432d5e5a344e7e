"""A finished report, and the blocks that its pages are made of. templates/blocks.html draws each by its `kind`."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import ceil
from typing import Any, ClassVar

from reports.widths import PT_PER_MM, shared_out, width_em
from templates.wording import BLANK, listed

type Record = Mapping[Hashable, Any]
"""One row of a frame, on its way into words."""

CELL_FONT_MM, CELL_PADDING_MM = 7.2 / PT_PER_MM, 2.9
FIGURE = re.compile(r"[<>≤≥±+−↑↓▸! ]*\d(?!.*[a-z]{4})")
"""Starts with a number and holds no long word, as "−9.0 (−12.0 to −6.0)" does."""


@dataclass(frozen=True)
class Report:
    headline: str
    """The verdict in under 90 characters, for an email's subject."""
    verdict: str
    """A few plain sentences, for an email's body."""
    pdf: bytes
    actions: Sequence[str] = ()
    """What page one asks of its reader, each with its unit."""


class Concern(IntEnum):
    """In the order in which a reader should meet them."""

    ACT = 0
    WATCH = 1
    TRY = 2
    NONE = 3


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True)
class Row:
    cells: Mapping[Any, str]
    """By the title of their column."""
    marked: bool = False
    detail: str = ""
    """Printed under the cells, across the table."""


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    rows: Sequence[Row]
    note: str = ""
    most_rows: int = 40
    """Further rows are counted and not printed: a long table is neither read nor quick to lay out."""

    def __bool__(self) -> bool:
        return bool(self.rows)

    def shown(self, room: float = 1) -> Sequence[Row]:
        """Returns the rows that are printed. `room` is less than 1 where the report would run over its pages."""
        return self.rows[: ceil(self.most_rows * room)]

    def columns(self) -> list[tuple[str, bool, float]]:
        """Returns the title, whether it holds figures, and the width in mm of each column that is not all blank."""
        rows, of_figures, wanted_mm = self.shown(), dict[str, bool](), []
        for title in rows[0].cells:
            if cells := [row.cells[title] for row in rows if row.cells[title] not in ("", BLANK)]:
                figures = bool(of_figures) and 2 * sum(bool(FIGURE.match(cell)) for cell in cells) >= len(cells)
                # A title may take two lines. Words need more room, to be bold or to stand off from figures.
                widest_em = max(0.55 * width_em(title), *map(width_em, [*cells, *title.split()]))
                wanted_mm.append(widest_em * CELL_FONT_MM + CELL_PADDING_MM * (1 if figures else 1.9))
                of_figures[title] = figures
        return list(zip(of_figures, of_figures.values(), shared_out(wanted_mm), strict=True))

    def footnote(self, room: float) -> str:
        """Returns the note, after a count of the rows that are left out. Those that are marked are still named."""
        if not (left_out := self.rows[len(self.shown(room)) :]):
            return self.note
        marked = [next(iter(row.cells.values())) for row in left_out if row.marked]
        lead = ": " if len(marked) == len(left_out) else ", among them " if marked else ""
        return f"{len(left_out):,} more not shown{lead}{listed(marked, 12)}. {self.note}"


@dataclass(frozen=True)
class Chart:
    kind: ClassVar[str] = "chart"
    title: str
    """States the finding."""
    svg: bytes
    width_mm: float
    note: str = ""


@dataclass(frozen=True)
class Beside:
    """Charts of one width, as many in a row as fit."""

    kind: ClassVar[str] = "beside"
    charts: Sequence[Chart]
    caption: str = ""
    """How to read them all."""

    def __bool__(self) -> bool:
        return bool(self.charts)


type Block = Text | Table | Chart | Beside
type Blocks = Iterable[Block | None]
"""Those that are None or empty are not printed."""


@dataclass(frozen=True)
class Section:
    """Has a bookmark and, in the monthly report, a line in the contents."""

    title: str
    blocks: Sequence[Block]
    own_page: bool = False


@dataclass(frozen=True)
class Tile:
    """One key figure."""

    label: str
    value: str
    detail: str = ""
    concern: Concern = Concern.NONE


@dataclass(frozen=True)
class Item:
    """Something that needs attention."""

    concern: Concern
    text: str


@dataclass(frozen=True)
class Summary:
    """What page one says about one unit."""

    unit: str
    concern: Concern
    phrase: str
    """A few words for the headline, to follow the unit's name."""
    sentences: Sequence[str]
    """The first stands alone where a plant has too many units to print them all."""
    tiles: Sequence[Tile]
    attention: Sequence[Item]
    chart: Chart | None
