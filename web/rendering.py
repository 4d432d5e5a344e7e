"""Templates to HTML, with the navigation that every page has. All text is escaped."""

import re
from base64 import b64encode
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress
from urllib.parse import quote

import pandas as pd
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from plant.config import Plant, Unit
from tasks.units import kind_of
from templates.cells import frame_rows, readable
from templates.sentences import say
from templates.wording import BLANK, plain
from web.asking import holder_of

HEAT_COLUMN = "Heat"
MOST_NARROW_COLUMNS = 4
LONGEST_UNWRAPPED = 32
_FIGURE = re.compile(r"[<>≤≥+−-]? ?\d[^:-]*")


@dataclass(frozen=True)
class Link:
    label: str
    path: str
    is_current: bool


@dataclass(frozen=True)
class Column:
    title: str
    style: str


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[tuple[list[str], list[str]]]
    """Each row's cells, and the sentences that go below them."""
    is_wide: bool
    """Whether a phone has to break its rows."""


def segment(name: str) -> str:
    """Returns a unit's name as one segment of a path."""
    return quote(name, safe="")


def plan_title(unit: Unit) -> str:
    """Returns the name of the unit's what-if page."""
    return "Plan a heat" if "heat" in kind_of(unit).questions else f"{unit.kind.capitalize()} what-if"


def laid_out(frame: pd.DataFrame) -> Table:
    """Returns an answer's table as text, with the style of each column."""
    titles, values = frame_rows(frame)
    rows = [[readable(value) for value in row] for row in values]
    columns = [Column(title, _style(title, cells)) for title, *cells in zip(titles, *rows, strict=True)]
    is_wide = len(columns) > MOST_NARROW_COLUMNS
    below = [is_wide and place > 0 and column.style == "prose" for place, column in enumerate(columns)]
    beside = [not each for each in below]
    parted = [(list(compress(row, beside)), list(compress(row, below))) for row in rows]
    return Table(list(compress(columns, beside)), parted, is_wide)


def _style(title: str, cells: list[str]) -> str:
    filled = [cell for cell in cells if cell not in ("", BLANK)]
    if title == HEAT_COLUMN:
        return "heat"
    if max(map(len, filled), default=0) > LONGEST_UNWRAPPED:
        return "prose"
    return "number" if 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in filled) > len(filled) else ""


_templates = Environment(
    loader=PackageLoader("templates", "web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    age=lambda age: say("web.age", minutes=age / timedelta(minutes=1)),
    base64=lambda content: b64encode(content).decode(),
    laid_out=laid_out,
    plain=plain,
    segment=segment,
)


def fragment(template: str, /, **content: object) -> str:
    """Returns a part of a page, which is not escaped again."""
    return Markup(_templates.get_template(template).render(content))


def page(request: Request, template: str, status: int = 200, /, **content: object) -> HTMLResponse:
    """Returns a whole page. Its links are relative, so that a proxy may serve it under any path."""
    holder, path = holder_of(request), request.scope["raw_path"].decode("latin-1")
    unit = content.get("unit")
    html = _templates.get_template(template).render(
        content,
        request=request,
        status=status,
        root="../" * (path.count("/") - 1) or "./",
        plant=holder.last_plant,
        mistake=holder.mistake,
        links=_links(holder.last_plant, unit if isinstance(unit, Unit) else None, request.scope["path"]),
    )
    return HTMLResponse(html, status)


def _links(plant: Plant | None, shown: Unit | None, current: str) -> list[Link]:
    """A page that several units have opens on the unit that is shown, or else on the first."""
    pages: dict[str, tuple[str, ...]] = {}
    for unit in sorted(plant.units.values() if plant else (), key=lambda unit: (unit.kind, unit != shown)):
        pages.setdefault(plan_title(unit), ("plan", unit.name))
        if "heat" in kind_of(unit).questions:
            pages.setdefault("Campaign", ("campaign", unit.name))
            pages.setdefault("Find a heat", ("heat", unit.name))
    pages = {"Now": (), "Reports": ("reports",), **pages, "JSON": ("api",)}
    return [
        Link(label, "/".join(map(segment, parts)), current == f"/{'/'.join(parts)}") for label, parts in pages.items()
    ]
