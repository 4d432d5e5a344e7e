"""The picture of one planned heat: its chance of a miss and its cost against one control."""

import pandas as pd

from plant.catalogue import Signal
from reports.charts.canvas import chart
from reports.charts.marks import BLUE, DASHED, GREY, INK, RED, Line
from reports.charts.panel import Axis, Panel
from reports.document import Chart
from templates.wording import with_unit


def chance_and_cost(
    curve: pd.DataFrame, signal: Signal, advised: float, usual: float, cost_unit: str, title: str
) -> Chart:
    """Returns the chart of `Adviser.curve`, with the advised and the usual amount marked."""
    chance = Panel("Chance over\nthe limit, %", low=0)
    cost = Panel(f"Expected cost above\nthe least, {cost_unit}".rstrip(", "), low=0)
    chance.draw(curve["amount"], 100 * curve["chance_over_limit"], Line(RED, 1))
    cost.draw(curve["amount"], curve["cost"], Line(BLUE, 1))
    for panel in (chance, cost):
        panel.uprights(advised, Line(INK, 1), label="Advised")
        panel.uprights(usual, Line(GREY, 1, DASHED), label="Usual")
    note = "Over the range that the limits and past practice allow, with the other controls as advised."
    return chart(title, Axis(with_unit(signal)), chance, cost, height_mm=70, width_mm=100, note=note)
