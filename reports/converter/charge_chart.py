"""The picture of one planned heat: its chance of a miss and its cost against one control."""

import pandas as pd

from plant.catalogue import Signal
from reports.charts.canvas import BLUE, GREY, INK, RED, Canvas, Margins
from reports.document import Chart
from templates.wording import with_unit


def chance_and_cost(
    curve: pd.DataFrame, signal: Signal, advised: float, usual: float, cost_unit: str, title: str
) -> Chart:
    """Returns the chart of `Adviser.curve`, with the advised and the usual amount marked."""
    canvas = Canvas(100, 70, Margins(left=17), panels=(1, 1))
    above, below = canvas.panels
    above.plot(curve["amount"], 100 * curve["chance_over_limit"], color=RED)
    above.set_ylabel("Chance over\nthe limit, %")
    above.tick_params(labelbottom=False)
    below.plot(curve["amount"], curve["cost"], color=BLUE)
    below.set_ylabel(f"Expected cost above\nthe least, {cost_unit}".rstrip(", "))
    below.set_xlabel(with_unit(signal))
    for axes in canvas.panels:
        axes.axvline(advised, color=INK, label="Advised")
        axes.axvline(usual, color=GREY, linestyle="--", label="Usual")
        axes.set_ylim(bottom=0)
    canvas.legend()
    return canvas.chart(
        title, "Over the range that the limits and past practice allow, with the other controls as advised."
    )
