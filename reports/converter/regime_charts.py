"""Charts by regime: how each was found, its level of P, and how well it is predicted."""

from itertools import cycle

import numpy as np
import pandas as pd

from reports.accuracy import Outcomes
from reports.charts.canvas import AMBER, BLUE, FULL_MM, GREY, HALF_MM, INK, PALE_BLUE, RED, Canvas, Margins
from reports.document import Chart
from templates.wording import fixed, listed, percent, plain

STYLES = [("o", BLUE), ("^", AMBER), ("x", RED), ("s", GREY), ("+", INK), ("v", BLUE), ("D", AMBER)]


def parity(outcomes: Outcomes, tolerance_ppm: float, width_mm: float) -> Chart:
    """Returns one regime's predictions against its results, with the band of a hit (the paper's figure 7)."""
    actual, predicted = outcomes.rows["actual"], outcomes.rows["predicted"]
    hit = outcomes.errors.abs() < tolerance_ppm
    both = pd.concat([actual, predicted])
    span = np.array([0.9 * both.min(), 1.05 * min(both.max(), 1.5 * both.quantile(0.99))])
    canvas = Canvas(width_mm, 50)
    axes = canvas.axes
    axes.fill_between(span, span - tolerance_ppm, span + tolerance_ppm, color=PALE_BLUE, linewidth=0, alpha=0.6)
    axes.plot(span, span, color=INK, linewidth=0.6)
    for chosen, marker, colour, label in ((hit, ".", BLUE, "Hit"), (~hit, "x", RED, "Outside the band")):
        points = actual[chosen].clip(upper=span[1]), predicted[chosen].clip(upper=span[1])
        axes.plot(*points, marker, color=colour, ms=2.5, mew=0.5, label=label, rasterized=True, clip_on=False)
    axes.set(xlim=span, ylim=span, xlabel="Measured P, ppm", ylabel="Predicted P, ppm")
    canvas.legend()
    return canvas.chart(f"{outcomes.subject}: {percent(hit.mean())} of {len(hit):,} within ±{plain(tolerance_ppm)} ppm")


def p_distribution(results_ppm: dict[str, pd.Series[float]], limits_ppm: dict[str, list[float]]) -> Chart:
    """Returns a histogram of the lab results of each regime, on one axis (the paper's figure 4)."""
    every = pd.concat(results_ppm.values())
    top = 1.05 * min(every.max(), 1.5 * every.quantile(0.99))
    # Labs report in steps, such as 10 ppm, and narrower bars would draw a comb.
    step = max(float(np.diff(np.unique(every.round())).min(initial=top)), 1)
    width = step * np.ceil(top / 45 / step)
    edges = np.arange(-step / 2, top + width, width)
    canvas = Canvas(FULL_MM, 22 + 12 * len(results_ppm), Margins(left=18), panels=[1] * len(results_ppm))
    for axes, (regime, own) in zip(canvas.panels, results_ppm.items(), strict=True):
        counts = np.histogram(own.clip(upper=top), edges)[0]
        axes.stairs(counts, edges, fill=True, facecolor=PALE_BLUE, edgecolor=BLUE, linewidth=0.5)
        axes.axvline(own.median(), color=BLUE, label="Median")
        for limit_ppm in (each for each in limits_ppm[regime] if each < edges[-1]):
            axes.axvline(limit_ppm, color=INK, linestyle="--", linewidth=0.8, label="A grade's limit")
        axes.set(xlim=(0, edges[-1]), ylabel=f"{regime}\nheats")
        axes.locator_params("y", integer=True)
        axes.tick_params(labelbottom=axes is canvas.panels[-1])
    canvas.panels[-1].set_xlabel("End-point P, ppm")
    canvas.legend()
    medians = (f"{fixed(own.median())} ppm for {regime} heats" for regime, own in results_ppm.items())
    note = f"The last bar includes results up to {fixed(every.max())} ppm." if every.max() > edges[-1] else ""
    return canvas.chart(f"The median P was {listed(medians, 6)}", note)


def regime_map(points: pd.DataFrame) -> Chart:
    """Returns the heats on their first two principal components."""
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
    """Returns the measures of each number of regimes that was tried."""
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
    """Returns each segment's error against its number of features."""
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
