"""Correlations as a heat map."""

import numpy as np
import pandas as pd

from reports.charts.canvas import FULL_MM, INK, Canvas, Margins
from reports.document import Chart
from templates.wording import clipped

PRINTED_FROM = 0.5


def heat_map(matrix: pd.DataFrame, labels: list[str], title: str, note: str) -> Chart:
    """The lower triangle. Strong correlations are printed, since grey shows no sign."""
    count = len(matrix)
    canvas = Canvas(FULL_MM, 12 + 4.2 * count, Margins(left=56, right=20, top=1, bottom=9))
    axes = canvas.axes
    values = np.where(np.tri(count, k=-1, dtype=bool), matrix.to_numpy(float), np.nan)
    mesh = axes.pcolormesh(
        np.arange(count) + 1, np.arange(count) + 1, values, cmap="RdBu_r", vmin=-1, vmax=1, rasterized=True
    )
    for row, column in np.argwhere(
        (np.abs(values) >= PRINTED_FROM) | (np.isfinite(values) & (np.arange(count) == 0))
    ).tolist():
        value = values[row, column]
        text = f"{value:z.1f}".replace("-", "−")
        axes.text(
            column + 1, row + 1, text, ha="center", va="center", size=5, color="white" if abs(value) > 0.6 else INK
        )
    axes.set_yticks(
        np.arange(count) + 1, [f"{clipped(label, 32)} · {number}" for number, label in enumerate(labels, 1)]
    )
    axes.set(
        xticks=np.arange(1, count), xlim=(0.5, count - 0.5), ylim=(count + 0.5, 0.5), xlabel="Signal, by its number"
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    canvas.colour_scale(mesh, "Correlation", {-1: "−1", 0: "0", 1: "+1"})
    return canvas.chart(title, note)
