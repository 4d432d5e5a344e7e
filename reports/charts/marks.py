"""Lines, areas and dots as SVG. Places and sizes are in points, and a blank place ends a line or an area."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import ClassVar

import numpy as np
from PIL import Image, ImageDraw

from models.common.contracts import Floats

INK, BLUE, RED, AMBER, GREY, SILVER = "#1b2430", "#1f5a96", "#b3261e", "#c98a00", "#6b7480", "#c5cad1"
PALE, PALE_BLUE = "#6b74802e", "#2f7ac555"
"""These let what lies under them show."""
DASHED, DOTTED, DASH_DOT = "3 1.4", "0.7 1.2", "4.5 1.2 0.7 1.2"
SLASHED, CROSSED = "url(#slashed)", "url(#crossed)"
PATTERNS = "".join(
    f'<pattern id="{name}" width="4" height="4" patternUnits="userSpaceOnUse">'
    f'<path d="{strokes}" stroke="{GREY}" stroke-width="0.35"/></pattern>'
    for name, strokes in (("slashed", "M0 4L4 0"), ("crossed", "M0 4L4 0M0 0L4 4"))
)
PIXELS_PER_PT = 3

_PLUS = [corner * 1j**turn for turn in range(4) for corner in (1.1 - 0.25j, 1.1 + 0.25j, 0.25 + 0.25j)]
CORNERS = {
    "square": [0.85 * (1 + 1j) * 1j**turn for turn in range(4)],
    "diamond": [1.3 * 1j**turn for turn in range(4)],
    "up": [-1j, 1 + 1j, -1 + 1j],
    "down": [1j, 1 - 1j, -1 - 1j],
    "bar": [-1 - 0.11j, 1 - 0.11j, 1 + 0.11j, -1 + 0.11j],
    "plus": _PLUS,
    "cross": [corner * 1j**0.5 for corner in _PLUS],
}
"""Of each shape of dot but the circle, as x + iy in radii."""


@dataclass(frozen=True)
class Line:
    sample: ClassVar = (-5, 5), (0, 0)
    """Its x and y in a legend."""
    colour: str = INK
    width: float = 0.8
    dashes: str = "none"

    def svg(self, x: Floats, y: Floats) -> str:
        """Returns a line through these places."""
        return _path(_joined(x, y), "none", self.colour, self.width, f'stroke-dasharray="{self.dashes}"')


@dataclass(frozen=True)
class Area:
    sample: ClassVar = (-5, 5, 5, -5, -5), (-2.3, -2.3, 2.3, 2.3, -2.3)
    fill: str = PALE
    edge: str = "none"

    def svg(self, x: Floats, y: Floats) -> str:
        """Returns the area within these corners."""
        return _path(_joined(x, y), self.fill, self.edge, 0.4)


@dataclass(frozen=True)
class Dot:
    sample: ClassVar = (0,), (0,)
    colour: str = INK
    size: float = 2.5
    shape: str = "circle"
    hollow: bool = False

    def svg(self, x: Floats, y: Floats) -> str:
        """Returns a dot at each of these places."""
        places = (x + 1j * y)[np.isfinite(x + y)]
        if self.shape == "circle":
            # A stroke with round ends and no length is a disc.
            discs, ends = "".join(f"M{at.real:.1f} {at.imag:.1f}h.01" for at in places), 'stroke-linecap="round"'
            inside = _path(discs, "none", "white", self.size - 1.3, ends) if self.hollow else ""
            return _path(discs, "none", self.colour, self.size, ends) + inside
        corners = places[:, None] + self.size / 2 * np.array(CORNERS[self.shape])
        outlines = "".join(f"{_joined(each.real, each.imag)}Z" for each in corners)
        return _path(outlines, *(("white", self.colour) if self.hollow else (self.colour, "none")), 0.65)


type Style = Line | Area | Dot


def picture(dots: Iterable[tuple[float, float, Dot]], width: float, height: float) -> str:
    """Returns the dots on white as a PNG's data URL. Thousands of them would take WeasyPrint seconds as shapes."""
    image = Image.new("RGB", (round(width * PIXELS_PER_PT), round(height * PIXELS_PER_PT)), "white")
    pen, png = ImageDraw.Draw(image), BytesIO()
    for x, y, dot in dots:
        centre, radius = (x + 1j * y) * PIXELS_PER_PT, dot.size / 2 * PIXELS_PER_PT
        fill = None if dot.hollow else dot.colour
        if dot.shape == "circle":
            pen.circle((centre.real, centre.imag), radius, fill, dot.colour)
        else:
            corners = (centre + radius * corner for corner in CORNERS[dot.shape])
            pen.polygon([(corner.real, corner.imag) for corner in corners], fill, dot.colour)
    image.save(png, "PNG", compress_level=3)
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"


def _joined(x: Floats, y: Floats) -> str:
    given = np.isfinite(x + y)
    follows = np.append(False, given)[:-1]
    steps = zip(follows[given].tolist(), x[given].tolist(), y[given].tolist(), strict=True)
    return "".join(f"{'L' if joins else 'M'}{across:.2f} {down:.2f}" for joins, across, down in steps)


def _path(steps: str, fill: str, stroke: str, width: float, more: str = "") -> str:
    return f'<path d="{steps}" fill="{fill}" stroke="{stroke}" stroke-width="{width:.2f}" {more}/>' if steps else ""
