"""What the advice has learned from past heats. It depends on which controls have a price, but not on the prices."""

import numpy as np
from pydantic import Field

from models.advice.charges.level import LevelCorrection
from models.advice.charges.practice import GradePractice
from models.advice.charges.response import Curves, Shapes
from models.common.stored import Array, Stored


class GradeModel(Stored):
    practice: GradePractice
    curves: Curves
    basicity: tuple[float, float] | None
    """The range that the grade has run, where basicity is worked out from the charge."""


class ChargeModel(Stored):
    moved: list[str] = Field(default_factory=list)
    """The priced controls whose effect the data can tell. Without any, only the grades' names are known."""
    needs_trial: list[str]
    """The other priced controls. They stay as planned."""
    shapes: Shapes = Shapes(mean=np.empty(0), knots=np.empty(0), basicity_knots=np.empty(0))
    following: dict[str, Array] = Field(default_factory=dict)
    """For each outcome of the blow, such as the slag's weight, its slope in each moved control."""
    grades: dict[str, GradeModel] = Field(default_factory=dict)
    """Those with enough heats of their own."""
    like_grade: dict[str, str]
    """For every grade on record, the one in `grades` whose heats stand for it."""
    level: LevelCorrection | None = None
    miss_prices: dict[str, float] = Field(default_factory=dict)
    """By grade, where the plant file has no price for a miss."""
