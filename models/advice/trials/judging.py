"""Judges a trial: what changed in its heats or hours, against the earlier ones and those beside it.

A trial that fills a stretch of time cannot be told from drift by its own rows. So the same pattern of rows is also laid
over the history, where nothing was changed, and the interval is widened to the spread of these placebo trials
(Abadie, Diamond and Hainmueller 2010).
"""

from dataclasses import dataclass, field, replace
from math import ceil, nan, sqrt

import numpy as np
import pandas as pd

from models.advice.effects import DriftFilter, Effect, remainders, rows_to_find, slopes, without_wild
from models.advice.metallurgy import FLUXES
from models.advice.observations import Observations, Outcome
from models.advice.trials.design import Design, compared_rows, moves
from models.advice.trials.verdicts import FEWEST_HEATS, FEWEST_HOURS, Change, Verdict
from models.common.contracts import Floats
from plant.catalogue import PER_TONNE
from plant.entries import Trial

FEWEST_COMPARED = 8
LEAST_INFORMATION = 0.05
"""In rows. With less, something that is held equal changed together with the trial."""
PLACEBOS = 80
MEMORY, RARE_EVENT_MEMORY = 0.5, 2
"""Of the trial's length: the longest half-life of the level that it is compared with."""
UNSEEN_DRIFT = 1.2
"""Without heats beside it, a trial's error is this much larger, since real drift comes in jumps that the history may
not have shown yet. It was set on the earlier months of a real furnace and a real steel shop."""
FEWEST_FREEDOM = 2
"""The degrees of freedom of a trial whose history is too short for any placebo."""


@dataclass(frozen=True)
class Judgement:
    changes: list[Change]
    """The main outcome first."""
    rows_needed: int
    """How many more heats or hours a trial needs while it is too early."""
    earlier_rows: int
    concurrent_rows: int
    later_rows: int
    """The rows that it was compared with: before it, beside it and after it."""
    freed: list[str]
    """The signals that were not held equal."""
    moved: dict[str, float]
    """The controls that moved though the trial does not name them, and by how much."""
    course: pd.DataFrame
    """The main outcome with all else equal: `time`, `value`, `in_grades` and `in_trial`."""


def judge_trial(observations: Observations, trial: Trial, others: list[Trial]) -> Judgement:
    """Returns the change in each outcome and changed signal. The rows of the `others` serve as no comparison."""
    changed = [
        str(signal) for signal in observations.signals if {signal, PER_TONNE.get(str(signal))} & set(trial.changes)
    ]
    observations = replace(
        observations, categories=observations.categories.drop(columns=list(trial.changes), errors="ignore")
    )
    design = Design.of(observations.take(compared_rows(observations, trial, others, changed)), trial)
    held = design.observations
    freed, moved = moves(design, changed)
    values = held.values.join(without_wild(held.signals[changed]))
    outcomes = [*held.outcomes, *(Outcome(name, 0, holds_controls=False) for name in changed)]
    fits = [_fit(design, outcome, values[outcome.name].to_numpy(float), freed) for outcome in outcomes]

    main, fewest = fits[0], FEWEST_HOURS if held.hourly else FEWEST_HEATS
    needed = fewest - main.change.rows
    if main.change.verdict is Verdict.NO_DIFFERENCE:
        needed = max(needed, main.rows_wanted - main.change.rows)
    changes = [fit.change for fit in fits]
    for place, change in enumerate(changes):
        if change.rows < fewest or (needed > 0 and change.verdict is Verdict.NO_DIFFERENCE):
            changes[place] = replace(change, verdict=Verdict.TOO_EARLY)
    counts = held.keys["count"].where(held.values.iloc[:, 0].notna() & ~design.in_trial, 0)
    return Judgement(
        changes,
        rows_needed=max(needed, 0),
        earlier_rows=int(counts[~design.in_period & (held.keys["time"] < trial.start)].sum()),
        later_rows=int(counts[~design.in_period & (held.keys["time"] >= trial.start)].sum()),
        concurrent_rows=int(counts[design.in_period].sum()),
        freed=freed,
        moved=moved,
        course=main.course,
    )


@dataclass(frozen=True)
class _Fit:
    change: Change
    rows_wanted: int = 0
    """The rows that would show a worthwhile change, were there no drift."""
    course: pd.DataFrame = field(default_factory=pd.DataFrame)


def _fit(design: Design, outcome: Outcome, values: Floats, freed: list[str]) -> _Fit:
    # Other grades share the drift of P, and nothing of a grade's misses.
    known = np.isfinite(values) & (design.in_grades | (not outcome.one_event))
    design, values = design.take(known), values[known]
    keys, in_trial = design.observations.keys, design.in_trial
    rows = int(keys["count"][in_trial].sum())
    level = float(np.average(values[in_trial], weights=keys["count"][in_trial])) if rows else nan
    if not rows or (design.in_grades & ~in_trial).sum() < FEWEST_COMPARED:
        return _Fit(Change(outcome.name, nan, nan, nan, rows, Verdict.CANNOT_TELL, level))

    modelled, held, spent = _held_equal(design, outcome, outcome.modelled(values), freed)
    grades = None if design.in_grades.all() else design.in_grades.astype(np.intp)
    terms = np.column_stack([in_trial, held])
    # With no heats beside the trial, its step counts as drift too when the drift is sized up.
    alone = (design.in_period & ~in_trial).sum() < in_trial.sum() / 4
    memory = (RARE_EVENT_MEMORY if outcome.one_event else MEMORY) * max(int(in_trial.sum()), 4)
    without_drift = DriftFilter.fit(modelled, held if alone else terms, grades, memory=memory)
    filtered = without_drift(np.column_stack([modelled, terms]))
    coefficients = slopes(filtered[:, 0], filtered[:, 1:])
    unspent_share = max(1 - (spent + terms.shape[1]) / len(terms), 0.05)
    residuals = (filtered[:, 0] - filtered[:, 1:] @ coefficients) / sqrt(unspent_share)
    information = np.sum(remainders(filtered[:, 1], filtered[:, 2:]) ** 2)
    # One miss more or less is always within chance, even where there has been none.
    noise = max(*(np.mean(residuals[part] ** 2) for part in (design.in_grades, in_trial)), outcome.one_event**2 / rows)
    spread, freedom = _placebo_spread(design, without_drift, filtered[:, 1:], residuals)
    spread *= noise / max(np.mean(residuals[design.in_grades] ** 2), 1e-18)
    error = sqrt(max(noise, spread, 1e-18) / max(information, 1e-9)) * (UNSEEN_DRIFT if alone else 1)
    if information < LEAST_INFORMATION:
        return _Fit(Change(outcome.name, nan, nan, nan, rows, Verdict.CANNOT_TELL, level))
    size, low, high = outcome.in_units(Effect(coefficients[0], error, freedom), level).round(9).tolist()

    worthwhile = design.observations.worthwhile_share * (1 if outcome.multiplies else abs(level) or 1)
    alternating = (design.in_grades & design.in_period).sum() > in_trial.sum()
    wanted = rows_to_find(worthwhile, sqrt(noise)) * (1 + alternating) * rows / in_trial.sum()
    adjusted = modelled - (held - held[in_trial].mean(axis=0)) @ coefficients[1:]
    if outcome.multiplies:
        adjusted = np.exp(adjusted) * level / np.exp(adjusted[in_trial]).mean()
    else:
        adjusted += level - adjusted[in_trial].mean()
    course = keys[["time"]].assign(value=adjusted, in_grades=design.in_grades, in_trial=in_trial)
    return _Fit(
        Change(outcome.name, size, low, high, rows, Verdict.of(low, high, outcome.better), level), ceil(wanted), course
    )


def _held_equal(design: Design, outcome: Outcome, values: Floats, freed: list[str]) -> tuple[Floats, Floats, int]:
    """The outcome, the terms still to hold equal, and how many terms have been taken out of it already.

    A freed signal that is simply left out lends its effect to any that follows it, as ore follows lime. So the effects
    of the controls are fitted with every signal present, and subtracted (sequential g-estimation; Vansteelandt 2009).
    """
    names = design.observations.held_equal(outcome)
    if not outcome.holds_controls or not set(names) & set(freed):
        return values, design.confounders([name for name in names if name not in freed]), 0
    planned = [name for name in names if name in (*design.observations.givens, *FLUXES) and name not in freed]
    held, free = design.confounders(planned), design.lines([name for name in names if name in freed])
    others = design.lines([name for name in names if name not in (*planned, *freed)])
    terms = np.column_stack([others, free, held, design.in_trial])
    without_drift = DriftFilter.fit(values, terms)
    coefficients = slopes(without_drift(values), without_drift(terms))
    return values - others @ coefficients[: others.shape[1]], held, others.shape[1]


def _placebo_spread(
    design: Design, without_drift: DriftFilter, terms: Floats, residuals: Floats
) -> tuple[float, float]:
    """The variance that the placebos show for one unit of information, and its degrees of freedom."""
    own = np.flatnonzero(design.in_grades)
    taking_part = np.flatnonzero(design.in_trial[own])
    pattern, length = taking_part - taking_part[0], np.ptp(taking_part) + 1
    starts = np.r_[length // 2 : taking_part[0] - length + 1, taking_part[-1] + 1 : len(own) - length + 1]
    if 2 * len(pattern) < 1.6 * length and design.in_period[own].sum() > len(pattern):
        # Heats that alternate with others share their drift.
        return 0.0, max(len(pattern) - 1, 1)
    if not len(starts):
        return 0.0, FEWEST_FREEDOM
    starts = starts[np.unique(np.linspace(0, len(starts) - 1, PLACEBOS).astype(int))]
    placebos = np.zeros((len(residuals), len(starts)))
    placebos[own[starts + pattern[:, None]], np.arange(len(starts))] = 1
    # Like the trial, a placebo is judged without the rows that follow it.
    seen = np.arange(len(residuals))[:, None] <= own[starts + length - 1]
    free = remainders(without_drift(placebos) * seen, terms)
    spread = np.mean((residuals @ free) ** 2 / np.maximum(np.sum(free**2, axis=0), 1e-9))
    return float(spread), FEWEST_FREEDOM + 2 * (len(own) - length) / length
