"""Correlation pruning, which both papers use to drop features that repeat another."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import pandas as pd


class Twin(NamedTuple):
    """The kept feature that a dropped one follows most closely."""

    name: str
    correlation: float


def prune(
    correlation: pd.DataFrame, ranked: Iterable[str], limit: float, forced_in: Collection[str] = ()
) -> dict[str, Twin]:
    """Returns each feature whose absolute correlation with a forced or better-ranked kept one is above `limit`."""
    kept: list[str] = []
    dropped = {}
    for name in sorted(ranked, key=lambda name: name not in forced_in):
        with_kept = correlation[name][kept].abs()
        if name not in forced_in and with_kept.max() > limit:
            dropped[name] = Twin(str(with_kept.idxmax()), float(with_kept.max()))
        else:
            kept.append(name)
    return dropped
