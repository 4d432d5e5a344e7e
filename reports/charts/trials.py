"""The course of a trial."""

import pandas as pd
from matplotlib.dates import AutoDateLocator, DateFormatter

from reports.charts.canvas import BLUE, FULL_MM, GREY, INK, PALE, PALE_BLUE, Canvas, Margins
from reports.document import Chart
from templates.wording import Clock

SHORTEST_SHOWN = pd.Timedelta(days=7)
MOST_DOTS = 600


def trial_course(course: pd.DataFrame, label: str, clock: Clock, title: str, note: str) -> Chart:
    """Returns the main outcome with all else equal: in the trial, around it, and in the other grades."""
    first, last = course["time"][course["in_trial"]].agg(["min", "max"])
    length = max(last - first, SHORTEST_SHOWN)
    shown = course[course["time"].between(first - 1.5 * length, last + length / 2)]
    canvas = Canvas(FULL_MM, 32, Margins(bottom=5))
    axes = canvas.axes
    axes.axvspan(first, last, color=PALE, linewidth=0)
    arms = {
        "Other grades": (~shown["in_grades"], GREY, ":"),
        "Not in the trial": (shown["in_grades"] & ~shown["in_trial"], INK, "--"),
        "In the trial": (shown["in_trial"], BLUE, "-"),
    }
    for name, (rows, colour, style) in arms.items():
        if (own := shown[rows]).empty:
            continue
        if style != ":":
            dots = own.iloc[:: len(own) // MOST_DOTS + 1]
            axes.plot(dots["time"], dots["value"], ".", color=PALE_BLUE if style == "-" else "#c5cad1", markersize=2.5)
        # The line is not drawn across the trial, unless heats alternate.
        stretches = (own["time"].diff() > 0.9 * (last - first)).cumsum()
        for number, (_, stretch) in enumerate(own.groupby(stretches)):
            mean = stretch["value"].rolling(max(len(own) // 6, 5), center=True, min_periods=1).mean()
            axes.plot(stretch["time"], mean, style, color=colour, label=None if number else f"{name}, moving mean")
    low, high = shown["value"][shown["in_grades"]].quantile([0.01, 0.99])
    if low < high:
        axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    axes.xaxis.set_major_locator(AutoDateLocator(tz=clock.zone, maxticks=10))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(DateFormatter("%d %b", tz=clock.zone))  # type: ignore[no-untyped-call]
    axes.set_ylabel(label)
    canvas.legend()
    return canvas.chart(title, note)
