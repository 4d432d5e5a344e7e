"""The index in its band, over wind and pressure drop."""

from datetime import timedelta
from math import inf

import pandas as pd

from models.permeability.episodes import spans
from models.permeability.hours import DROP, FLOW, HOUR, UNHEARD, running_index
from models.permeability.outlook import HEADLINE_HORIZON_H
from plant.shifts import Period
from reports.charts.marks import AMBER, BLUE, CROSSED, DASHED, GREY, INK, PALE_BLUE, RED, SLASHED, Area, Dot, Line
from reports.charts.panel import Panel
from reports.charts.timeline import by_day, over_time, seconds
from reports.document import Chart
from reports.furnace.log import LONGEST_HORIZON, OFF_BLAST, FurnaceLog
from reports.log import WEEK
from templates.wording import counted, percent

LOWER_PANELS = {FLOW: "Wind,\nNm³/min", DROP: "Pressure\ndrop, kPa"}
FORECAST = Line(BLUE, 0.8, DASHED)


def recent_trend(log: FurnaceLog, outlook: pd.DataFrame, title: str, shift: Period | None = None) -> Chart | None:
    """Returns the last hours with the forecasts that were made for them, and the outlook; None without readings."""
    if log.count("missing") == len(log.hours):
        return None
    index, *lower = _trend(log)
    past = log.forecast_for_each_hour(HEADLINE_HORIZON_H)["predicted"]
    index.draw(seconds(past.index), past, FORECAST, label=f"Forecast {HEADLINE_HORIZON_H} h before")
    if not outlook.empty:
        when, first = seconds(outlook["target_time"]), outlook.iloc[0]
        index.boxes(first["issued_at"].timestamp(), when[-1], first["band_low"], first["band_high"], Area())
        index.band(when, outlook["lower"], outlook["upper"], Area(PALE_BLUE, BLUE))
        index.draw(when, outlook["predicted"], FORECAST, Dot(BLUE, 4.2, hollow=True), label="Forecast, 90% interval")
    return over_time(title, log, index, *lower, height_mm=70, ahead=LONGEST_HORIZON + HOUR, shift=shift)


def month_trend(log: FurnaceLog, title: str) -> Chart:
    """Returns the month's index in its band, over wind and pressure drop."""
    return over_time(title, log, *_trend(log), height_mm=88)


def _trend(log: FurnaceLog) -> list[Panel]:
    hours, index, when = log.hours, running_index(log.hours), seconds(log.hours.index)
    crowded = len(hours) > 100
    width, size = (0.6, 3) if crowded else (1.1, 4.5)
    panels = [top := Panel("Permeability\nindex", spare=0.15, share=2.6)]
    # A lone hour between two gaps has no line, so short spans also get dots.
    top.draw(when, index, Line(INK, width), *([] if crowded else [Dot(INK, 2.2)]), label="Measured")
    top.band(when, hours["band_low"], hours["band_high"], Area(), "Band")
    top.draw(when, index.where(log.position == "tight"), Dot(RED, size, "down"), label="Tight")
    top.draw(when, index.where(log.position == "high"), Dot(AMBER, size, "up"), label="Above band")
    for name, label in LOWER_PANELS.items():
        if hours[name].notna().any():
            panels.append(Panel(label, spare=0.12))
            # Over a month, a stoppage's zeros would flatten all else.
            values = hours[name].where(hours["state"] == "running") if crowded else hours[name]
            panels[-1].draw(when, values, Line(INK, 0.8 * width))
    for states, fill, label in ((OFF_BLAST, SLASHED, "Stop, restart"), (UNHEARD, CROSSED, "No data")):
        runs = spans(hours["state"].isin(states).to_numpy())
        starts, ends = [when[run.start] - HOUR.total_seconds() for run in runs], [when[run.stop - 1] for run in runs]
        for panel in panels:
            panel.boxes(starts, ends, -inf, inf, Area(fill, GREY), label)
    return panels


def forecasts_over_index(log: FurnaceLog) -> Chart:
    """Returns the month's most eventful week, with the forecasts of two horizons drawn over the measured index."""
    headline = log.scored[log.scored["horizon_h"] == HEADLINE_HORIZON_H].set_index("target_time")
    movement = (headline["actual"] - headline["baseline"]).abs().rolling(WEEK).sum()
    end = min(max(movement.index[int(movement.fillna(0).argmax())], log.start + WEEK), log.end)
    week = log.during(end - WEEK, end)
    when, panels = seconds(week.hours.index), []
    for horizon_h in (1, HEADLINE_HORIZON_H):
        rows, panel = week.forecast_for_each_hour(horizon_h), Panel(f"Index,\n{horizon_h} h ahead")
        panel.draw(when, rows["predicted"], FORECAST, label="Forecast")
        panel.band(when, rows["lower"], rows["upper"], Area(PALE_BLUE), "90% interval")
        panel.draw(when, running_index(week.hours), Line(), label="Measured")
        panels.append(panel)
    rows = rows.dropna(subset="actual")
    held = percent(rows["actual"].between(rows["lower"], rows["upper"]).mean())
    title = f"In the most eventful week, to {log.clock.day(end)}, the {horizon_h} h interval held {held} of hours"
    return over_time(
        title, week, *panels, height_mm=66, note="Each forecast is drawn at the hour that it was made for."
    )


def hours_by_day(log: FurnaceLog) -> Chart | None:
    """Returns each day's hours out of band or stopped; None for a month with no bar to draw."""
    kinds = {
        "Tight": (["tight"], Area(RED, RED)),
        "Above band": (["high"], Area("#f3d58c", AMBER)),
        "Stop, restart": (OFF_BLAST, Area("white", INK)),
    }
    # The hour stamped at midnight belongs to the day that it ends.
    days = (pd.DatetimeIndex(log.hours.index) - timedelta(minutes=1)).tz_convert(log.clock.zone).day
    counts = pd.DataFrame({label: log.position.isin(own) for label, (own, _) in kinds.items()}).groupby(days).sum()
    tops, tight = counts.cumsum(axis=1), counts["Tight"]
    if not counts.any(axis=None):
        return None
    panel = Panel("Hours", 0, max(4, 1.05 * tops.max().max()), whole=True)
    for label, (_, area) in kinds.items():
        panel.boxes(counts.index - 0.35, counts.index + 0.35, tops[label] - counts[label], tops[label], area, label)
    longest = f"{tight.idxmax()} {log.start.astimezone(log.clock.zone):%B}"
    title = f"The furnace ran tight on {counted((tight > 0).sum(), 'day')}, longest on {longest}"
    return by_day(title if tight.any() else "No day had a tight hour", log, panel)
