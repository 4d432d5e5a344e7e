"""A finished report, and the blocks that its pages are made of. templates/blocks.html draws each by its `kind`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import batched
from math import ceil
from typing import Any, ClassVar

from templates.wording import BLANK, listed

type Record = Mapping[Hashable, Any]
"""One row of a frame, on its way into words."""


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


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False
    width_mm: float | None = None
    """Columns without a width share what is left."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    marked: bool = False
    detail: str = ""
    """Printed under the cells, across the table."""


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    most_rows: int = 40
    """Further rows are counted and not printed: a long table is neither read nor quick to lay out."""

    @property
    def filled_columns(self) -> dict[int, Column]:
        """By position, without those that this plant's data leaves blank in every row."""
        filled = {place for row in self.rows for place, cell in enumerate(row.cells) if cell not in ("", BLANK)}
        return {place: column for place, column in enumerate(self.columns) if place in filled}

    def shown(self, room: float) -> Sequence[Row]:
        """`room` is 1, or less where the report would otherwise run over its pages."""
        return self.rows[: ceil(self.most_rows * room)]

    def footnote(self, room: float) -> str:
        """A marked row that is left out is still named."""
        left_out = self.rows[len(self.shown(room)) :]
        if not left_out:
            return self.note
        marked = [row.cells[0] for row in left_out if row.marked]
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
    """Charts in one row."""

    kind: ClassVar[str] = "beside"
    charts: Sequence[Chart]
    caption: str = ""
    """How to read them all."""


type Block = Text | Table | Chart | Beside


def in_rows(charts: Sequence[Chart], across: int) -> list[Block]:
    return [Beside(row) for row in batched(charts, across, strict=False)]


@dataclass(frozen=True)
class Section:
    """Has a bookmark and, in the monthly report, a line in the contents. One without blocks is left out."""

    title: str
    blocks: Sequence[Block]
    own_page: bool = False

    @property
    def table_rows(self) -> int:
        return sum(len(block.shown(1)) for block in self.blocks if isinstance(block, Table))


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
