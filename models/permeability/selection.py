"""Chooses, for each horizon, the blend of candidates that does best on forward folds."""

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from models.common.contracts import METRIC_COLUMNS, Floats, Json, Positions, Progress, Search
from models.common.metrics import score
from models.common.promotion import beats
from models.permeability import paper
from models.permeability.features import HORIZONS_H, Inputs
from models.permeability.hours import INDEX
from models.permeability.members import (
    BOOSTED,
    FIRM_RIDGE,
    MIN_READINGS,
    MIN_TRAINING_ROWS,
    OWN_HISTORY,
    PAPER,
    PERSISTENCE,
    SPARSE_RIDGE,
    Fitter,
    candidates,
    unfitted,
)
from plant.config import Furnace

type Blend = dict[str, float]
"""Weights that sum to one, by member."""

STANDARD_PICKS = [BOOSTED, BOOSTED, BOOSTED, FIRM_RIDGE, SPARSE_RIDGE]
FOLDS = 4
TEST_SHARE = 0.4
BLEND_STEPS = 5
MIN_SEARCH_ROWS = 2 * MIN_TRAINING_ROWS + 24
SERVED = "tuyere"


def segment(horizon_h: int) -> str:
    return f"{horizon_h} h"


def metrics_row(
    horizon_h: int, candidate: str, actual: Floats, predicted: Floats, interval: tuple[Floats, Floats] | None = None
) -> Json:
    scores = asdict(score(actual, predicted, interval=interval))
    return {"segment": segment(horizon_h), "candidate": candidate, "served": candidate == SERVED, **scores}


def choose(inputs: Inputs, unit: Furnace, incumbent: Json | None, progress: Progress) -> Search:
    usable = np.flatnonzero(inputs.ahead.start.notna())
    enough = inputs.target(0).count() >= MIN_SEARCH_ROWS
    tested = usable[int(len(usable) * (1 - TEST_SHARE)) :]
    blocks = [(Fitter(inputs, int(block[0])), block) for block in np.array_split(tested, FOLDS) if len(block)]
    blends: dict[str, Blend] = {}
    table, changed = [], []
    for horizon_h in HORIZONS_H:
        progress(f"Comparing candidates for {segment(horizon_h)}")
        names = candidates(horizon_h) if enough else [unfitted(horizon_h)]
        forecasts = _out_of_fold(blocks, names, horizon_h)
        target = np.asarray(inputs.target(horizon_h), float)[tested]
        best = _best(forecasts, target, horizon_h) if enough else _fixed({unfitted(horizon_h): 1.0}, forecasts)
        holder = incumbent["blends"].get(str(horizon_h)) if incumbent else None
        if holder and set(holder) <= set(names):
            best = _winner(_fixed(holder, forecasts), best, target)
        if best.blend != holder:
            changed.append(segment(horizon_h))
        blends[str(horizon_h)] = best.blend

        # Every candidate is scored on the same rows: those for which the baseline, and so the anchor, exists.
        baseline = np.asarray(inputs.design(horizon_h).persistence, float)[tested]
        actual = np.where(np.isnan(baseline), np.nan, np.asarray(inputs.actual(horizon_h), float)[tested])
        shown = {SERVED: best.forecast, **forecasts, PERSISTENCE: baseline}
        table += [metrics_row(horizon_h, name, actual, predicted) for name, predicted in shown.items()]

    if not enough:
        summary = "persistence, for want of history"
        reason = f"Fewer than {MIN_SEARCH_ROWS} running hours are too few to learn from, so the last value is repeated."
    else:
        summary = _summary(blends)
        reason = _reason(incumbent is not None, changed)
    findings = {"feature_selection": _feature_selection(inputs, unit, blends)}
    return Search({"summary": summary, "blends": blends}, reason, pd.DataFrame(table)[METRIC_COLUMNS], findings)


def _out_of_fold(blocks: list[tuple[Fitter, Positions]], names: list[str], horizon_h: int) -> dict[str, Floats]:
    parts: dict[str, list[Floats]] = {name: [] for name in names}
    for fitter, block in blocks:
        for name, member in fitter.fit(names, horizon_h).items():
            parts[name].append(member.predict(fitter.inputs.design(horizon_h), block))
    return {name: np.concatenate(blocks) for name, blocks in parts.items()}


def _blended(blend: Blend, forecasts: dict[str, Floats]) -> Floats:
    return np.asarray(sum(weight * forecasts[name] for name, weight in sorted(blend.items())))


@dataclass(frozen=True)
class _Entry:
    blend: Blend
    forecast: Floats
    """Where the weights were fitted, each fold's forecast has weights fitted on the other folds."""


def _fixed(blend: Blend, forecasts: dict[str, Floats]) -> _Entry:
    return _Entry(blend, _blended(blend, forecasts))


def _winner(holder: _Entry, challenger: _Entry, target: Floats) -> _Entry:
    holder_loss, challenger_loss = ((entry.forecast - target) ** 2 for entry in (holder, challenger))
    # An index derived from flow and pressure drop leaves only rounding errors to compete over.
    contested = np.nansum(holder_loss) > 1e-18 * np.nansum(target**2)
    return challenger if contested and beats(challenger_loss, holder_loss) else holder


def _best(forecasts: dict[str, Floats], target: Floats, horizon_h: int) -> _Entry:
    """Each entry must clearly beat the best so far, and those with less freedom to fit the folds' luck go first."""
    standard = STANDARD_PICKS if horizon_h else [SPARSE_RIDGE]
    best = _fixed({unfitted(horizon_h): 1.0}, forecasts)
    for challenger in (
        _fixed(_shares(standard), forecasts),
        _fitted(standard, forecasts, target),
        _fitted([], forecasts, target),
        _fixed({PAPER: 1.0}, forecasts),
    ):
        best = _winner(best, challenger, target)
    return best


def _fitted(first_picks: list[str], forecasts: dict[str, Floats], target: Floats) -> _Entry:
    """Forward selection with replacement, whose coarse weights overfit less than a regression's."""
    # The paper's ensemble competes alone: it cannot follow a new level, and folds without one hide what that costs.
    names = [name for name in forecasts if name != PAPER]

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
        held_out.append(_blended(blend_for(others), forecasts)[fold])
    return _Entry(blend_for(target), np.concatenate(held_out))


def _shares(picks: list[str]) -> Blend:
    return {name: count / len(picks) for name, count in Counter(picks).items()}


def _summary(blends: dict[str, Blend]) -> str:
    weights: Counter[str] = Counter()
    for horizon_h in HORIZONS_H[1:]:
        weights.update(blends[str(horizon_h)])
    names = sorted(weights, key=lambda name: (-weights[name], name))
    return names[0] if len(names) == 1 else f"a blend led by {names[0]} and {names[1]}"


def _reason(had_incumbent: bool, changed: list[str]) -> str:
    if not had_incumbent:
        return f"At each horizon, the first blend that no later one clearly beat on {FOLDS} forward folds."
    if changed:
        return f"A new blend beat the incumbent at {', '.join(changed)} on the same {FOLDS} forward folds."
    return f"No blend clearly beat the incumbent on the same {FOLDS} forward folds, so it stays."


def _feature_selection(inputs: Inputs, unit: Furnace, blends: dict[str, Blend]) -> pd.DataFrame:
    levels = inputs.ahead.levels[inputs.trusted]
    twins = paper.redundant(levels)
    serving = {name for blend in blends.values() for name in blend}
    all_signals = any("ridge" in name and name != OWN_HISTORY for name in serving)
    label = {name: signal.label for name, signal in unit.measured.items()}

    def verdict(name: str) -> tuple[bool, str]:
        if levels[name].count() < MIN_READINGS:
            return False, f"fewer than {MIN_READINGS} hours of readings"
        if levels[name].nunique() < 2:
            return False, "constant"
        if not all_signals and PAPER not in serving:
            return False, "the models that use it did no better than those that do not"
        if name in twins:
            pruned = f"Spearman above {paper.SPEARMAN_LIMIT} with {label.get(twins[name], twins[name])}"
            return all_signals, f"{pruned}: the paper's ensemble drops it" + (", the ridges keep it" * all_signals)
        return True, "varies, and repeats no other signal"

    rows = [(name, label.get(name, name), *verdict(name)) for name in levels.columns if name != INDEX]
    return pd.DataFrame(rows, columns=["signal", "label", "kept", "reason"])
