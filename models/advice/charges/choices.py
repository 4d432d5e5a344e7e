"""The charges open to each heat, as arrays: what they cost, how likely they are to miss, and which are allowed."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from models.advice.charges.response import Shapes
from models.common.contracts import Floats, Mask, Positions

LOGISTIC_SCALE_A_DEVIATION = 3**0.5 / np.pi
CAUTION = 0.1
"""A rise in P is taken as this share larger than estimated. Errors of weighing, and crews who see poor lime before
the lab does, both hide a part of an effect, and nothing inflates one."""
UNSEEN_ERROR = 0.1
"""The share of an effect that may be in error for those reasons, beyond its statistical error."""


@dataclass(frozen=True)
class Choices:
    """Every array has a row a heat. A `move` is by heat, candidate and control: the amounts less the usual ones."""

    shapes: Shapes
    usual: Floats
    prices: Floats
    """What a unit more of each control costs, with whatever follows from it."""
    root: Floats
    """Turns standard normal numbers into moves like those of past heats."""
    lowest: Floats
    highest: Floats
    """The smallest and largest move of each control."""
    normals: Floats
    slack: Floats
    """A move is allowed where `normals @ move <= slack`. Both are in standard deviations of past moves."""
    basicity: Floats
    basicity_gain: Floats
    basicity_dilution: Floats
    """After a move, basicity is `basicity + gain @ move / (1 + dilution @ move)`."""
    weights: Floats
    covariance: Floats
    excess: Floats
    """Log P less the log of the limit, at the centre of P's distribution for the usual charge."""
    scale: Floats
    """Of the logistic distribution of log P."""

    def __getitem__(self, rows: Positions | Mask | slice) -> Self:
        return replace(self, **{part.name: getattr(self, part.name)[rows] for part in fields(self)[1:]})

    def cost(self, move: Floats) -> Floats:
        """Returns what the materials cost beyond those of the usual charge."""
        return _dot(move, self.prices)

    def effect(self, move: Floats) -> tuple[Floats, Floats]:
        """Returns the change in log P from the usual charge, and its variance."""
        effect, variance = self._weighed(self._change(move))
        return effect + CAUTION * np.maximum(effect, 0), variance

    def log_odds(self, move: Floats) -> Floats:
        """Returns the log odds of a miss. Doubt about the effect widens the distribution of P."""
        effect, variance = self.effect(move)
        scale = np.sqrt(self.scale[:, None] ** 2 + LOGISTIC_SCALE_A_DEVIATION**2 * variance)
        return np.asarray((self.excess[:, None] + effect) / scale)

    def chance(self, move: Floats) -> Floats:
        """Returns the chance of a miss."""
        return logistic(self.log_odds(move))

    def chance_gap_error(self, pair: Floats) -> Floats:
        """Returns the standard error of the first move's chance less the second's, by the delta method.

        It has the sign of the change that stronger effects would bring, so that it can be added up over heats.
        """
        chance = self.chance(pair)
        slopes = chance * (1 - chance) / self.scale[:, None] * np.array([1, -1])
        change, variance = self._weighed(slopes[:, None] @ self._change(pair))
        return np.asarray(np.sign(change) * np.sqrt(variance))[:, 0]

    def overshoot(self, move: Floats) -> Floats:
        """Returns how far each move lies beyond the bound that it breaks most. It is negative for one well inside."""
        return np.asarray((move @ self.normals.swapaxes(1, 2) - self.slack[:, None]).max(axis=2))

    def _change(self, move: Floats) -> Floats:
        """Of each shape, from the usual charge."""
        usual, basicity = self.usual[:, None], self.basicity[:, None]
        gain = _dot(move, self.basicity_gain) / (1 + _dot(move, self.basicity_dilution))
        return self.shapes(usual + move, basicity + gain) - self.shapes(usual, basicity)

    def _weighed(self, change: Floats) -> tuple[Floats, Floats]:
        effect, variance = _dot(change, self.weights), np.einsum("hcs,hcs->hc", change @ self.covariance, change)
        return effect, np.maximum(variance, 0) + (UNSEEN_ERROR * effect) ** 2


def logistic(log_odds: Floats) -> Floats:
    """Returns the chance that has these log odds."""
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _dot(by_candidate: Floats, by_heat: Floats) -> Floats:
    return np.asarray((by_candidate @ by_heat[:, :, None])[:, :, 0])
