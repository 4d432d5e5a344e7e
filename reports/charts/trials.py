"""The course of a trial."""

from math import inf

import pandas as pd

from reports.charts.canvas import chart
from reports.charts.marks import BLUE, DASHED, DOTTED, GREY, INK, SILVER, Area, Dot, Line
from reports.charts.panel import Panel
from reports.charts.timeline import seconds, time_axis
from reports.document import Chart
from templates.wording import Clock

SHORTEST_SHOWN = pd.Timedelta(days=7)
MOST_DRAWN = 300
"""Of a moving mean's points."""


def trial_course(course: pd.DataFrame, label: str, clock: Clock, title: str, note: str) -> Chart:
    """Returns the main outcome with all else equal: in the trial, around it, and in the other grades."""
    first, last = course["time"][course["in_trial"]].agg(["min", "max"])
    length = max(last - first, SHORTEST_SHOWN)
    shown = course[course["time"].between(first - 1.5 * length, last + length / 2)]
    low, high = shown["value"][shown["in_grades"]].quantile([0.01, 0.99])
    spare = 0.1 * (high - low) or 1
    panel = Panel(label, low - spare, high + spare)
    panel.boxes(first.timestamp(), last.timestamp(), -inf, inf, Area())
    arms = {
        "Other grades": (~shown["in_grades"], Line(GREY, 1, DOTTED), None),
        "Not in the trial": (shown["in_grades"] & ~shown["in_trial"], Line(INK, 1, DASHED), Dot(SILVER, 1.6)),
        "In the trial": (shown["in_trial"], Line(BLUE, 1), Dot("#a3c1e0", 1.6)),
    }
    for name, (rows, line, dot) in arms.items():
        own = shown[rows]
        if dot:
            panel.cloud(seconds(own["time"]), own["value"], dot)
        # The line is not drawn across the trial, unless heats alternate.
        for _, stretch in own.groupby((own["time"].diff() > 0.9 * (last - first)).cumsum()):
            mean = stretch["value"].rolling(max(len(own) // 6, 5), center=True, min_periods=1).mean()
            step = len(own) // MOST_DRAWN + 1
            panel.draw(seconds(stretch["time"])[::step], mean.iloc[::step], line, label=f"{name}, moving mean")
    x = time_axis(clock, shown["time"].min() - length / 20, shown["time"].max() + length / 20)
    return chart(title, x, panel, height_mm=38, note=note)
