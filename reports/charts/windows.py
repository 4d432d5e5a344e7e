"""A window, drawn over its control's practice and effect."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from reports.charts.canvas import GREY, INK, PALE_BLUE, RED, Canvas, Margins
from reports.document import Chart, Record
from templates.wording import clipped


def window_picture(window: Record, bins: pd.DataFrame, title: str, effect_label: str, width_mm: float) -> Chart:
    """Returns the effect above and the practice below, with the window and any limit that is near across both."""
    canvas = Canvas(width_mm, 30, Margins(left=10, right=3, top=1, bottom=8), panels=(3, 1))
    effect, practice = canvas.panels
    middles, first, last = (bins["low"] + bins["high"]) / 2, bins["low"].min(), bins["high"].max()
    limits = [
        end
        for end in (window["lowest"], window["highest"])
        if first - (last - first) / 2 < end < last + (last - first) / 2
    ]
    margin = 0.04 * (last - first)
    for axes in canvas.panels:
        axes.axvspan(window["low"] - margin / 8, window["high"] + margin / 8, color=PALE_BLUE, linewidth=0)
        axes.set_xlim(min([first, *limits]) - margin, max([last, *limits]) + margin)
        axes.xaxis.set_major_locator(MaxNLocator(int(width_mm // 13), steps=[1, 2, 5, 10]))
        for limit in limits:
            axes.axvline(limit, color=RED, linestyle="--", linewidth=0.8)
    effect.axhline(0, color=GREY, linewidth=0.4)
    effect.vlines(middles, bins["effect_low"], bins["effect_high"], color=INK, linewidth=0.6)
    effect.plot(middles, bins["effect"], "o", color=INK, markersize=2)
    effect.set_xticks([])
    effect.set_ylabel(effect_label)
    practice.bar(middles, bins["rows"], 0.9 * (bins["high"] - bins["low"]), color=GREY, linewidth=0)
    practice.set_yticks([])
    practice.set_xlabel(", ".join(filter(None, [clipped(window["label"], 20), clipped(window["signal_unit"], 8)])))
    return canvas.chart(title)
