"""The table for the pulpit: the advised charge by grade and by hot-metal Si and P."""

from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from models.advice.charges.adviser import Adviser, Status
from models.advice.metallurgy import HOT_METAL_P, SILICON
from models.common.stored import Stored

ASSUMED = ("hot_metal_t", "scrap_t", "lime_kg", "limestone_kg", "dolomite_kg")
MOST_GRADES = 8
"""So many fit a page. They are those made most often."""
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
        silicon = _round_values(heats, SILICON, 7 if len(model.moved) < 3 else 4)
        grades = []
        for name in sorted(list(limited)[:MOST_GRADES], key=lambda name: (-limited[name], name)):
            own = heats[heats["grade"] == name]
            medians = own.filter([signal for signal in ASSUMED if signal not in model.moved]).median().dropna()
            assumed = {str(signal): float(f"{median:.3g}") for signal, median in medians.items()}
            phosphorus = _round_values(own, HOT_METAL_P, 4)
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
            grades_left_out=list(limited)[MOST_GRADES:],
        )


def _round_values(heats: pd.DataFrame, signal: str, most: int) -> list[float | None]:
    """Evenly spaced round values that span the usual range of a signal."""
    if signal not in heats or heats[signal].isna().all():
        return [None]
    low, high = heats[signal].quantile([0.03, 0.97])
    for step in np.outer(10.0 ** np.arange(-3, 1), [1, 1.5, 2, 2.5, 5]).ravel():
        values = step * np.arange(max(round(low / step), 1), max(round(high / step), 1) + 1)
        if len(values) <= most:
            break
    return list(values.round(4).tolist())
