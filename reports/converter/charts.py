"""Heats against their P limits."""

import pandas as pd

from plant.shifts import Period
from reports.charts.canvas import BLUE, FULL_MM, GREY, INK, PALE, PALE_BLUE, RED, Canvas, Margins
from reports.charts.timeline import by_day, day_canvas, mark_shift, noon, seconds, time_axis
from reports.converter.heat_list import p_range
from reports.converter.log import HeatLog
from reports.document import Chart
from templates.wording import Clock, counted, fixed


def handover_heats(log: HeatLog, shift: Period | None = None) -> Chart | None:
    """Returns a day's predictions, results and limits, if it has any."""
    heats = log.heats
    if heats[["actual_ppm", "predicted_ppm"]].isna().all(axis=None):
        return None
    if len(log.judged):
        analysed = counted(len(log.judged), "heat")
        title = f"{len(log.misses) or 'None'} of {analysed} analysed in the last 24 hours missed the P limit"
    elif len(log.pending) < len(heats):
        title = f"Heats ended at {p_range(heats)} in the last 24 hours"
    else:
        title = "No heat of the last 24 hours has a lab result yet"
    canvas = Canvas(FULL_MM, 46, Margins(left=18))
    axes, when = canvas.axes, seconds(heats["tapped_at"])
    size = 1.0 if len(heats) <= 40 else 0.65
    if heats["predicted_ppm"].notna().any():
        axes.vlines(when, heats["lower_ppm"], heats["upper_ppm"], color=PALE_BLUE, linewidth=4 * size)
        label = "Predicted, 90% interval"
        axes.plot(when, heats["predicted_ppm"], "D", color=BLUE, mfc="white", mew=0.7, ms=3.6 * size, label=label)
    if heats["limit_ppm"].notna().any():
        axes.plot(when, heats["limit_ppm"], "_", color=INK, ms=10 * size, mew=1.1, label="Limit")
    if (met := heats["actual_ppm"].mask(heats["over_limit"])).notna().any():
        axes.plot(when, met, "o", color=INK, ms=3.2 * size, mew=0, label="Lab result")
    if heats["over_limit"].any():
        missed = heats["actual_ppm"].where(heats["over_limit"])
        axes.plot(when, missed, "X", color=RED, ms=6.5 * size, mew=0, label="Over limit")
    axes.set_ylim(0, 1.17 * heats[["actual_ppm", "limit_ppm", "upper_ppm"]].max().fillna(1).max())
    axes.set_ylabel("End-point P,\nppm")
    time_axis(canvas, log.unit, log.start, log.end + (log.end - log.start) / 40, log.events)
    if shift:
        mark_shift(canvas, shift)
    canvas.legend(left=True)
    return canvas.chart(title)


def month_of_heats(log: HeatLog, title: str) -> Chart:
    """Returns the results as a share of each heat's limit, which puts every grade on one scale, or else in ppm."""
    canvas = Canvas(FULL_MM, 56, Margins(left=18))
    axes = canvas.axes
    if log.judged.empty:
        heats = log.heats.dropna(subset="actual_ppm")
        level = heats["actual_ppm"]
        axes.set_ylabel("End-point P,\nppm")
    else:
        heats = log.judged
        level = 100 * heats["actual_ppm"] / heats["limit_ppm"]
        axes.axhline(100, color=INK, linewidth=0.8, linestyle="--", label="Limit")
        axes.set_ylabel("End-point P,\n% of the grade's limit")
    when = seconds(heats["tapped_at"])
    axes.plot(when, level.mask(heats["over_limit"]), "o", color=GREY, ms=1.8, mew=0, label="Heat", rasterized=True)
    if heats["over_limit"].any():
        axes.plot(
            when, level.where(heats["over_limit"]), "X", color=RED, ms=4, mew=0, label="Over limit", rasterized=True
        )
    daily = by_day(level.to_frame().set_axis(pd.DatetimeIndex(heats["tapped_at"])), log).median()
    axes.plot(noon(daily.index), daily, color=BLUE, linewidth=1.3, label="Daily median")
    axes.set_ylim(0, 1.12 * axes.get_ylim()[1])
    time_axis(canvas, log.unit, log.start, log.end, log.events)
    canvas.legend()
    return canvas.chart(title)


def heats_by_day(log: HeatLog, clock: Clock) -> Chart | None:
    """Returns each day's misses where there are any, and otherwise its level of P."""
    heats = log.heats.dropna(subset="actual_ppm")
    if heats.empty:
        return None
    by_day = heats.groupby(heats["tapped_at"].dt.tz_convert(clock.zone).dt.day)
    if log.misses.empty:
        mean = by_day["actual_ppm"].mean()
        canvas = day_canvas(log, clock, "Mean P, ppm")
        canvas.axes.bar(mean.index, mean, 0.7, color=PALE, edgecolor=GREY, linewidth=0.5)
        return canvas.chart(f"The daily mean of P lay between {fixed(mean.min())} and {fixed(mean.max())} ppm")
    misses = by_day["over_limit"].sum()
    canvas = day_canvas(log, clock, "Heats over limit")
    canvas.axes.bar(misses.index, misses, 0.7, color=RED)
    canvas.axes.set_ylim(0, max(3, 1.05 * misses.max()))
    return canvas.chart(
        f"Heats went over the limit on {counted((misses > 0).sum(), 'day')}, at most {misses.max()} in a day"
    )
