"""How a converter's regimes and their features were chosen."""

from itertools import cycle

import pandas as pd

from reports.charts.canvas import chart
from reports.charts.marks import AMBER, BLUE, DASHED, GREY, INK, RED, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.document import Chart
from reports.widths import HALF_MM
from templates.wording import listed

COLOURS = [BLUE, AMBER, RED, GREY, INK]
SHAPES = ["circle", "up", "cross", "square", "plus", "down", "diamond"]
MEASURES = {
    "wcss": "WCSS,\n% of first",
    "silhouette": "Sil-\nhouette",
    "calinski_harabasz": "Calinski–\nHarabasz",
    "stability": "Stability",
}


def regime_map(points: pd.DataFrame) -> Chart:
    """Returns the heats on their first two principal components."""
    panel, shares = Panel("Second principal component"), points["regime"].value_counts(normalize=True)
    for regime, colour, shape in zip(shares.index, cycle(COLOURS), cycle(SHAPES)):
        own, hollow = points[points["regime"] == regime], shape not in ("cross", "plus")
        panel.cloud(own["x"], own["y"], Dot(colour, 2.2, shape, hollow))
        panel.legend |= {regime: [Dot(colour, 4.5, shape, hollow)]} if len(shares) > 1 else {}
    smallest = f"The smallest regime, {shares.index[-1]}, holds {shares.iloc[-1]:.0%} of the heats"
    title = smallest if len(shares) > 1 else "The heats form one group"
    return chart(title, Axis("First principal component"), panel, height_mm=66, width_mm=HALF_MM)


def choice_of_k(scores: pd.DataFrame) -> Chart:
    """Returns the measures of each number of regimes that was tried."""
    scores = scores.assign(wcss=100 * scores["wcss"] / scores["wcss"].iloc[0])
    chosen, panels = (
        scores["k"][scores["chosen"]].tolist(),
        {name: Panel(label, spare=0.15) for name, label in MEASURES.items()},
    )
    for name, panel in panels.items():
        panel.draw(scores["k"], scores[name], Line(BLUE, 1), Dot(BLUE, 3.2))
        panel.uprights(chosen, Line(INK, 0.6, DASHED))
    title = f"{f'K = {chosen[0]} is the largest with' if chosen else 'No K gives'} stable regimes that differ in P"
    return chart(title, Axis("Number of regimes, K", whole=True), *panels.values(), height_mm=66, width_mm=HALF_MM)


def elimination(curves: pd.DataFrame) -> Chart:
    """Returns each segment's error against its number of features."""
    panel, best = Panel("Cross-validated\nRMSE, ppm", spare=0.1), []
    for (segment, curve), colour, shape in zip(curves.groupby("segment", sort=False), cycle(COLOURS), cycle(SHAPES)):
        curve, dot = curve.sort_values("features"), Dot(colour, 4, shape, shape not in ("cross", "plus"))
        panel.draw(curve["features"], curve["rmse"], Line(colour, 0.7), dot, label=str(segment))
        count = curve["features"].iloc[int(curve["rmse"].argmin())]
        best.append(f"{count} for {'all heats' if segment == 'global' else str(segment)}")
    x = Axis("Features left by recursive elimination (RFECV)", whole=True)
    return chart(f"The number of features with the least error is {listed(best, 7)}", x, panel, height_mm=42)
