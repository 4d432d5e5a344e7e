"""SHAP values by signal, against a signal's value and summed over two signals; and correlations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from plant.catalogue import Signal
from reports.accuracy import Predictand
from reports.charts.canvas import chart
from reports.charts.marks import BLUE, GREY, INK, RED, SILVER, Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.document import Chart
from reports.widths import FULL_MM, HALF_MM, THIRD_MM
from templates.wording import clipped, figure, fixed, in_sentence, setting, with_unit

LIGHT_TO_DARK = ["#f2c45a", "#e3a04f", "#d37b45", "#c4573a", "#8c4641", "#533549", "#1b2450"]
BLUE_TO_RED = ["#1c5a9c", "#4393c3", "#92c5de", "#d1e5f0", "#f4f4f4", "#fddbc7", "#f4a582", "#d6604d", "#a5162a"]
FEWEST_VALUES = 20
PRINTED_FROM = 0.5
ROW_MM = 4.2


@dataclass(frozen=True)
class Explained:
    """A sample of predictions. Both frames have a column a signal, the weightiest first."""

    segment: str
    """As it starts a title: "ULP heats"."""
    shap: pd.DataFrame
    values: pd.DataFrame
    signals: dict[str, Signal]
    predictand: Predictand

    @cached_property
    def varying(self) -> list[str]:
        """The signals whose values can span an axis."""
        spread = self.values.quantile(0.75) > self.values.quantile(0.25)
        return self.values.columns[spread & (self.values.count() >= FEWEST_VALUES)].tolist()

    def label(self, name: str) -> str:
        """Returns a signal's name for the middle of a title."""
        return clipped(in_sentence(self.signals[name].label), 34)

    def usual(self, name: str) -> tuple[float, float]:
        """Returns the ends of an axis for a signal, which one stray reading does not stretch."""
        low, high = np.nanquantile(self.values[name], [0.01, 0.99])
        return low - 0.08 * (high - low), high + 0.08 * (high - low)


def beeswarm(explained: Explained, *, wide: bool = False) -> Chart:
    """Returns a row of SHAP values for each leading signal, shaded by the signal's own value."""
    names, predictand = explained.shap.columns[:10], explained.predictand
    shap, shades = explained.shap[names], [Dot(colour, 1.6) for colour in (*LIGHT_TO_DARK, SILVER)]
    # A few extreme contributions would press all others into the zero line.
    reach = 1.25 * shap.abs().quantile(0.99).max() or shap.abs().max().max()
    ranks = (explained.values[names].rank(pct=True) * (len(LIGHT_TO_DARK) - 1)).round().fillna(-1).astype(int)
    labels = {-float(row): clipped(explained.signals[name].label, 32 if wide else 26) for row, name in enumerate(names)}
    panel = Panel("", 0.4 - len(names), 0.6, labels)
    for row, name in enumerate(names):
        across = shap[name].to_numpy(float).clip(-reach, reach)
        panel.cloud(across, _swarm(across / reach) - row, [shades[rank] for rank in ranks[name].tolist()])
    panel.uprights(0, Line(GREY, 0.5))
    keys = zip(("Signal's value low", "middle", "high"), LIGHT_TO_DARK[::3], strict=True)
    panel.legend = {label: [Dot(colour, 4)] for label, colour in keys}
    return chart(
        f"{explained.segment}: of the inputs, {explained.label(names[0])} moves the prediction most",
        Axis(f"SHAP value, {predictand.unit}"),
        panel,
        height_mm=13 + ROW_MM * max(len(names), 6),
        width_mm=FULL_MM if wide else HALF_MM,
        note=f"A point for each of {len(shap):,} sampled predictions. "
        f"Right of zero, the input raised {predictand.prediction}.",
    )


def _swarm(values: Floats) -> Floats:
    """Offsets within ±0.4 that stack points of like value on either side of their row."""
    columns = pd.Series(np.round(40 * values))
    place = columns.groupby(columns).cumcount().fillna(0).to_numpy()
    offsets = np.ceil(place / 2) * np.where(place % 2, 1, -1)
    return np.asarray(0.4 * offsets / max(np.abs(offsets).max(), 4))


def dependence(explained: Explained, name: str) -> Chart:
    """Returns a signal's SHAP values against its own."""
    values, shap, predictand = explained.values[name], explained.shap[name], explained.predictand
    panel = Panel(f"SHAP, {predictand.unit}")
    panel.level(0, Line(GREY, 0.5))
    panel.cloud(values, shap, Dot(BLUE, 1.6))
    low, high = values.quantile([0.25, 0.75])
    change = shap[values >= high].mean() - shap[values <= low].mean()
    amount = f"{predictand.amount(figure(abs(change), 2))} {'higher' if change > 0 else 'lower'}"
    title = f"{explained.segment}: {predictand.prediction} is {amount} at high {explained.label(name)}"
    x = Axis(with_unit(explained.signals[name], 28), *explained.usual(name))
    return chart(title, x, panel, height_mm=36, width_mm=THIRD_MM)


def coupling(explained: Explained, first: str, second: str) -> Chart:
    """Returns the sum of two signals' SHAP values, over both signals' values (the phosphorus paper's 3.3.2)."""
    across, up = explained.values[first], explained.values[second]
    total = explained.shap[first] + explained.shap[second]
    sizes = np.sqrt(1.5 + 14 * (total.abs() / (total.abs().quantile(0.98) or 1)).clip(upper=1).fillna(0))
    dots = [
        Dot(BLUE, size, "down") if each < 0 else Dot(RED, size, hollow=True)
        for each, size in zip(total, sizes, strict=True)
    ]
    panel = Panel(with_unit(explained.signals[second], 17), *explained.usual(second))
    panel.cloud(across, up, dots)
    lowest = total.where(across.notna() & up.notna()) <= total.quantile(0.1)
    settings = [setting(explained.signals[name], explained.values[name][lowest].median()) for name in (first, second)]
    title = f"{explained.segment}: {explained.predictand.prediction} is lowest near {settings[0]} with {settings[1]}"
    x = Axis(with_unit(explained.signals[first], 24), *explained.usual(first))
    # These narrow titles would otherwise break inside "kg/t".
    return chart(title.replace("/", "/\N{WORD JOINER}"), x, panel, height_mm=44, width_mm=THIRD_MM)


def heat_map(matrix: pd.DataFrame, labels: list[str], title: str, note: str) -> Chart:
    """Returns the lower triangle. The first column and strong correlations are printed, since grey shows no sign."""
    count = len(matrix)
    rows, columns = np.tril_indices(count, -1)
    values, x, y = matrix.to_numpy(float)[rows, columns], columns + 1.0, -1.0 - rows
    ticks = {-float(number): f"{clipped(label, 32)} · {number}" for number, label in enumerate(labels, 1)}
    panel = Panel("", -count - 0.5, -0.5, ticks)
    for level, colour in zip(np.linspace(-1, 1, len(BLUE_TO_RED)), BLUE_TO_RED, strict=True):
        own = np.round(4 * values) == 4 * level
        panel.boxes(x[own] - 0.5, x[own] + 0.5, y[own] - 0.5, y[own] + 0.5, Area(colour))
    keys = zip(("Correlation −1", "−0.5", "0", "+0.5", "+1"), BLUE_TO_RED[::2], strict=True)
    panel.legend = {label: [Area(colour)] for label, colour in keys}
    for at in np.flatnonzero((np.abs(values) >= PRINTED_FROM) | (np.isfinite(values) & (columns == 0))):
        panel.notes.append((x[at], y[at], fixed(values[at], 1), "white" if abs(values[at]) > 0.625 else INK))
    axis = Axis("Signal, by its number", 0.5, count - 0.5, {number: str(number) for number in range(1, count)})
    return chart(title, axis, panel, height_mm=13 + ROW_MM * count, note=note)
