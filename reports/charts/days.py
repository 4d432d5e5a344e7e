"""The month day by day, for page one."""

from datetime import timedelta

import pandas as pd

from reports.charts.canvas import AMBER, FULL_MM, GREY, INK, PALE, RED, Canvas
from reports.document import Chart
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from templates.wording import Clock, counted, fixed

HEIGHT_MM = 48


def hours_by_day(log: FurnaceLog, clock: Clock) -> Chart | None:
    """None for a month with no bar to draw."""
    if not log.count("tight", "high", "stopped", "restart"):
        return None
    # The hour stamped at midnight belongs to the day that it ends.
    days = (pd.DatetimeIndex(log.hours.index) - timedelta(minutes=1)).tz_convert(clock.zone).day
    counts = pd.crosstab(days, log.position.replace("restart", "stopped").to_numpy())
    canvas = _canvas(log, clock, "Hours")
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


def heats_by_day(log: HeatLog, clock: Clock) -> Chart | None:
    """Misses where there are limits, and otherwise the level of P."""
    heats = log.heats.dropna(subset="actual_ppm")
    if heats.empty:
        return None
    by_day = heats.groupby(heats["tapped_at"].dt.tz_convert(clock.zone).dt.day)
    if log.misses.empty:
        mean = by_day["actual_ppm"].mean()
        canvas = _canvas(log, clock, "Mean P, ppm")
        canvas.axes.bar(mean.index, mean, 0.7, color=PALE, edgecolor=GREY, linewidth=0.5)
        return canvas.chart(f"The daily mean of P lay between {fixed(mean.min())} and {fixed(mean.max())} ppm")
    misses = by_day["off_limit"].sum()
    canvas = _canvas(log, clock, "Heats over limit")
    canvas.axes.bar(misses.index, misses, 0.7, color=RED)
    canvas.axes.set_ylim(0, max(3, 1.05 * misses.max()))
    return canvas.chart(
        f"Heats went over the limit on {counted((misses > 0).sum(), 'day')}, at most {misses.max()} in a day"
    )


def _canvas(log: FurnaceLog | HeatLog, clock: Clock, quantity: str) -> Canvas:
    last = (log.end - timedelta(minutes=1)).astimezone(clock.zone)
    canvas = Canvas(FULL_MM, HEIGHT_MM)
    canvas.axes.set(xlim=(0.3, last.day + 0.7), xticks=[1, *range(5, last.day + 1, 5)])
    canvas.axes.set(xlabel=f"Day of {last:%B}", ylabel=quantity)
    canvas.axes.locator_params("y", integer=True)
    return canvas
