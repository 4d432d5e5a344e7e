"""Chooses, for each horizon, the blend of candidates that does best on forward folds."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Positions, Progress
from models.common.findings import Finding
from models.common.folds import forward_blocks
from models.common.metrics import Scores, score, scores_table
from models.common.promotion import beats
from models.permeability import paper
from models.permeability.features import Inputs
from models.permeability.fitting import MIN_READINGS, MIN_TRAINING_ROWS, Fitter
from models.permeability.hours import INDEX
from models.permeability.recipe import (
    HORIZONS_H,
    RIDGES_ON_ALL_SIGNALS,
    SERVED,
    Blend,
    Candidate,
    Recipe,
    baselines,
    candidates,
    segment,
)

STANDARD_PICKS = [*[Candidate.BOOSTED_RIDGE] * 3, Candidate.FIRM_RIDGE, Candidate.SPARSE_RIDGE]
FOLDS = 4
TEST_SHARE = 0.4
BLEND_STEPS = 5
MIN_SEARCH_ROWS = 2 * MIN_TRAINING_ROWS + 24

type Ground = Literal["short_history", "first", "incumbent_beaten", "incumbent_stays"]
type _Forecasts = dict[Candidate, Floats]


@dataclass(frozen=True)
class SignalUse(Finding):
    """Whether the served models use a signal, and on what ground."""

    signal: str
    kept: bool
    reason: Literal["few_readings", "constant", "no_gain", "correlated", "distinct"]
    twin: str | None = None
    """The signal that it repeats, for which the paper's ensemble drops it."""

    @classmethod
    def stored_name(cls) -> str:
        return "feature_selection"


@dataclass(frozen=True)
class Selection:
    recipe: Recipe
    ground: Ground
    changed: list[str]
    """The segments whose blend is new."""
    candidates: pd.DataFrame
    """A metrics table of every candidate on the same forward folds."""
    signals: list[SignalUse]


@dataclass(frozen=True)
class _Entry:
    blend: Blend
    forecast: Floats
    """Where the weights were fitted, each fold's forecast has weights fitted on the other folds."""


def choose(inputs: Inputs, incumbent: Recipe | None, progress: Progress) -> Selection:
    """Returns the blends that did best. At each horizon the incumbent stays unless it is clearly beaten."""
    usable = np.flatnonzero(inputs.ahead.start.notna())
    enough = inputs.target(0).count() >= MIN_SEARCH_ROWS
    blocks = forward_blocks(usable, FOLDS, len(usable) - int(len(usable) * (1 - TEST_SHARE)))
    folds, tested = [(Fitter(inputs, int(block[0])), block) for block in blocks], np.concatenate(blocks)
    blends: dict[int, Blend] = {}
    scores: dict[tuple[str, str], Scores] = {}
    for horizon_h in HORIZONS_H:
        progress(f"Comparing candidates for {segment(horizon_h)}")
        names = candidates(horizon_h) if enough else baselines(horizon_h)[:1]
        forecasts = _out_of_fold(folds, names, horizon_h)
        target = np.asarray(inputs.target(horizon_h), float)[tested]
        best = _best(forecasts, target, horizon_h) if enough else _fixed({names[0]: 1.0}, forecasts)
        if incumbent and set(incumbent.blends[horizon_h]) <= set(names):
            best = _winner(_fixed(incumbent.blends[horizon_h], forecasts), best, target)
        blends[horizon_h] = best.blend

        # Every candidate is scored on the same rows: those for which the baseline, and so the anchor, exists.
        baseline = np.asarray(inputs.design(horizon_h).persistence, float)[tested]
        actual = np.where(np.isnan(baseline), np.nan, np.asarray(inputs.actual(horizon_h), float)[tested])
        shown = [(SERVED, best.forecast), *(forecasts | {Candidate.PERSISTENCE: baseline}).items()]
        scores |= {(segment(horizon_h), str(name)): score(actual, predicted) for name, predicted in shown}

    changed = [segment(each) for each in HORIZONS_H if not incumbent or blends[each] != incumbent.blends[each]]
    contested: Ground = "incumbent_beaten" if changed else "incumbent_stays"
    ground: Ground = "short_history" if not enough else contested if incumbent else "first"
    signals = _signal_use(inputs, {name for blend in blends.values() for name in blend})
    return Selection(Recipe(blends=blends), ground, changed, scores_table(scores, SERVED), signals)


def _out_of_fold(folds: list[tuple[Fitter, Positions]], names: list[Candidate], horizon_h: int) -> _Forecasts:
    parts: dict[Candidate, list[Floats]] = {name: [] for name in names}
    for fitter, block in folds:
        for name, member in fitter.fit(names, horizon_h).items():
            parts[name].append(member.predict(fitter.inputs.design(horizon_h), block, fitter.estimators))
    return {name: np.concatenate(blocks) for name, blocks in parts.items()}


def _fixed(blend: Blend, forecasts: _Forecasts) -> _Entry:
    return _Entry(blend, np.asarray(sum(weight * forecasts[name] for name, weight in sorted(blend.items()))))


def _winner(holder: _Entry, challenger: _Entry, target: Floats) -> _Entry:
    holder_loss, challenger_loss = ((entry.forecast - target) ** 2 for entry in (holder, challenger))
    # An index derived from flow and pressure drop leaves only rounding errors to compete over.
    contested = np.nansum(holder_loss) > 1e-18 * np.nansum(target**2)
    return challenger if contested and beats(challenger_loss, holder_loss) else holder


def _best(forecasts: _Forecasts, target: Floats, horizon_h: int) -> _Entry:
    """Each entry must clearly beat the best so far, and those with less freedom to fit the folds' luck go first."""
    standard = STANDARD_PICKS if horizon_h else [Candidate.SPARSE_RIDGE]
    best = _fixed({baselines(horizon_h)[0]: 1.0}, forecasts)
    for challenger in (
        _fixed(_shares(standard), forecasts),
        _fitted(standard, forecasts, target),
        _fitted([], forecasts, target),
        _fixed({Candidate.PAPER: 1.0}, forecasts),
    ):
        best = _winner(best, challenger, target)
    return best


def _fitted(first_picks: list[Candidate], forecasts: _Forecasts, target: Floats) -> _Entry:
    """Forward selection with replacement, whose coarse weights overfit less than a regression's."""
    # The paper's ensemble competes alone: it cannot follow a new level, and folds without one hide what that costs.
    names = [name for name in forecasts if name is not Candidate.PAPER]

    def blend_for(known: Floats) -> Blend:
        picks = list(first_picks)
        for _ in range(BLEND_STEPS):
            total = sum(forecasts[name] for name in picks)
            losses = [np.nansum(((total + forecasts[name]) / (len(picks) + 1) - known) ** 2) for name in names]
            picks.append(names[int(np.argmin(losses))])
        return _shares(picks)

    held_out = []
    for fold in np.array_split(np.arange(len(target)), FOLDS):
        others = target.copy()
        others[fold] = np.nan
        held_out.append(_fixed(blend_for(others), forecasts).forecast[fold])
    return _Entry(blend_for(target), np.concatenate(held_out))


def _shares(picks: list[Candidate]) -> Blend:
    return {name: count / len(picks) for name, count in Counter(picks).items()}


def _signal_use(inputs: Inputs, serving: set[Candidate]) -> list[SignalUse]:
    levels = inputs.ahead.levels[inputs.trusted]
    twins, ridges_serve = paper.redundant(levels), not serving.isdisjoint(RIDGES_ON_ALL_SIGNALS)

    def use(name: str) -> SignalUse:
        if levels[name].count() < MIN_READINGS:
            return SignalUse(name, False, "few_readings")
        if levels[name].nunique() < 2:
            return SignalUse(name, False, "constant")
        if not ridges_serve and Candidate.PAPER not in serving:
            return SignalUse(name, False, "no_gain")
        if name in twins:
            return SignalUse(name, ridges_serve, "correlated", twins[name].name)
        return SignalUse(name, True, "distinct")

    return [use(name) for name in levels.columns if name != INDEX]
