"""The index in its band, over wind and pressure drop."""

from datetime import timedelta

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from models.permeability.hours import DROP, FLOW, HOUR, running_index
from plant.shifts import Period
from reports.charts.canvas import AMBER, BLUE, FULL_MM, GREY, INK, PALE, PALE_BLUE, RED, Canvas, Margins
from reports.charts.timeline import day_canvas, mark_shift, seconds, time_axis
from reports.document import Chart
from reports.furnace.log import LONGEST_HORIZON, FurnaceLog
from templates.wording import Clock, counted

LOWER_PANELS = {FLOW: "Wind,\nNm³/min", DROP: "Pressure\ndrop, kPa"}


def handover_trend(log: FurnaceLog, shift: Period, outlook: pd.DataFrame, title: str) -> Chart:
    canvas = _trend(log, height_mm=70)
    if not outlook.empty:
        when = seconds(outlook["target_time"])
        axes = canvas.axes
        first = outlook.iloc[0]
        ahead = [first["issued_at"].timestamp(), when[-1]]
        axes.fill_between(ahead, first["band_low"], first["band_high"], color=PALE, linewidth=0)
        axes.fill_between(when, outlook["lower"], outlook["upper"], color=PALE_BLUE, alpha=0.6, linewidth=0)
        for edge in ("lower", "upper"):
            axes.plot(when, outlook[edge], color=BLUE, linewidth=0.4)
        axes.plot(when, outlook["predicted"], "o--", color=BLUE, mfc="white", label="Forecast, 90% interval")
    time_axis(canvas, log.unit, log.start, log.end + LONGEST_HORIZON + timedelta(hours=1), log.events)
    mark_shift(canvas, shift)
    canvas.legend(left=True)
    return canvas.chart(title)


def month_trend(log: FurnaceLog, title: str) -> Chart:
    canvas = _trend(log, height_mm=88)
    time_axis(canvas, log.unit, log.start, log.end, log.events)
    canvas.legend()
    return canvas.chart(title)


def _trend(log: FurnaceLog, height_mm: float) -> Canvas:
    hours, position = log.hours, log.position
    lower = [name for name in LOWER_PANELS if hours[name].notna().any()]
    canvas = Canvas(FULL_MM, height_mm, Margins(left=18), panels=[2.6, *[1] * len(lower)])
    when = seconds(hours.index)
    crowded = len(hours) > 100
    line_width = 0.6 if crowded else 1.1

    axes = canvas.axes
    running = hours["state"] == "running"
    index = running_index(hours)
    # A lone hour between two gaps has no line, so short spans also get dots.
    axes.plot(when, index, color=INK, linewidth=line_width, marker="" if crowded else ".", ms=2.5, label="Measured")
    axes.fill_between(when, hours["band_low"], hours["band_high"], color=PALE, linewidth=0, label="Band")
    for word, marker, colour, label in (("tight", "v", RED, "Tight"), ("high", "^", AMBER, "Above band")):
        if (outside := (position == word).to_numpy()).any():
            axes.plot(when[outside], index[outside], marker, color=colour, ms=3 if crowded else 4.5, mew=0, label=label)
    axes.set_ylabel("Permeability\nindex")
    axes.margins(y=0.15)
    if index.isna().all() and hours["band_low"].isna().all():
        axes.set_yticks([])

    for panel, name in zip(canvas.panels[1:], lower, strict=True):
        # Over a month, a stoppage's zeros would flatten all else.
        panel.plot(when, hours[name].where(running) if crowded else hours[name], color=INK, linewidth=0.8 * line_width)
        panel.set_ylabel(LOWER_PANELS[name])
        panel.margins(y=0.12)
    for panel in canvas.panels:
        _hatch(panel, hours, ["stopped", "restart"], "////", "Stop, restart")
        _hatch(panel, hours, ["missing"], "xxxx", "No data")
    return canvas


def _hatch(axes: Axes, hours: pd.DataFrame, states: list[str], pattern: str, label: str) -> None:
    edges = np.flatnonzero(np.diff(np.r_[False, hours["state"].isin(states), False])).reshape(-1, 2)
    starts = seconds(hours.index) - HOUR.total_seconds()
    if spells := [(starts[first], (stop - first) * HOUR.total_seconds()) for first, stop in edges]:
        axes.broken_barh(
            spells,
            (0, 1),
            transform=axes.get_xaxis_transform(),
            facecolor="none",
            edgecolor=GREY,
            hatch=pattern,
            hatch_linewidth=0.3,
            linewidth=0.3,
            label=label,
            rasterized=True,
        )


def hours_by_day(log: FurnaceLog, clock: Clock) -> Chart | None:
    """None for a month with no bar to draw."""
    if not log.count("tight", "high", "stopped", "restart"):
        return None
    # The hour stamped at midnight belongs to the day that it ends.
    days = (pd.DatetimeIndex(log.hours.index) - timedelta(minutes=1)).tz_convert(clock.zone).day
    counts = pd.crosstab(days, log.position.replace("restart", "stopped").to_numpy())
    canvas = day_canvas(log, clock, "Hours")
    bottom = pd.Series(0, counts.index)
    for position, label, face, edge in (
        ("tight", "Tight", RED, RED),
        ("high", "Above band", "#f3d58c", AMBER),
        ("stopped", "Stop, restart", "white", INK),
    ):
        if position in counts:
            some = counts[position] > 0
            heights = counts[position][some]
            canvas.axes.bar(
                heights.index, heights, 0.7, bottom[some], color=face, edgecolor=edge, linewidth=0.5, label=label
            )
            bottom += counts[position]
    canvas.axes.set_ylim(0, max(4, 1.05 * bottom.max()))
    canvas.legend()
    if "tight" not in counts:
        return canvas.chart("No day had a tight hour")
    worst = f"{counts['tight'].idxmax()} {log.start.astimezone(clock.zone):%B}"
    return canvas.chart(f"The furnace ran tight on {counted((counts['tight'] > 0).sum(), 'day')}, longest on {worst}")
