"""A window, drawn over its control's practice and effect."""

from math import inf

import pandas as pd

from reports.charts.canvas import chart
from reports.charts.marks import DASHED, GREY, INK, PALE_BLUE, RED, Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.document import Chart, Record
from templates.wording import clipped


def window_picture(window: Record, bins: pd.DataFrame, title: str, width_mm: float) -> Chart:
    """Returns the effect above and the practice below, with the window and any limit that is near across both."""
    effect, practice = Panel(window["effect_unit"].split()[0], share=3), Panel(low=0, ticks={})
    middles, first, last = (bins["low"] + bins["high"]) / 2, bins["low"].min(), bins["high"].max()
    limits = [end for end in (window["lowest"], window["highest"]) if abs(end - (first + last) / 2) < last - first]
    # A window on one set point has no width of its own.
    least = (last - first) / 200
    for panel in (effect, practice):
        panel.boxes(window["low"] - least, window["high"] + least, -inf, inf, Area(PALE_BLUE))
        panel.uprights(limits, Line(RED, 0.8, DASHED))
    effect.level(0, Line(GREY, 0.4))
    effect.uprights(middles, Line(INK, 0.6), bins["effect_low"], bins["effect_high"])
    effect.draw(middles, bins["effect"], Dot())
    half = 0.45 * (bins["high"] - bins["low"])
    practice.boxes(middles - half, middles + half, 0, bins["rows"], Area(GREY))
    x = Axis(", ".join(filter(None, [clipped(window["label"], 20), clipped(window["signal_unit"], 8)])))
    return chart(title, x, effect, practice, height_mm=30, width_mm=width_mm)
