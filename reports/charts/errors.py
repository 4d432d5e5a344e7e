"""How predictions compared with what was measured."""

import numpy as np
import pandas as pd

from reports.accuracy import Outcomes
from reports.charts.canvas import BLUE, FULL_MM, GREY, HALF_MM, INK, PALE_BLUE, RED, Canvas, Margins
from reports.charts.timeline import by_day, noon, time_axis
from reports.document import Chart
from reports.log import Log
from templates.wording import percent


def error_distribution(outcomes: Outcomes, height_mm: float, width_mm: float = HALF_MM) -> Chart:
    errors = outcomes.errors
    # The end bars gather the rare large errors, which would otherwise squeeze all others into one bar.
    reach = 1.3 * errors.abs().quantile(0.98) or 1.0
    counts, edges = np.histogram(errors.clip(-reach, reach), 25 if len(errors) > 150 else 13, (-reach, reach))
    canvas = Canvas(width_mm, height_mm)
    axes = canvas.axes
    axes.stairs(counts, edges, fill=True, facecolor=PALE_BLUE, edgecolor=BLUE, linewidth=0.5)
    for name, value, colour, style in (("Mean", errors.mean(), RED, "-"), ("Median", errors.median(), INK, "--")):
        axes.axvline(value, color=colour, linestyle=style, label=f"{name} {outcomes.amount(value, signed=True)}")
    axes.set_xlabel(f"Predicted minus measured, {outcomes.predictand.unit}")
    axes.set_ylabel("Predictions")
    axes.locator_params("y", integer=True)
    canvas.legend()
    beyond = int((errors.abs() > reach).sum())
    note = f"The end bars include {beyond} beyond the axis; the largest is {outcomes.amount(errors.abs().max())}."
    title = f"{outcomes.subject}: nine errors in ten are within ±{outcomes.amount(float(errors.abs().quantile(0.9)))}"
    return canvas.chart(title, note if beyond else "")


def predicted_against_measured(outcomes: Outcomes, height_mm: float) -> Chart:
    rows = outcomes.rows
    canvas = Canvas(HALF_MM, height_mm)
    axes = canvas.axes
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    for chosen, marker, colour, label in ((inside, ".", BLUE, "Inside interval"), (~inside, "x", RED, "Outside")):
        points = rows[chosen]
        axes.plot(
            points["actual"], points["predicted"], marker, color=colour, ms=2.5, mew=0.5, label=label, rasterized=True
        )
    span = [rows[["actual", "predicted"]].min().min(), rows[["actual", "predicted"]].max().max()]
    axes.plot(span, span, color=INK, linewidth=0.6, label="Exact")
    axes.set_xlabel(f"Measured {outcomes.predictand.axis}")
    axes.set_ylabel(f"Predicted {outcomes.predictand.axis}")
    canvas.legend()
    return canvas.chart(f"{outcomes.subject}: the 90% interval held {percent(outcomes.scores.coverage)} of outcomes")


def error_trend(outcomes: Outcomes, log: Log) -> Chart:
    rows = outcomes.rows.dropna(subset="baseline")
    errors = rows[["predicted", "baseline"]].sub(rows["actual"], axis=0).abs()
    daily = by_day(errors.set_axis(pd.DatetimeIndex(rows["time"])), log).mean()
    canvas = Canvas(FULL_MM, 40, Margins(left=18))
    axes, when = canvas.axes, noon(daily.index)
    axes.plot(when, daily["baseline"], "s--", color=GREY, mfc="white", ms=2.5, linewidth=0.7, label="Naive guess")
    axes.plot(when, daily["predicted"], "o-", color=BLUE, ms=2.5, label="Model")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.set_ylabel(f"Mean absolute\nerror, {outcomes.predictand.unit}")
    time_axis(canvas, log.unit, log.start, log.end, log.events)
    canvas.legend()
    better = int((daily["predicted"] < daily["baseline"]).sum())
    return canvas.chart(
        f"{outcomes.subject}: closer than the naive guess on {better} of {daily['baseline'].count()} days"
    )
