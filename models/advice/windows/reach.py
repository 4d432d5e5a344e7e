"""At which lining age and hot-metal P the tightest grades can be made at all: the phosphorus paper's Table 4.

The effects of age and hot-metal P are taken out of every heat's log P. The heats whose controls were set best, within
the limits, then stand for good practice, and are moved into each class in turn.
"""

from itertools import pairwise, product
from math import isnan, nan

import numpy as np
import pandas as pd

from models.advice.effects import cleaned, epoch_hours, estimate
from models.advice.metallurgy import AGE, HOT_METAL_P
from models.advice.windows.engine import FEWEST_ROWS
from models.advice.windows.facts import GradeReach
from models.advice.windows.ranges import FEWEST_OF_A_GRADE, class_edges
from models.advice.windows.study import Study
from models.common.contracts import Floats, Mask

GOOD_PRACTICE = 1 / 3
"""The share of heats with the best settings."""
RELIABLE = 0.9
FEWEST_IN_A_CLASS = 8
"""With fewer heats the plant has not been there, and a class gets no number."""
QUANTILES = np.linspace(0.005, 0.995, 100)


def grade_reach(study: Study, heats: pd.DataFrame) -> list[GradeReach]:
    """Returns a row for each class. `heats` has the `grade`, `p_ppm` and `limit_ppm` of the study's rows."""
    hot_metal_p, age = study.signals.reindex(columns=[HOT_METAL_P, AGE]).to_numpy(float).T
    by_p, by_age = _classes(hot_metal_p, 3), _classes(age, 3)
    if len(heats) < FEWEST_ROWS or len(by_p) * len(by_age) == 1:
        return []
    given, good = _given_and_good(study)
    rest = np.quantile((np.log(heats["p_ppm"].to_numpy(float)) - given)[good], QUANTILES)
    limits = heats.groupby("grade")["limit_ppm"].min()[heats["grade"].value_counts().sort_index() >= FEWEST_OF_A_GRADE]
    limit_ppm, cells = float(limits.min()), {}
    for (p_class, of_p), (age_class, of_age) in product(by_p.items(), by_age.items()):
        rows, figures = of_p & of_age, [nan] * 3
        if rows.sum() >= FEWEST_IN_A_CLASS:
            reached_ppm = np.exp(np.add.outer(np.quantile(given[rows], QUANTILES), rest))
            shares = [np.mean(each <= limit_ppm) for each in (heats["p_ppm"][rows].round(6), reached_ppm)]
            figures = [
                *([nan, nan] if isnan(limit_ppm) else map(float, shares)),
                float(np.quantile(reached_ppm, RELIABLE)),
            ]
        cells[(*p_class, *age_class)] = int(rows.sum()), *figures

    chances = np.reshape([cell[2] for cell in cells.values()], (len(by_p), len(by_age)))
    # A corner ends in a class that the plant has run, and holds no class that falls short.
    corners = [
        (p + 1, a + 1) for p, a in np.argwhere(chances >= RELIABLE) if not (chances[: p + 1, : a + 1] < RELIABLE).any()
    ]
    within = np.zeros(chances.shape, bool)
    within[tuple(map(slice, max(corners, key=np.prod, default=(0, 0))))] = True
    grades = ", ".join(filter(None, limits.index[limits == limit_ppm]))
    return [
        GradeReach(study.regime, grades, limit_ppm, *edges, *cell, bool(inside))  # type: ignore[call-arg, arg-type]
        for (edges, cell), inside in zip(cells.items(), within.flat, strict=True)
    ]


def _classes(values: Floats, count: int) -> dict[tuple[float, float], Mask]:
    """A signal that is not recorded has one class, of all rows."""
    classes = {(low, high): (values >= low) & (values < high) for low, high in pairwise(class_edges(values, count))}
    return classes or {(nan, nan): np.ones(len(values), bool)}


def _given_and_good(study: Study) -> tuple[Floats, Mask]:
    """What age and hot-metal P add to each heat's log P, and which heats were run well."""
    signals = study.signals.loc[:, study.signals.min() < study.signals.max()].astype(float)
    # Wear grows evenly with age, while amounts act by their proportions.
    terms = signals.apply(
        lambda column: column.fillna(column.median()) if column.name == AGE else cleaned(column.to_numpy())
    )
    fit = estimate(study.outcome, terms.to_numpy(float), np.empty((len(terms), 0)), epoch_hours(study.times))
    parts = terms * fit.sizes
    set_by_crew = {name for control in study.controls for name in (control.name, *control.followers)}
    settings = parts.filter(list(set_by_crew)).sum(axis=1).to_numpy()
    allowed = np.all([np.ones(len(terms)), *(each.obeys(study.values(each)) for each in study.controls)], axis=0)
    allowed |= allowed.sum() < FEWEST_IN_A_CLASS / GOOD_PRACTICE
    good = allowed & (settings <= np.quantile(settings[allowed], GOOD_PRACTICE))
    return parts.filter([HOT_METAL_P, AGE]).sum(axis=1).to_numpy(), good
