"""Which rows took part in a trial, which it is compared with, and what moved in it."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd

from models.advice.effects import ROWS_A_TERM, cleaned, remainders, slopes, smooth_terms, without_wild
from models.advice.metallurgy import moving_with
from models.advice.observations import Observations
from models.advice.trials.verdicts import FEWEST_HEATS, FEWEST_HOURS
from models.common.contracts import Floats, Mask
from plant.catalogue import CONVERTER_SIGNALS
from plant.entries import Trial
from plant.identity import plain_number

EARLIER_ROWS = 5000
"""Or three times the trial's period, if that is more. Older rows add time and say little."""
CLEAR_SHIFT = 3
"""In standard errors."""
MOVED = 0.75
"""A control whose mean moved by this many of its standard deviations was probably changed on purpose."""


def trial_rows(keys: pd.DataFrame, trial: Trial) -> tuple[Mask, Mask, Mask]:
    """Returns which rows are of the trial's grades, which lie in its period, and which took part."""
    in_grades = keys["grade"].isin(trial.grades) | (not trial.grades)
    in_period = (keys["time"] >= trial.start) & (trial.end is None or keys["time"] < trial.end)
    took_part = in_grades & in_period
    if trial.heats:
        took_part &= keys["number"].map(plain_number).isin([plain_number(number) for number in trial.heats])
    if trial.alternate:
        took_part &= keys["number"].str.contains(f"[{'13579' if trial.alternate == 'odd' else '02468'}][^0-9]*$")
    return in_grades.to_numpy(), in_period.to_numpy(), took_part.to_numpy()


def compared_rows(observations: Observations, trial: Trial, others: list[Trial], changed: list[str]) -> Mask:
    """Returns the trial's rows and those that it is set against. The rows of the `others` are no comparison.

    A change that worked is often kept. So later rows count only if it was taken back, or for want of earlier ones.
    """
    keys = observations.keys
    in_grades, in_period, in_trial = trial_rows(keys, trial)
    spoilt, length = keys["excluded"].to_numpy(bool) & ~in_period, int(in_period.sum())
    for other in others:
        spoilt |= trial_rows(keys, other)[2]
    before = (keys["time"] < trial.start).to_numpy()
    place = np.arange(len(keys)) - before.sum()
    rows = in_trial | (~spoilt & (in_period | (before & (place >= -max(EARLIER_ROWS, 3 * length)))))
    later = ~spoilt & ~before & ~in_period & (place < max(3 * length, EARLIER_ROWS / 10))
    compared = rows & in_grades & ~in_trial
    if compared.sum() < max(in_trial.sum() / 4, FEWEST_HOURS):
        return np.asarray(rows | later)
    if changed and min((later & in_grades).sum(), in_trial.sum()) >= FEWEST_HEATS:
        own = (rows | later) & in_grades
        givens = [name for name in observations.givens if name.startswith("hot_metal") and name not in changed]
        amounts = observations.take(own).signals[changed].apply(lambda column: cleaned(column.fillna(0).to_numpy()))
        terms = np.column_stack([in_trial[own], later[own], observations.take(own).confounders(givens)])
        during, after = abs(slopes(amounts.to_numpy(), terms)[:2])
        if (during > MOVED * remainders(amounts.to_numpy(), terms).std(axis=0)).all() and (after < during / 3).all():
            return np.asarray(rows | later)
    return np.asarray(rows)


@dataclass(frozen=True)
class Design:
    """The compared rows, and which are of the trial's grades, lie in its period, and took part."""

    observations: Observations
    in_grades: Mask
    in_period: Mask
    in_trial: Mask

    @classmethod
    def of(cls, observations: Observations, trial: Trial) -> Design:
        """Returns the design of these rows."""
        in_grades, in_period, in_trial = trial_rows(observations.keys, trial)
        if not observations.hourly or not in_trial.any():
            return cls(observations, in_grades, in_period, in_trial)
        # A change takes hours to work through the stack, so hours are pooled, into days if the trial is long enough.
        step = pd.Timedelta(hours=int(np.clip(in_trial.sum() // 12, 4, 24)))
        steps = ((observations.keys["time"] - trial.start) // step).to_numpy(float)
        pooled, first = observations.pooled(steps + in_trial / 2)
        return cls(pooled, in_grades[first], in_period[first], in_trial[first])

    def take(self, rows: Mask) -> Design:
        """Returns the design of only these rows."""
        return Design(self.observations.take(rows), self.in_grades[rows], self.in_period[rows], self.in_trial[rows])

    def lines(self, names: list[str]) -> Floats:
        """Returns the signals' broken lines, with a slope of their own for the trial's grades."""
        lines = list(smooth_terms(self.observations.signals[names]).values())
        if not self.in_grades.all() and self.in_grades.sum() >= ROWS_A_TERM * len(names):
            lines += [line.sum(axis=1) * self.in_grades for line in lines]
        return np.column_stack([np.empty((len(self.in_trial), 0)), *lines])

    def confounders(self, names: list[str]) -> Floats:
        """Returns the terms to hold equal. Where heats alternate, their period gets a level of its own."""
        columns = [self.observations.confounders([]), self.lines(names)]
        if (self.in_grades & self.in_period & ~self.in_trial).sum() >= max(self.in_trial.sum() / 4, 1):
            columns.append(1.0 * (self.in_grades & self.in_period))
        return np.column_stack([*columns, self.in_grades])


def moves(design: Design, changed: list[str]) -> tuple[list[str], dict[str, float]]:
    """Returns the changed signals with those that follow them, and the shift of each other control that moved.

    Metallurgy says nothing of the plant's own signals. One of them follows if it moved in the trial just as its links
    to the other signals predict, as a total of additions does.
    """
    design, followers = design.take(design.in_grades), moving_with(*changed)
    observations, in_trial = design.observations, design.in_trial
    fixed = [name for name in observations.givens if name in CONVERTER_SIGNALS and name not in followers]
    signals = observations.signals.drop(columns=[*fixed, *followers - {*changed}], errors="ignore")
    signals = without_wild(signals)
    signals = signals.fillna(signals.median()).loc[:, signals.min() < signals.max()]
    if min(in_trial.sum(), (~in_trial).sum()) < FEWEST_HEATS or signals.empty:
        return [str(name) for name in observations.signals if name in followers], {}
    free = remainders(np.column_stack([signals, in_trial]), design.confounders(fixed))
    shifts = pd.Series(slopes(free[:, :-1], free[:, -1:])[0], signals.columns)
    sigmas = shifts.abs() / remainders(free[:, :-1], free[:, -1:]).std(axis=0)
    clear = sigmas * sqrt(free[:, -1] @ free[:, -1]) > CLEAR_SHIFT
    if clear[clear.index.isin(changed)].any():
        for place in np.flatnonzero(clear).tolist():
            name, unexplained = str(signals.columns[place]), slopes(free[:, place], np.delete(free, place, axis=1))[-1]
            if abs(unexplained) < abs(shifts[name]) / 2:
                clear[name] = False
                followers |= {name} & set(observations.givens) - set(CONVERTER_SIGNALS)
    moved = [name for name in observations.controls if name not in followers and clear.get(name, False)]
    freed = [str(name) for name in observations.signals if name in followers]
    return freed, {name: float(shifts[name]) for name in moved if sigmas[name] > MOVED}
