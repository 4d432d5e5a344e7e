"""Which rows a model may train on, and forward folds in time order."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from models.common.contracts import Positions
from models.common.folds import excluded as excluded


@dataclass(frozen=True)
class Fold:
    """Row positions. Every training target was known before the first test row was issued."""

    train: Positions
    test: Positions


def forward_folds(issued_at: pd.DatetimeIndex, known_at: pd.DatetimeIndex, count: int, test_share: float) -> list[Fold]:
    """Cuts the last `test_share` of rows, sorted by `issued_at`, into consecutive test blocks.

    `known_at` is when each row's target became known, NaT if it never did.
    """
    edges = np.linspace(len(issued_at) * (1 - test_share), len(issued_at), count + 1).round().astype(int)
    folds = [
        Fold(np.flatnonzero(known_at[:start] < issued_at[start]), np.arange(start, stop))
        for start, stop in pairwise(edges)
        if start < stop
    ]
    return [fold for fold in folds if len(fold.train)]
