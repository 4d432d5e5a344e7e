"""Forward folds: which rows a fit may learn from, and the later blocks of rows on which it is tested."""

import numpy as np
import pandas as pd

from models.common.contracts import Mask, Positions
from plant.config import Unit


def forward_blocks(rows: Positions, count: int, test_rows: int, warm_up_rows: int = 0) -> list[Positions]:
    """Returns the last `test_rows` of the ascending `rows` in up to `count` consecutive blocks, none of them empty.

    A warm-up block of the rows just before them comes first, if asked for. The first intervals need its residuals.
    """
    first = max(len(rows) - test_rows, 0)
    blocks = [rows[max(first - warm_up_rows, 0) : first], *np.array_split(rows[first:], count)]
    return [block for block in blocks if len(block)]


def learnable(known_at: pd.DatetimeIndex, first_issued_at: pd.Timestamp | None) -> Mask:
    """Returns which targets a fit may learn from: those known before its first prediction is issued.

    `known_at` is NaT for a target that never became known. A fit that will serve from now on has no first time.
    """
    return np.asarray(known_at.notna() if first_issued_at is None else known_at < first_issued_at)


def excluded(times: pd.DatetimeIndex, unit: Unit) -> Mask:
    """Returns which of the times the plant file keeps out of training."""
    mask = np.zeros(len(times), bool)
    for period in unit.exclusions:
        mask |= (times >= pd.Timestamp(period.start)) & (times <= pd.Timestamp(period.end))
    return mask
