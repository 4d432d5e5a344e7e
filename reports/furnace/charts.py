"""The index in its band, over wind and pressure drop."""

from datetime import timedelta

import pandas as pd
from matplotlib.axes import Axes

from models.permeability.episodes import spans
from models.permeability.hours import DROP, FLOW, HOUR, UNHEARD, running_index
from models.permeability.outlook import HEADLINE_HORIZON_H
from plant.shifts import Period
from reports.charts.canvas import AMBER, BLUE, FULL_MM, GREY, INK, PALE, PALE_BLUE, RED, Canvas, Margins
from reports.charts.timeline import day_canvas, mark_shift, seconds, time_axis
from reports.document import Chart
from reports.furnace.log import LONGEST_HORIZON, FurnaceLog
from reports.shift.errors import WEEK
from templates.wording import Clock, counted, percent

LOWER_PANELS = {FLOW: "Wind,\nNm³/min", DROP: "Pressure\ndrop, kPa"}


def recent_trend(log: FurnaceLog, outlook: pd.DataFrame, title: str, shift: Period | None = None) -> Chart | None:
    """Returns the last hours with the forecasts that were made for them, and the outlook; None without readings."""
    if (log.position == "missing").all():
        return None
    canvas = _trend(log, height_mm=70)
    _past_forecasts(canvas.axes, log, HEADLINE_HORIZON_H)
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
    if shift:
        mark_shift(canvas, shift)
    canvas.legend(left=True)
    return canvas.chart(title)


def forecasts_over_index(log: FurnaceLog, clock: Clock) -> Chart:
    """Returns the month's most eventful week, with the forecasts of two horizons drawn over the measured index."""
    headline = log.scored[log.scored["horizon_h"] == HEADLINE_HORIZON_H].set_index("target_time")
    movement = (headline["actual"] - headline["baseline"]).abs().rolling(WEEK).sum()
    end = min(max(movement.index[int(movement.fillna(0).argmax())], log.start + WEEK), log.end)
    week = log.during(end - WEEK, end)
    canvas = Canvas(FULL_MM, 66, Margins(left=18), panels=[1, 1])
    for axes, horizon_h in zip(canvas.panels, (1, HEADLINE_HORIZON_H), strict=True):
        rows = _past_forecasts(axes, week, horizon_h, "Forecast")
        when = seconds(week.hours.index)
        axes.fill_between(
            when, rows["lower"], rows["upper"], color=PALE_BLUE, alpha=0.5, linewidth=0, label="90% interval"
        )
        axes.plot(when, running_index(week.hours), color=INK, linewidth=0.8, label="Measured")
        axes.set_ylabel(f"Index,\n{horizon_h} h ahead")
    time_axis(canvas, log.unit, week.start, week.end, log.events)
    canvas.legend()
    rows = rows.dropna(subset="actual")
    held = percent(rows["actual"].between(rows["lower"], rows["upper"]).mean())
    title = f"In the most eventful week, to {clock.day(end)}, the {HEADLINE_HORIZON_H} h interval held {held} of hours"
    return canvas.chart(title, "Each forecast is drawn at the hour that it was made for.")


def _past_forecasts(axes: Axes, log: FurnaceLog, horizon_h: int, label: str | None = None) -> pd.DataFrame:
    rows = log.all_forecasts[log.all_forecasts["horizon_h"] == horizon_h].set_index("target_time")
    rows = rows.reindex(log.hours.index)
    if rows["predicted"].notna().any():
        label = label or f"Forecast {horizon_h} h before"
        axes.plot(seconds(rows.index), rows["predicted"], color=BLUE, linewidth=0.8, dashes=(3, 1), label=label)
    return rows


def month_trend(log: FurnaceLog, title: str) -> Chart:
    """Returns the month's index in its band, over wind and pressure drop."""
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
        _hatch(panel, hours, UNHEARD, "xxxx", "No data")
    return canvas


def _hatch(axes: Axes, hours: pd.DataFrame, states: list[str], pattern: str, label: str) -> None:
    runs = spans(hours["state"].isin(states).to_numpy())
    starts = seconds(hours.index) - HOUR.total_seconds()
    if spells := [(starts[run.start], (run.stop - run.start) * HOUR.total_seconds()) for run in runs]:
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
    """Returns each day's hours out of band or stopped; None for a month with no bar to draw."""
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
