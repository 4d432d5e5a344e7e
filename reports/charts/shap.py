"""SHAP values: by signal, against a signal's value, and summed over two signals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from models.common.contracts import Floats
from plant.catalogue import Signal
from reports.accuracy import Predictand
from reports.charts.canvas import BLUE, FULL_MM, GREY, HALF_MM, RED, THIRD_MM, Canvas, Margins
from reports.document import Chart
from templates.wording import clipped, figure, in_sentence, setting, with_unit

LIGHT_TO_DARK = LinearSegmentedColormap.from_list("value", ["#f2c45a", "#c4573a", "#1b2450"]).with_extremes(
    bad="#c5cad1"
)
SMALL = Margins(left=13, top=1.5)
FEWEST_VALUES = 20


@dataclass(frozen=True)
class Explained:
    """A sample of predictions. Both frames have a column a signal, the weightiest first."""

    segment: str
    """As it starts a title: "ULP heats"."""
    shap: pd.DataFrame
    values: pd.DataFrame
    signals: dict[str, Signal]
    predictand: Predictand

    @property
    def varying(self) -> list[str]:
        """The signals whose values can span an axis."""
        spread = self.values.quantile(0.75) > self.values.quantile(0.25)
        return self.values.columns[spread & (self.values.count() >= FEWEST_VALUES)].tolist()

    def label(self, name: str) -> str:
        return clipped(in_sentence(self.signals[name].label), 34)

    def amount(self, value: float) -> str:
        return self.predictand.amount(figure(value, 2))


def beeswarm(explained: Explained, *, wide: bool = False) -> Chart:
    names = explained.shap.columns[:10]
    margins = Margins(left=48, right=20, top=1) if wide else Margins(left=37, right=11, top=1)
    canvas = Canvas(FULL_MM if wide else HALF_MM, 12 + 4.2 * max(len(names), 6), margins)
    axes, shap = canvas.axes, explained.shap[names]
    # A few extreme contributions would press all others into the zero line.
    reach = 1.25 * shap.abs().quantile(0.99).max() or shap.abs().max().max()
    across = shap.clip(-reach, reach).to_numpy(float).T
    heights = [row + _swarm(values / reach) for row, values in enumerate(across)]
    ranks = explained.values[names].rank(pct=True).to_numpy(float).T
    points = axes.scatter(
        across,
        heights,
        2.5,
        ranks,
        cmap=LIGHT_TO_DARK,
        vmin=0,
        vmax=1,
        linewidths=0,
        plotnonfinite=True,
        rasterized=True,
    )
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.set_yticks(range(len(names)), [clipped(explained.signals[name].label, 32 if wide else 26) for name in names])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"SHAP value, {explained.predictand.unit}")
    axes.tick_params("y", length=0)
    canvas.colour_scale(points, "Signal's value", {0: "low", 1: "high"})
    return canvas.chart(
        f"{explained.segment}: of the inputs, {explained.label(names[0])} moves the prediction most",
        f"A point for each of {len(shap):,} sampled predictions. "
        f"Right of zero, the input raised {explained.predictand.prediction}.",
    )


def dependence(explained: Explained, name: str) -> Chart:
    values, shap = explained.values[name], explained.shap[name]
    canvas = Canvas(THIRD_MM, 36, SMALL)
    axes = canvas.axes
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.plot(values, shap, "o", color=BLUE, ms=1.5, mew=0, rasterized=True)
    axes.set(
        xlabel=with_unit(explained.signals[name], 28), ylabel=f"SHAP, {explained.predictand.unit}", xlim=_usual(values)
    )
    low, high = values.quantile([0.25, 0.75])
    change = shap[values >= high].mean() - shap[values <= low].mean()
    amount = f"{explained.amount(abs(change))} {'higher' if change > 0 else 'lower'}"
    return canvas.chart(
        f"{explained.segment}: {explained.predictand.prediction} is {amount} at high {explained.label(name)}"
    )


def coupling(explained: Explained, first: str, second: str) -> Chart:
    """The phosphorus paper's section 3.3.2: the sum of two signals' SHAP values, over both signals' values."""
    across, up = explained.values[first], explained.values[second]
    total = explained.shap[first] + explained.shap[second]
    area = 1.5 + 14 * (total.abs() / (total.abs().quantile(0.98) or 1)).clip(upper=1)
    canvas = Canvas(THIRD_MM, 44, SMALL)
    axes, lowers = canvas.axes, total < 0
    axes.scatter(
        across[~lowers],
        up[~lowers],
        area[~lowers],
        "none",
        marker="o",
        edgecolors=RED,
        linewidths=0.35,
        rasterized=True,
    )
    axes.scatter(across[lowers], up[lowers], area[lowers], BLUE, marker="v", linewidths=0, rasterized=True)
    axes.set(xlabel=with_unit(explained.signals[first], 24), ylabel=with_unit(explained.signals[second], 17))
    axes.set(xlim=_usual(across), ylim=_usual(up))
    lowest = total.where(across.notna() & up.notna()) <= total.quantile(0.1)
    settings = [setting(explained.signals[name], explained.values[name][lowest].median()) for name in (first, second)]
    title = f"{explained.segment}: {explained.predictand.prediction} is lowest near {settings[0]} with {settings[1]}"
    # These narrow titles would otherwise break inside "kg/t".
    return canvas.chart(title.replace("/", "/\N{WORD JOINER}"))


def _usual(values: pd.Series[float]) -> tuple[float, float]:
    """An axis that one stray reading does not stretch."""
    low, high = values.quantile([0.01, 0.99])
    margin = 0.08 * (high - low)
    return low - margin, high + margin


def _swarm(values: Floats) -> Floats:
    """Offsets within ±0.4 that stack points of like value on either side of their row."""
    columns = pd.Series(np.round(40 * values))
    place = columns.groupby(columns).cumcount().to_numpy()
    offsets = np.ceil(place / 2) * np.where(place % 2, 1, -1)
    return np.asarray(0.4 * offsets / max(np.abs(offsets).max(), 4))
