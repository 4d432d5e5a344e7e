"""Every limit and the edge of practice, as linear bounds on a heat's move away from its usual charge.

Basicity, a share of the slag and an amount per tonne are each a ratio of two sums of amounts. A limit on such a ratio
is exactly linear in the amounts, so all limits together leave a convex region.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.advice.charges.controls import GAS_PARTNER
from models.advice.charges.model import ChargeModel
from models.common.contracts import Floats
from models.phosphorus.features import Columns, feature_columns
from plant.config import Converter
from plant.entries import Range

UNBOUNDED = 1e9


@dataclass(frozen=True)
class Ratio:
    """A quantity of each heat that is `value + gain @ move / (1 + dilution @ move)` after a move."""

    value: Floats
    gain: Floats
    dilution: Floats

    @classmethod
    def through(cls, values: Floats, steps: Floats) -> Self:
        """Returns the ratio that has these values, in the order of `Quantities`' probes."""
        values = values.reshape(-1, len(steps)).T
        one, two = np.split(values[:, 1:] - values[:, :1], 2, axis=1)
        moves = np.abs(two - one) > 1e-10 * np.abs(values[:, :1])
        dilution = np.divide(2 * one - two, 2 * (two - one), out=np.zeros(one.shape), where=moves)
        return cls(values[:, 0], np.where(moves, one * (1 + dilution), 0) / steps, dilution / steps)

    def at(self, move: Floats) -> Floats:
        """Returns the quantity after one move a heat."""
        return np.asarray(self.value + (self.gain * move).sum(axis=1) / (1 + (self.dilution * move).sum(axis=1)))


class Quantities:
    """How each signal and derived quantity of some heats changes with the moved controls.

    They are found by working the slag balance at the usual charge, and at one and two steps up in each control.
    """

    def __init__(self, signals: Columns, steps: Floats, model: ChargeModel, unit: Converter) -> None:
        width = len(model.moved)
        moves = np.vstack([np.zeros(width), np.eye(width), 2 * np.eye(width)])[:, None] * steps
        probes = {name: np.tile(values, (len(moves), 1)).astype(float) for name, values in signals.items()}
        for name in model.following.keys() & probes.keys():
            probes[name] += moves @ model.following[name]
        for at, name in enumerate(model.moved):
            probes[name] += moves[:, :, at]
            if (partner := GAS_PARTNER.get(name, name)) in probes and partner not in model.moved:
                probes[partner] *= probes[name] / np.maximum(probes[name][0], 1e-9)
        raw = {name: values.ravel() for name, values in probes.items()}
        self._values, self._steps, self._unknown = feature_columns(raw, unit) | raw, steps, np.nan * moves.sum(axis=2)

    def __getitem__(self, name: str) -> Ratio:
        """A quantity that the shop's records do not give has the value NaN."""
        return Ratio.through(self._values.get(name, self._unknown), self._steps)


@dataclass(frozen=True)
class Bounds:
    """`normals @ move <= slack`, by heat, bound and control."""

    normals: Floats
    slack: Floats

    @classmethod
    def between(cls, quantity: Ratio, low: Floats, high: Floats) -> Self:
        """Returns the two bounds that keep a quantity in a range. An end that is NaN is open."""
        room = np.column_stack([low, high]) - quantity.value[:, None]
        normals = quantity.gain[:, None] - room[:, :, None] * quantity.dilution[:, None]
        sign = np.array([-1.0, 1.0])
        return cls(np.nan_to_num(sign[:, None] * normals), np.nan_to_num(sign * room, nan=UNBOUNDED))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Returns all of these bounds at once."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts], axis=1) for name in ("normals", "slack")))

    def in_deviations(self, root: Floats) -> Self:
        """Returns the bounds in standard deviations of past moves, opening those that no such move can affect."""
        spread = np.linalg.norm(self.normals @ root.swapaxes(1, 2), axis=2)
        fixed = spread <= 1e-7 * (np.abs(self.slack) + 0.01)
        spread = np.where(fixed, np.inf, spread)
        return type(self)(self.normals / spread[:, :, None], np.where(fixed, UNBOUNDED, self.slack / spread))

    def box(self) -> tuple[Floats, Floats]:
        """Returns the smallest and the largest move of each control, from the bounds on that control alone."""
        alone = (self.normals != 0) & ((self.normals != 0).sum(axis=2, keepdims=True) == 1)
        ends = self.slack[:, :, None] / np.where(alone, self.normals, 1)
        return (
            np.where(alone & (self.normals < 0), ends, -np.inf).max(axis=1),
            np.where(alone & (self.normals > 0), ends, np.inf).min(axis=1),
        )


def limit_ends(grades: Sequence[str] | pd.Series[str], unit: Converter) -> dict[str, Floats]:
    """Returns for each limited quantity, two rows: every heat's low end and its high end, NaN where there is none."""
    which, names = pd.factorize(np.asarray(grades, object))
    by_grade = [unit.limits_for(name) for name in names]
    limits = {}
    for quantity in dict.fromkeys(name for own in by_grade for name in own):
        ranges = [own.get(quantity, Range()) for own in by_grade]
        limits[quantity] = np.array([(each.low, each.high) for each in ranges], float)[which].T
    return limits
