"""How log P responds to the charge: a curve in each control and one in basicity, with their uncertainty."""

import numpy as np

from models.common.contracts import Floats
from models.common.stored import Array, Stored

LOG_OFFSET = 0.3
"""Of a control's mean. It keeps the logarithm finite for a heat that had none."""
SHAPES_A_CONTROL = 4
BASICITY_SHAPES = 4


class Shapes(Stored):
    """The functions of which the curves are sums."""

    mean: Array
    knots: Array
    """Two rows with a column a control: where its curve may bend, as multiples of its mean."""
    basicity_knots: Array
    """Three values of log basicity."""

    def __call__(self, amounts: Floats, basicity: Floats) -> Floats:
        """Returns the shapes along the last axis: each kind for all controls in turn, and then those of basicity.

        The logarithm comes first, as returns diminish. Where basicity is unknown, its shapes are constant.
        """
        relative = amounts / self.mean
        log_basicity = np.log(np.fmax(basicity, 0.1))[..., None]
        bends = [np.maximum(relative - knot, 0) for knot in self.knots]
        basicity_bends = np.maximum(log_basicity - self.basicity_knots, 0)
        logs = np.log(np.maximum(relative, 0) + LOG_OFFSET)
        return np.concatenate([logs, relative, *bends, log_basicity, basicity_bends], axis=-1)


class Curves(Stored):
    """One grade's weights of the shapes."""

    weights: Array
    """A row for each column of `GradePractice.hot_metal`."""
    covariance: Array
    """Of the first row."""
