"""Lays panels out as an SVG of a fixed size, with their axes and legend.

With Matplotlib, rendering either report took half as long again. Text stays text, so it is drawn with the page's
fonts, in any script, and a reader can search it.
"""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from math import inf, isnan

import numpy as np

from reports.charts.marks import GREY, INK, PATTERNS, Area, Line, Style, picture
from reports.charts.panel import Axis, Panel
from reports.document import Chart
from reports.widths import FULL_MM, PT_PER_MM, width_em
from templates.wording import clipped

FONT, LEADING, TICK, RIGHT_MARGIN = 6.5, 8.0, 2.0, 12.0
"""In points, as are all places on the page."""


def chart(title: str, x: Axis, *panels: Panel, height_mm: float, width_mm: float = FULL_MM, note: str = "") -> Chart:
    """Returns the panels one above the other, on one x axis."""
    width, height = width_mm * PT_PER_MM, height_mm * PT_PER_MM
    legend = {label: styles for panel in panels for label, styles in panel.legend.items()}
    gap = 1.6 * LEADING if panels[0].title else LEADING
    top = gap if panels[0].title else LEADING * (1.6 if legend else 0.5)
    room = height - top - gap * (len(panels) - 1) - LEADING * (2.6 if x.label else 1.5)
    heights = [room * panel.share / sum(each.share for each in panels) for panel in panels]
    places = [panel.places() for panel in panels]
    ys = [panel.fitted(own[1], 1 + tall / 15) for panel, own, tall in zip(panels, places, heights, strict=True)]
    left = LEADING * max(len(y.label.splitlines()) for y in ys) + 3 * TICK
    left += FONT * max((width_em(text) for y in ys for text in (y.ticks or {}).values()), default=0)
    right = width - RIGHT_MARGIN
    x = x.fitted(np.hstack(places)[0], 1 + (right - left) / 32)
    parts = [*_legend(legend, left, width)]
    for panel, y, tall in zip(panels, ys, heights, strict=True):
        parts += _panel(panel, x, y, left, right, top, top + tall)
        top += tall + gap
    bottom = top - gap
    for tick, text in (x.ticks or {}).items():
        at = float(x.place(tick, left, right))
        parts += _stroke([at, at], [bottom, bottom + TICK]), _text(at, bottom + TICK + LEADING / 2, text)
    parts.append(_text(min((left + right) / 2, width - FONT * width_em(x.label) / 2), height - LEADING / 2, x.label))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width_mm}mm" height="{height_mm}mm" stroke-linejoin="round" '
        f'viewBox="0 0 {width:.2f} {height:.2f}" font-family="DejaVu Sans, sans-serif" font-size="{FONT}">'
        f"<defs>{PATTERNS}</defs>{''.join(parts)}</svg>"
    )
    return Chart(title, svg.encode(), width_mm, note)


def _panel(panel: Panel, x: Axis, y: Axis, left: float, right: float, top: float, bottom: float) -> Iterator[str]:
    width, height = right - left, bottom - top
    if panel.clouds:
        dots = (
            dot
            for across, up, own in panel.clouds
            for dot in zip(x.place(across, 0, width).tolist(), y.place(up, height, 0).tolist(), own, strict=True)
            if not isnan(dot[0])
        )
        url = picture(dots, width, height)
        yield f'<image x="{left}" y="{top}" width="{width}" height="{height}" preserveAspectRatio="none" href="{url}"/>'
    # A dot on the upper edge stays whole.
    frame = f'<rect x="{left}" y="{top - TICK}" width="{width}" height="{height + TICK}"/>'
    yield f'<clipPath id="at{top:.0f}">{frame}</clipPath><g clip-path="url(#at{top:.0f})">'
    for across, up, style in sorted(panel.marks, key=lambda mark: not isinstance(mark[2], Area)):
        yield style.svg(x.place(across, left, right), y.place(up, bottom, top))
    yield "</g>" + _stroke([left, left, right], [top, bottom, bottom])
    for along, level, text, colour in panel.notes:
        half = FONT * width_em(text) / 2
        at = float(x.place(along, left, right).clip(left + half, right - half))
        if level == inf:
            yield Line("#ffffffcc", LEADING).svg(np.array([at - half, at + half]), np.full(2, top + LEADING / 2))
        yield _text(at, max(float(y.place(level, bottom, top)), top + LEADING / 2), text, colour=colour)
    for tick, text in (y.ticks or {}).items():
        at = float(y.place(tick, bottom, top))
        yield _stroke([left - TICK, left], [at, at]) + _text(left - 2 * TICK, at, text, "end")
    for number, line in enumerate(y.label.splitlines()):
        middle = max(top + height / 2, FONT * width_em(line) / 2)
        yield f'<g transform="rotate(-90)">{_text(-middle, LEADING * (number + 0.5), line)}</g>'
    yield _text(0, top - LEADING * 0.8, panel.title, "start")


def _legend(legend: Mapping[str, Sequence[Style]], left: float, width: float) -> Iterator[str]:
    widths = [FONT * width_em(label) + 17 for label in legend]
    start = max(min(left, width - sum(widths)), 0)
    for (label, styles), entry in zip(legend.items(), widths, strict=True):
        for style in styles:
            yield style.svg(np.add(style.sample[0], start + 5), np.add(style.sample[1], LEADING / 2))
        yield _text(start + 12.5, LEADING / 2, label, "start")
        start += entry


def _stroke(x: list[float], y: list[float]) -> str:
    return Line(GREY, 0.5).svg(np.array(x), np.array(y))


def _text(x: float, middle: float, text: str, anchor: str = "middle", colour: str = INK) -> str:
    place = f'x="{x:.1f}" y="{middle + 0.35 * FONT:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(clipped(text, 120))}</text>' if text else ""
