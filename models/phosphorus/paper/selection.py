"""The paper's steps for one segment: Pearson pruning, RFECV, screening of nine families, and tuning of three."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from models.common.contracts import SEED, Floats, Json, Positions
from models.common.metrics import Scores, score
from models.phosphorus.paper.families import FAMILIES, GRIDS, fit_family
from models.phosphorus.paper.segments import Sample
from models.phosphorus.recipe import Choice
from models.phosphorus.regimes.partition import Scaler

MAX_CORRELATION = 0.8
FOLDS = 5
RACE_FOLDS = 2
KEPT_EACH_STEP = 0.75
MAX_HEATS = 2000
"""Choices are made on the latest heats. The chosen model is then fitted on all."""


@dataclass(frozen=True)
class Selection:
    choice: Choice
    dropped: dict[str, str]
    """Why each feature that is not in the choice went."""
    rfecv: dict[int, float]
    """Cross-validated RMSE by number of features."""
    screening: list[tuple[str, bool, Scores]]
    """Family, whether tuned, and cross-validated scores."""


class _Folds:
    """One segment's standardised heats, in the random folds that all steps share."""

    def __init__(self, sample: Sample) -> None:
        scaler = Scaler.fit(sample.values, tail=0)
        self.scaled = pd.DataFrame(scaler.scale(sample.values), columns=scaler.features)
        self.spread_ppm = float(sample.p_ppm.std()) or 1.0
        self.target = (sample.p_ppm - sample.p_ppm.mean()) / self.spread_ppm
        self.fold = np.random.default_rng(SEED).permutation(len(sample)) % FOLDS

    def errors_ppm(self, features: list[str], family: str, parameters: Json, folds: range) -> Floats:
        """Out-of-fold errors, fold after fold."""
        scaled = self.scaled[features].to_numpy()
        errors = []
        for held in (self.fold == fold for fold in folds):
            estimator = fit_family(family, parameters, scaled[~held], self.target[~held])
            errors.append(estimator.predict(scaled[held]) - self.target[held])
        return self.spread_ppm * np.concatenate(errors)

    def rank(self, columns: Positions, held_fold: int | None) -> tuple[Positions, Floats]:
        """The columns by falling importance to a quick XGBoost, and its errors on the fold held out."""
        scaled, held = self.scaled.to_numpy()[:, columns], self.fold == held_fold
        estimator = fit_family("XGBoost", {"eta": 0.25, "max_bin": 32}, scaled[~held], self.target[~held], rounds=30)
        gains = estimator.fitted.get_score(importance_type="total_gain")
        order = np.argsort([-gains.get(f"f{at}", 0) for at in range(len(columns))], kind="stable")
        return columns[order], self.spread_ppm * (estimator.predict(scaled) - self.target)[held]


def select(sample: Sample, forced_in: set[str], tolerance_ppm: float) -> Selection:
    folds = _Folds(sample.take(slice(-MAX_HEATS, None)).without_outliers())
    dropped = _prune(folds, forced_in)
    pruned = [name for name in folds.scaled.columns if name not in dropped]
    features, rfecv = _eliminate(folds, pruned, forced_in)
    dropped |= {name: "eliminated by RFECV" for name in pruned if name not in features}

    def scores(errors: Floats) -> Scores:
        return score(np.zeros(len(errors)), errors, tolerance=tolerance_ppm)

    screened = {family: folds.errors_ppm(features, family, {}, range(FOLDS)) for family in FAMILIES}
    tuned = {family: _tune(folds, features, family, screened[family]) for family in GRIDS}
    finalists: dict[str, tuple[Json, Floats]] = {family: ({}, errors) for family, errors in screened.items()} | tuned
    family = _best({family: scores(errors) for family, (_, errors) in finalists.items()})
    screening = [(name, False, scores(errors)) for name, errors in screened.items()]
    screening += [(name, True, scores(errors)) for name, (_, errors) in tuned.items()]
    return Selection(
        Choice(family=family, parameters=finalists[family][0], features=features), dropped, rfecv, screening
    )


def _prune(folds: _Folds, forced_in: set[str]) -> dict[str, str]:
    """Of two features correlated beyond 0.8, the less important goes."""
    correlation = folds.scaled.corr().abs()
    ranked = folds.scaled.columns[folds.rank(np.arange(folds.scaled.shape[1]), None)[0]]
    kept = [name for name in ranked if name in forced_in]
    dropped = {}
    for name in (name for name in ranked if name not in forced_in):
        with_kept = correlation[name][kept]
        if with_kept.max() > MAX_CORRELATION:
            dropped[name] = f"correlated with {with_kept.idxmax()} ({with_kept.max():.2f})"
        else:
            kept.append(name)
    return dropped


def _eliminate(folds: _Folds, features: list[str], forced_in: set[str]) -> tuple[list[str], dict[int, float]]:
    """Recursive elimination within each fold finds the best number of features; on all heats, which they are."""
    is_forced = folds.scaled.columns.isin(forced_in)
    sizes, fewest = [len(features)], max(1, int(is_forced.sum()))
    while sizes[-1] > fewest:
        sizes.append(max(int(sizes[-1] * KEPT_EACH_STEP), fewest))

    def path(held_fold: int | None) -> list[tuple[Positions, Floats]]:
        steps, columns = [], folds.scaled.columns.get_indexer(pd.Index(features))
        for size in sizes:
            columns, errors = folds.rank(columns[np.argsort(~is_forced[columns], kind="stable")][:size], held_fold)
            steps.append((columns, errors))
        return steps

    paths = [path(fold) for fold in range(FOLDS)]
    rmse = [_rmse(np.concatenate([steps[at][1] for steps in paths])) for at in range(len(sizes))]
    best = np.sort(path(None)[int(np.argmin(rmse))][0])
    return list(folds.scaled.columns[best]), dict(zip(sizes, rmse, strict=True))


def _tune(folds: _Folds, features: list[str], family: str, default_errors: Floats) -> tuple[Json, Floats]:
    """The grid's points race over the first folds, and only one that leads the defaults runs the rest."""
    errors_ppm = partial(folds.errors_ppm, features, family)
    raced = [(point, errors_ppm(point, range(RACE_FOLDS))) for point in GRIDS[family]]
    leader, errors = min(raced, key=lambda entry: _rmse(entry[1]))
    if _rmse(errors) < _rmse(default_errors[: len(errors)]):
        errors = np.r_[errors, errors_ppm(leader, range(RACE_FOLDS, FOLDS))]
        if _rmse(errors) < _rmse(default_errors):
            return leader, errors
    return {}, default_errors


def _best(scores: dict[str, Scores]) -> str:
    """The lowest sum of ranks by RMSE, MAE and hit rate. RMSE breaks a tie."""
    table = pd.DataFrame({name: (each.rmse, each.mae, -each.hit_rate) for name, each in scores.items()})
    ranks = table.rank(axis=1).sum()
    return min(scores, key=lambda name: (ranks[name], scores[name].rmse))


def _rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
