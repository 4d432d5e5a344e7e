"""What a chart shows, in the units of its data. An infinite place is the panel's edge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, inf, isclose, isnan, log10, nan

import numpy as np
from numpy.typing import ArrayLike

from models.common.contracts import Floats
from reports.charts.marks import Area, Dot, Line, Style
from templates.wording import plain


@dataclass
class Axis:
    label: str = ""
    low: float = nan
    high: float = nan
    """A blank end lies beyond the data, by the share `spare` of its range."""
    ticks: Mapping[float, str] | None = None
    """Round numbers unless given, which for counts are `whole`."""
    whole: bool = False
    spare: float = 0.05

    def fitted(self, values: Floats, most_ticks: float) -> Axis:
        """Returns the axis with both ends and its ticks, for these values."""
        values = np.append(values, [self.low, self.high])
        values = values[np.isfinite(values)]
        least, most = (values.min(), values.max()) if len(values) else (0, 0)
        spare = (0.05 * abs(most) or 1) if isclose(least, most) else self.spare * (most - least)
        low = least - spare if isnan(self.low) else self.low
        high = self.high if self.high > low else most + spare
        if (ticks := self.ticks) is None:
            ticks = {tick: plain(tick, 9) for tick in _round_numbers(low, high, most_ticks, self.whole) if len(values)}
        return Axis(self.label, low, high, ticks)

    def place(self, values: ArrayLike, start: float, end: float) -> Floats:
        """Returns where the values lie on the page, if the axis runs from `start` to `end`."""
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.asarray(start + (end - start) * np.nan_to_num(shares, nan=nan, posinf=1, neginf=0).clip(-9, 9))


def _round_numbers(low: float, high: float, most: float, whole: bool) -> list[float]:
    """The multiples of the finest step of 1, 2 or 5 times a power of ten that gives at most `most`, but two or more."""
    numbers: list[float] = []
    for step in (part * 10.0 ** floor(log10(high - low)) for part in (5, 2, 1, 0.5, 0.2, 0.1)):
        finer = [step * count for count in range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)]
        if (whole and step < 1) or (len(finer) > min(most, 8) and len(numbers) > 1):
            break
        numbers = finer
    return numbers


@dataclass
class Panel(Axis):
    """A y axis with what is drawn against it. A mark with a label and at least one place is named in the legend."""

    share: float = 1
    """Its height against that of the chart's other panels."""
    title: str = ""
    marks: list[tuple[Floats, Floats, Style]] = field(default_factory=list)
    clouds: list[tuple[Floats, Floats, Sequence[Dot]]] = field(default_factory=list)
    notes: list[tuple[float, float, str, str]] = field(default_factory=list)
    """Each is x, y, a text and its colour."""
    legend: dict[str, Sequence[Style]] = field(default_factory=dict)

    def draw(self, x: ArrayLike, y: ArrayLike, *styles: Style, label: str = "") -> None:
        """Draws these places in each style."""
        places = self._named(x, y, styles, label)
        self.marks += [(*places, style) for style in styles]

    def cloud(self, x: ArrayLike, y: ArrayLike, dots: Dot | Sequence[Dot], label: str = "") -> None:
        """Draws many dots, all alike or one for each place, under all other marks."""
        across, up = self._named(x, y, [dots] if isinstance(dots, Dot) else [], label)
        self.clouds.append((across, up, [dots] * len(up) if isinstance(dots, Dot) else dots))

    def level(self, y: float, line: Line, label: str = "") -> None:
        """Draws a line across the panel."""
        self.draw([-inf, inf], y, line, label=label)

    def uprights(self, x: ArrayLike, line: Line, low: ArrayLike = -inf, high: ArrayLike = inf, label: str = "") -> None:
        """Draws a vertical line at each x."""
        x, low, high = np.broadcast_arrays(x, low, high)
        self.draw(_pieces(x, x), _pieces(low, high), line, label=label)

    def boxes(
        self, left: ArrayLike, right: ArrayLike, low: ArrayLike, high: ArrayLike, area: Area, label: str = ""
    ) -> None:
        """Draws the rectangles that have a height."""
        edges = np.array(np.broadcast_arrays(left, right, low, high), float).reshape(4, -1)
        left, right, low, high = edges[:, edges[3] > edges[2]]
        self.draw(_pieces(left, right, right, left, left), _pieces(low, low, high, high, low), area, label=label)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, area: Area, label: str = "") -> None:
        """Fills the area between two lines, wherever both are given."""
        edges = np.array(np.broadcast_arrays(x, low, high), float)
        for run in np.split(edges, np.flatnonzero(np.isnan(edges).any(axis=0)), axis=1):
            along, below, above = run[:, ~np.isnan(run).any(axis=0)]
            if len(along):
                self.draw(np.append(along, along[::-1]), np.append(below, above[::-1]), area, label=label)

    def places(self) -> Floats:
        """Returns a row of every x and a row of every y."""
        return np.hstack([np.empty((2, 0)), *((x, y) for x, y, _ in [*self.marks, *self.clouds])])

    def _named(self, x: ArrayLike, y: ArrayLike, styles: Sequence[Style], label: str) -> tuple[Floats, Floats]:
        places = np.array(np.broadcast_arrays(x, y), float).reshape(2, -1)
        places[:, np.isnan(places).any(axis=0)] = nan
        if label and not np.isnan(places).all():
            self.legend[label] = styles
        return places[0], places[1]


def _pieces(*corners: ArrayLike) -> Floats:
    """The corners of each piece in turn, with a blank between pieces."""
    return np.stack(np.broadcast_arrays(*corners, nan), axis=-1).ravel()
