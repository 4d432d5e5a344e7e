"""The rows of one regime, and what being inside a range of a control did for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from models.advice import effects
from models.advice.effects import DriftFilter, Effect
from models.advice.metallurgy import SILICON
from models.advice.windows.ranges import Control, Part
from models.common.contracts import Floats, Mask, Positions

FEWEST_ROWS_A_SIDE = 15
FEWEST_BLOCKS_A_SIDE = 8
"""A side seen in only a few blocks of time is a few anecdotes, however many rows it has."""
SMALLEST_FREE_SHARE = 0.1
"""With less, other signals dictate the control, and its own effect cannot be told."""
CHOOSING_SHARE = 0.6
PERIODS = 16
"""The history is cut into this many periods or up to twice as many, and the two unfinished ones are left out."""


def settled(times: pd.DatetimeIndex) -> Mask:
    """Returns the rows of whole periods of the calendar, so that a few more at either end change nothing."""
    hours = effects.epoch_hours(times)
    if not len(hours):
        return np.zeros(0, bool)
    periods = hours // 2 ** np.floor(np.log2(max(np.ptp(hours) / PERIODS, 1)))
    return np.asarray((periods > periods[0]) & (periods < periods[-1]))


@dataclass(frozen=True, eq=False)
class Study:
    """The rows of one regime in time order, each with an outcome that is better when lower."""

    regime: str
    times: pd.DatetimeIndex
    outcome_name: str
    outcome: Floats
    signals: pd.DataFrame
    """The controls, and all else that may explain the outcome."""
    controls: list[Control]
    smallest_effect: float
    shortest_block_h: float
    """Rows further apart than this share little but drift."""
    outcome_rows: int = 1
    """How many following rows an outcome covers."""
    trial_run: int = 1
    """How many rows in a row a trial would hold one setting."""

    @cached_property
    def later(self) -> Mask:
        """The rows that check a range, and had no part in choosing it."""
        return np.arange(len(self.times)) >= CHOOSING_SHARE * len(self.times)

    @cached_property
    def _terms(self) -> tuple[Floats, list[str]]:
        """The columns of all that can be held equal, and the signal of each."""
        terms = {"": np.ones((len(self.times), 1))} | effects.smooth_terms(self.signals)
        return np.hstack([*terms.values()]), [name for name, columns in terms.items() for _ in columns.T]

    @cached_property
    def _without_drift(self) -> DriftFilter:
        return DriftFilter.fit(self.outcome, self._terms[0], delay=self.outcome_rows)

    @cached_property
    def _terms_without_drift(self) -> Floats:
        return self._without_drift(self._terms[0])

    @cached_property
    def _blocks(self) -> Positions:
        return effects.time_blocks(effects.epoch_hours(self.times), self.shortest_block_h)

    @cached_property
    def _values(self) -> dict[str, Floats]:
        return {control.name: self.signals[control.name].to_numpy(float) for control in self.controls}

    @cached_property
    def silicon(self) -> Floats:
        """The hot metal's silicon, which is NaN where it is not recorded."""
        return self.signals.reindex(columns=[SILICON]).to_numpy(float)[:, 0]

    def inside(self, control: Control, parts: tuple[Part, ...]) -> Mask:
        """Returns which rows lie in the range of their class."""
        return np.any([part.covers(self.silicon) & part.span.holds(self.values(control)) for part in parts], axis=0)

    def values(self, control: Control) -> Floats:
        """Returns the control's value in each row."""
        return self._values[control.name]

    def contrasts(self, control: Control, inside: Mask, parts: list[Mask]) -> list[Contrasts]:
        """Returns the columns of `inside` set against the other rows, within each part of the rows."""
        terms, signals = self._terms
        is_held = ~np.isin(signals, [control.name, *control.followers])
        sides = self._without_drift(np.column_stack([self.outcome, inside]))
        held = self._terms_without_drift[:, is_held]
        if self.outcome_rows == 1:
            own = terms[:, np.isin(signals, control.name)].sum(axis=1)
            held = np.hstack([held, self._without_drift(effects.recent_history(self.outcome, own, terms[:, is_held]))])
        found = []
        for rows in parts:
            free = effects.remainders(sides[rows], held[rows])
            found.append(Contrasts(free, inside[rows], self._blocks[rows], held.shape[1] / len(free)))
        return found


@dataclass(frozen=True)
class Contrasts:
    """Several ranges of one control, each set against the rows outside it."""

    free: Floats
    """The remainders of the outcome, and then of each range's indicator."""
    inside: Mask
    blocks: Positions
    spent_share: float

    def each_against_mean(self) -> list[Effect]:
        """Returns the effect of each range against the mean of them all, for ranges that do not overlap."""
        fit = effects.regress(self.free[:, 0], self.free[:, 1:], self.blocks, self.spent_share, 1.0 * self.inside)
        return fit.against_mean(1.0 * self.inside.sum(axis=0))

    def noise(self, run: int) -> float:
        """Returns the outcome's unexplained scatter for one row, as it shows in the sums of `run` rows."""
        sums = np.add.reduceat(self.free[:, 0], np.arange(0, len(self.free), run))
        return float(np.sqrt(sums @ sums / len(self.free) / max(1 - self.spent_share, 0.1)))

    def effect(self, column: int, rows: Mask | slice = slice(None)) -> Effect:
        """Returns inside less outside for one range, or no effect where the rows cannot tell."""
        inside, blocks, free = self.inside[rows, column], self.blocks[rows], self.free[rows]
        sides = (blocks[inside], blocks[~inside])
        if any(len(side) < FEWEST_ROWS_A_SIDE or len(np.unique(side)) < FEWEST_BLOCKS_A_SIDE for side in sides):
            return Effect()
        fit = effects.regress(free[:, 0], free[:, [column + 1]], blocks, self.spent_share, 1.0 * inside[:, None])
        return fit.contrast(np.ones(1)) if fit.free_share[0] >= SMALLEST_FREE_SHARE else Effect()
