"""The candidates, and the recipe that blends them. Every name here is stored, so none may be reworded."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator

from models.common.stored import Stored

HORIZONS_H = (0, 1, 2, 4, 8)
SERVED = "tuyere"
"""The name of the served blend in metrics tables."""


class Candidate(StrEnum):
    PERSISTENCE = "persistence"
    RATIO = "flow over pressure drop"
    DAY_MEAN = "mean of 24 h"
    INDEX_RIDGE = "ridge on the index alone"
    FIRM_RIDGE = "firm ridge"
    SPARSE_RIDGE = "sparse ridge"
    LIGHT_RIDGE = "light ridge"
    BOOSTED_RIDGE = "ridge with boosters"
    PAPER = "paper's ensemble"


RIDGES_ON_ALL_SIGNALS = (Candidate.FIRM_RIDGE, Candidate.SPARSE_RIDGE, Candidate.LIGHT_RIDGE, Candidate.BOOSTED_RIDGE)

type Blend = dict[Candidate, float]
"""Weights that sum to one."""


def _every_horizon(parts: dict[int, Any]) -> dict[int, Any]:
    if set(parts) != set(HORIZONS_H):
        raise ValueError(f"the horizons must be {HORIZONS_H}")
    return parts


EVERY_HORIZON = AfterValidator(_every_horizon)


class Recipe(Stored):
    summary: str = ""
    blends: Annotated[dict[int, Blend], EVERY_HORIZON]
    """By horizon."""

    def leading(self) -> list[Candidate]:
        """Returns the members that forecast the hours ahead, by falling weight."""
        ahead = [self.blends[horizon_h] for horizon_h in HORIZONS_H[1:]]
        return sorted(set().union(*ahead), key=lambda name: (-sum(blend.get(name, 0) for blend in ahead), name))


def baselines(horizon_h: int) -> list[Candidate]:
    """Returns the candidates that need no fit. The first serves the anchor as it is."""
    return [Candidate.PERSISTENCE, Candidate.DAY_MEAN] if horizon_h else [Candidate.RATIO]


def candidates(horizon_h: int) -> list[Candidate]:
    """Returns all that compete at a horizon."""
    return [*baselines(horizon_h), Candidate.INDEX_RIDGE, *RIDGES_ON_ALL_SIGNALS, Candidate.PAPER]


def segment(horizon_h: int) -> str:
    """Returns a horizon's name in metrics tables, such as "4 h"."""
    return f"{horizon_h} h"
