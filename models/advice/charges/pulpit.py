"""The table for the pulpit: the advised charge by grade and by hot-metal Si and P."""

from itertools import product
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from models.advice.charges.adviser import Adviser, Status
from models.advice.metallurgy import HOT_METAL_P, SILICON
from models.common.stored import Stored

ASSUMED = ("hot_metal_t", "scrap_t", "lime_kg", "limestone_kg", "dolomite_kg")
MOST_GRADES = 8
"""They are those made most often."""
LINES_A_PAGE = 36
LATEST_HEATS = 1500
LEAD_HEATS = 150
"""The table hangs for a month, so drift that fades sooner is left out of it."""


class Cell(Stored):
    status: Status
    amounts: list[float]
    """For each of the table's controls. A cell without advice has none."""


class GradeTable(Stored):
    grade: str
    limit_ppm: float
    assumed: dict[str, float]
    """The usual weights and other fluxes, for which the cells hold."""
    phosphorus_pct: list[float | None]
    cells: list[list[Cell]]
    """A row for each hot-metal P, and in it a cell for each Si."""


class ChargeTable(Stored):
    controls: list[str]
    needs_trial: list[str]
    silicon_pct: list[float | None]
    """A shop that does not record Si, or P, has a single None."""
    grades: list[GradeTable]
    grades_left_out: list[str]

    @classmethod
    def of(cls, adviser: Adviser) -> Self:
        """Returns the table for the grades and the hot metal of the latest heats."""
        model, unit, heats = adviser.model, adviser.unit, adviser.planner.history.inputs.tail(LATEST_HEATS)
        limits = {name: unit.turndown_limit_ppm(name) for name in heats["grade"].value_counts().index}
        limited = {name: limit for name, limit in limits.items() if limit and name in model.like_grade and model.moved}
        # A line of a cell holds two amounts, and a grade has at least two rows and a line under them.
        lines_a_row = ceil(len(model.moved) / 2)
        shown = list(limited)[: min(MOST_GRADES, LINES_A_PAGE // (2 * lines_a_row + 1))]
        silicon = _round_values(heats, SILICON, {1: 8, 2: 5}.get(len(model.moved), 4))
        grades = []
        for name in sorted(shown, key=lambda name: (-limited[name], name)):
            own = heats[heats["grade"] == name]
            medians = own.filter([signal for signal in ASSUMED if signal not in model.moved]).median().dropna()
            assumed = {str(signal): float(f"{median:.3g}") for signal, median in medians.items()}
            phosphorus = _round_values(own, HOT_METAL_P, min((LINES_A_PAGE // len(shown) - 1) // lines_a_row, 4))
            plans = pd.DataFrame(product(phosphorus, silicon), columns=[HOT_METAL_P, SILICON], dtype=float)
            advice = adviser.advise(plans.dropna(axis=1).assign(grade=name, **assumed), lead_heats=LEAD_HEATS)
            cells = [
                Cell(status=status, amounts=amounts.tolist() if np.isfinite(amounts).all() else [])
                for status, amounts in zip(advice.rows["status"], advice.advised[model.moved].to_numpy(), strict=True)
            ]
            rows = [cells[start : start + len(silicon)] for start in range(0, len(cells), len(silicon))]
            grades.append(
                GradeTable(grade=name, limit_ppm=limited[name], assumed=assumed, phosphorus_pct=phosphorus, cells=rows)
            )
        return cls(
            controls=model.moved,
            needs_trial=model.needs_trial,
            silicon_pct=silicon,
            grades=grades,
            grades_left_out=list(limited)[len(shown) :],
        )


def _round_values(heats: pd.DataFrame, signal: str, most: int) -> list[float | None]:
    """Evenly spaced round values that span the usual range of a signal."""
    if signal not in heats or heats[signal].isna().all():
        return [None]
    low, high = heats[signal].quantile([0.03, 0.97])
    grain = 10.0 ** np.floor(np.log10(max(high - low, 0.01) / 2)) / 2
    first, last = max(round(low / grain), 1), max(round(high / grain), 1)
    step = max(ceil((last - first) / (most - 1)), 1)
    # Counted down from the top, so that the hardest hot metal has its row.
    return [round(float(grain * max(count, first)), 4) for count in reversed(range(last, max(first - step, 0), -step))]
