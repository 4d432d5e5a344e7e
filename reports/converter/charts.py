"""Heats against their P limits."""

import numpy as np
import pandas as pd

from plant.shifts import Period
from reports.charts.canvas import chart
from reports.charts.marks import BLUE, DASHED, GREY, INK, PALE, PALE_BLUE, RED, Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.charts.timeline import by_day, daily, over_time, seconds
from reports.converter.heat_list import p_range
from reports.converter.log import HeatLog
from reports.document import Chart
from templates.sentences import say
from templates.wording import counted, fixed, listed

LIMIT = Line(INK, 0.8, DASHED)


def handover_heats(log: HeatLog, shift: Period | None = None) -> Chart | None:
    """Returns a day's predictions, results and limits, if it has any."""
    heats = log.heats
    if heats[["actual_ppm", "predicted_ppm"]].isna().all(axis=None):
        return None
    panel, when = Panel("End-point P,\nppm", low=0, spare=0.17), seconds(heats["tapped_at"])
    size, over = 1.0 if len(heats) <= 40 else 0.65, heats["over_limit"]
    panel.uprights(when, Line(PALE_BLUE, 4 * size), heats["lower_ppm"], heats["upper_ppm"])
    panel.draw(when, heats["predicted_ppm"], Dot(BLUE, 3.8 * size, "diamond", True), label="Predicted, 90% interval")
    panel.draw(when, heats["limit_ppm"], Dot(INK, 10 * size, "bar"), label="Limit")
    panel.draw(when, heats["actual_ppm"].mask(over), Dot(INK, 3.2 * size), label="Lab result")
    panel.draw(when, heats["actual_ppm"].where(over), Dot(RED, 7 * size, "cross"), label="Over limit")
    title = say("shift.day_of_heats", log=log, p_range=p_range(heats))
    return over_time(title, log, panel, height_mm=46, ahead=(log.end - log.start) / 40, shift=shift)


def month_of_heats(log: HeatLog) -> Chart:
    """Returns the results as a share of each heat's limit, which puts every grade on one scale, or else in ppm."""
    if log.judged.empty:
        heats, panel = log.analysed, Panel("End-point P,\nppm", low=0, spare=0.15)
        level = heats["actual_ppm"]
        title = f"Half of the heats ended below {fixed(level.median())} ppm"
    else:
        heats, panel = log.judged, Panel("End-point P,\n% of the grade's limit", low=0, spare=0.15)
        level = 100 * heats["actual_ppm"] / heats["limit_ppm"]
        panel.level(100, LIMIT, "Limit")
        title = (
            f"The median heat ended at {level.median():.0f}% of its P limit, and {len(log.misses) or 'none'} went over"
        )
    when = seconds(heats["tapped_at"])
    panel.cloud(when, level.mask(heats["over_limit"]), Dot(GREY, 1.8), "Heat")
    panel.cloud(when, level.where(heats["over_limit"]), Dot(RED, 4.2, "cross"), "Over limit")
    days = daily(level.to_frame("level").set_axis(pd.DatetimeIndex(heats["tapped_at"])), log, "median")
    panel.draw(days.index, days["level"], Line(BLUE, 1.3), label="Daily median")
    return over_time(title, log, panel, height_mm=56)


def heats_by_day(log: HeatLog) -> Chart | None:
    """Returns each day's misses where there are any, and otherwise its level of P."""
    if log.analysed.empty:
        return None
    days = log.analysed.groupby(log.analysed["tapped_at"].dt.tz_convert(log.clock.zone).dt.day)
    if log.misses.empty:
        bars, panel, area = days["actual_ppm"].mean(), Panel("Mean P, ppm", low=0), Area(PALE, GREY)
        title = f"The daily mean of P lay between {fixed(bars.min())} and {fixed(bars.max())} ppm"
    else:
        bars, area = days["over_limit"].sum(), Area(RED)
        panel = Panel("Heats over limit", 0, max(3, 1.05 * bars.max()), whole=True)
        title = f"Heats went over the limit on {counted((bars > 0).sum(), 'day')}, at most {bars.max()} in a day"
    panel.boxes(bars.index - 0.35, bars.index + 0.35, 0, bars, area)
    return by_day(title, log, panel)


def p_distribution(regimes: dict[str, pd.DataFrame]) -> Chart:
    """Returns a histogram of the lab results of each regime's heats, on one axis (the paper's figure 4)."""
    every = pd.concat(heats["actual_ppm"] for heats in regimes.values())
    top = 1.05 * min(every.max(), 1.5 * every.quantile(0.99))
    # Labs report in steps, such as 10 ppm, and narrower bars would draw a comb.
    step = max(float(np.diff(np.unique(every.round())).min(initial=top)), 1)
    width = step * np.ceil(top / 45 / step)
    edges, panels, medians = np.arange(-step / 2, top + width, width), [], []
    for regime, heats in regimes.items():
        panel, results_ppm = Panel(f"{regime}\nheats", low=0, whole=True), heats["actual_ppm"]
        counts = np.histogram(results_ppm.clip(upper=top), edges)[0]
        panel.boxes(edges[:-1], edges[1:], 0, counts, Area(PALE_BLUE, BLUE))
        panel.uprights(results_ppm.median(), Line(BLUE, 1.3), label="Median")
        # A grade that is seldom made in a regime would only add a line.
        shares = heats["limit_ppm"].value_counts(normalize=True)
        panel.uprights(shares.index[(shares >= 0.1) & (shares.index < edges[-1])], LIMIT, label="A grade's limit")
        panels.append(panel)
        medians.append(f"{fixed(results_ppm.median())} ppm for {regime} heats")
    note = f"The last bar includes results up to {fixed(every.max())} ppm." if every.max() > edges[-1] else ""
    x = Axis("End-point P, ppm", 0, edges[-1])
    return chart(f"The median P was {listed(medians, 6)}", x, *panels, height_mm=22 + 12 * len(panels), note=note)
