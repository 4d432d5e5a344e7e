"""The steps of the search: regimes and feature elimination."""

from itertools import cycle

import pandas as pd

from reports.charts.canvas import AMBER, BLUE, FULL_MM, GREY, HALF_MM, INK, RED, Canvas, Margins
from reports.document import Chart
from templates.wording import listed

STYLES = [("o", BLUE), ("^", AMBER), ("x", RED), ("s", GREY), ("+", INK), ("v", BLUE), ("D", AMBER)]


def regime_map(points: pd.DataFrame) -> Chart:
    canvas = Canvas(HALF_MM, 66)
    axes = canvas.axes
    sizes = points["regime"].value_counts()
    for regime, (marker, colour) in zip(sizes.index, cycle(STYLES)):
        own = points[points["regime"] == regime]
        axes.plot(own["x"], own["y"], marker, color=colour, mfc="none", ms=2, mew=0.35, label=regime, rasterized=True)
    axes.set(xlabel="First principal component", ylabel="Second principal component")
    if len(sizes) == 1:
        return canvas.chart("The heats form one group")
    canvas.legend(marker_scale=2)
    return canvas.chart(
        f"The smallest regime, {sizes.index[-1]}, holds {sizes.iloc[-1] / sizes.sum():.0%} of the heats"
    )


def choice_of_k(scores: pd.DataFrame) -> Chart:
    panels = {
        "wcss": "WCSS,\n% of first",
        "silhouette": "Sil-\nhouette",
        "calinski_harabasz": "Calinski–\nHarabasz",
        "stability": "Stability",
    }
    scores = scores.assign(wcss=100 * scores["wcss"] / scores["wcss"].iloc[0])
    chosen = scores["k"][scores["chosen"]]
    canvas = Canvas(HALF_MM, 66, Margins(left=18, top=2), panels=[1] * len(panels))
    for axes, (name, label) in zip(canvas.panels, panels.items(), strict=True):
        axes.plot(scores["k"], scores[name], "o-", color=BLUE, ms=2.5)
        axes.set(ylabel=label, xticks=[])
        axes.margins(y=0.15)
        for k in chosen:
            axes.axvline(k, color=INK, linestyle="--", linewidth=0.6)
    canvas.panels[-1].set(xticks=scores["k"], xlabel="Number of regimes, K")
    if chosen.empty:
        return canvas.chart("No K gives stable regimes that differ in P")
    return canvas.chart(f"K = {chosen.iloc[0]} is the largest with stable regimes that differ in P")


def elimination(curves: pd.DataFrame) -> Chart:
    canvas = Canvas(FULL_MM, 42, Margins(left=18))
    axes, best = canvas.axes, []
    for (segment, curve), (marker, colour) in zip(curves.groupby("segment", sort=False), cycle(STYLES)):
        curve = curve.sort_values("features")
        axes.plot(
            curve["features"], curve["rmse"], f"{marker}-", color=colour, mfc="white", linewidth=0.7, label=segment
        )
        count = curve["features"].iloc[int(curve["rmse"].argmin())]
        best.append(f"{count} for {'all heats' if segment == 'global' else str(segment)}")
    axes.set(xlabel="Features left by recursive elimination (RFECV)", ylabel="Cross-validated\nRMSE, ppm")
    axes.locator_params("x", integer=True)
    canvas.legend()
    return canvas.chart(f"The number of features with the least error is {listed(best, 7)}")
