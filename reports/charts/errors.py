"""How predictions compared with what was measured."""

import numpy as np
import pandas as pd

from reports.accuracy import Outcomes
from reports.charts.canvas import chart
from reports.charts.marks import BLUE, DASHED, GREY, INK, PALE_BLUE, RED, Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.charts.timeline import daily, over_time
from reports.document import Chart
from reports.log import Log
from reports.widths import HALF_MM
from templates.wording import percent, plain

NEAR, FAR = Dot(BLUE, 1.6), Dot(RED, 2.8, "cross")


def error_distribution(outcomes: Outcomes, height_mm: float) -> Chart:
    """Returns a histogram of the errors, with their mean and median."""
    errors, sizes = outcomes.errors, outcomes.errors.abs()
    # The end bars gather the rare large errors, which would otherwise squeeze all others into one bar.
    reach = 1.3 * sizes.quantile(0.98) or 1.0
    counts, edges = np.histogram(errors.clip(-reach, reach), 25 if len(errors) > 150 else 13, (-reach, reach))
    panel = Panel("Predictions", low=0, whole=True)
    panel.boxes(edges[:-1], edges[1:], 0, counts, Area(PALE_BLUE, BLUE))
    for name, value, line in (("Mean", errors.mean(), Line(RED, 1)), ("Median", errors.median(), Line(INK, 1, DASHED))):
        panel.uprights(value, line, label=f"{name} {outcomes.amount(value, signed=True)}")
    beyond = (sizes > reach).sum()
    note = f"The end bars include {beyond} beyond the axis; the largest is {outcomes.amount(sizes.max())}."
    title = f"{outcomes.subject}: nine errors in ten are within ±{outcomes.amount(float(sizes.quantile(0.9)))}"
    x = Axis(f"Predicted minus measured, {outcomes.predictand.unit}")
    return chart(title, x, panel, height_mm=height_mm, width_mm=HALF_MM, note=note if beyond else "")


def predicted_against_measured(outcomes: Outcomes, height_mm: float) -> Chart:
    """Returns each prediction against its outcome, marked by whether its interval held."""
    rows, quantity = outcomes.rows, outcomes.predictand.axis
    inside = rows["actual"].between(rows["lower"], rows["upper"])
    panel = Panel(f"Predicted {quantity}")
    panel.cloud(rows["actual"].where(inside), rows["predicted"], NEAR, "Inside interval")
    panel.cloud(rows["actual"].mask(inside), rows["predicted"], FAR, "Outside")
    span = np.quantile(rows[["actual", "predicted"]], [0, 1])
    panel.draw(span, span, Line(INK, 0.6), label="Exact")
    title = f"{outcomes.subject}: the 90% interval held {percent(outcomes.scores.coverage)} of outcomes"
    return chart(title, Axis(f"Measured {quantity}"), panel, height_mm=height_mm, width_mm=HALF_MM)


def parity(outcomes: Outcomes, tolerance: float, width_mm: float) -> Chart:
    """Returns the predictions against their outcomes, with the band of a hit (the phosphorus paper's figure 7)."""
    both, quantity = outcomes.rows[["actual", "predicted"]].to_numpy(float), outcomes.predictand.axis
    span = np.array([0.9 * both.min(), 1.05 * min(both.max(), 1.5 * np.quantile(both, 0.99))])
    both, hit = both.clip(max=0.99 * span[1]), (outcomes.errors.abs() < tolerance).to_numpy()
    panel = Panel(f"Predicted {quantity}", span[0], span[1])
    panel.band(span, span - tolerance, span + tolerance, Area(PALE_BLUE))
    panel.draw(span, span, Line(INK, 0.6))
    panel.cloud(both[hit, 0], both[hit, 1], NEAR, "Hit")
    panel.cloud(both[~hit, 0], both[~hit, 1], FAR, "Outside the band")
    within = outcomes.predictand.amount(plain(tolerance))
    title = f"{outcomes.subject}: {percent(hit.mean())} of {len(hit):,} within ±{within}"
    return chart(title, Axis(f"Measured {quantity}", span[0], span[1]), panel, height_mm=50, width_mm=width_mm)


def error_trend(outcomes: Outcomes, log: Log) -> Chart:
    """Returns each day's mean absolute error, beside the naive guess's."""
    rows = outcomes.rows.dropna(subset="baseline")
    errors = rows[["predicted", "baseline"]].sub(rows["actual"], axis=0).abs()
    days = daily(errors.set_axis(pd.DatetimeIndex(rows["time"])), log, "mean")
    panel = Panel(f"Mean absolute\nerror, {outcomes.predictand.unit}", low=0, spare=0.15)
    panel.draw(days.index, days["baseline"], Line(GREY, 0.7, DASHED), Dot(GREY, 3, "square", True), label="Naive guess")
    panel.draw(days.index, days["predicted"], Line(BLUE, 1), Dot(BLUE, 3.2), label="Model")
    better = (days["predicted"] < days["baseline"]).sum()
    title = f"{outcomes.subject}: closer than the naive guess on {better} of {days['baseline'].count()} days"
    return over_time(title, log, panel, height_mm=40)
