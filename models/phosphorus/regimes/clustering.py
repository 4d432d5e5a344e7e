"""How many regimes a shop has, and what they are called."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score, silhouette_score

from models.common.contracts import SEED, Floats, Positions
from models.phosphorus.findings import ChoiceOfK
from models.phosphorus.history import Cases
from models.phosphorus.regimes.partition import Partition, regime_scaler, single_regime
from plant.catalogue import REGIME_NAMES

MIN_HEATS = 100
MIN_REGIME_HEATS = 15
MIN_STABILITY = 0.8
MAX_VALLEY = 0.75
MIN_P_GAP = 0.45
"""In standard deviations. A shop's routes differ by 0.6 and more, and chance splits of one route by up to a third."""
MIN_MIXING = 0.5
PERIODS = 6
MIN_PERIOD_HEATS = 200
STARTS = 20
"""Enough for K-means to find the same best split when a few heats are added or dropped."""
SILHOUETTE_HEATS = 1000
SAME_INERTIA = 1.02
INCUMBENT_SLACK = 1.25
"""The K in use is judged more leniently, so that a borderline regime does not come and go from week to week."""
ULTRA_LOW_PPM = 40
USUAL_NAMES = {
    2: ("MP", "LP"),
    3: ("MP", "LP", "ULP"),
    4: ("HP", "MP", "LP", "ULP"),
    5: ("HP", "MP", "LP", "VLP", "ULP"),
    6: REGIME_NAMES,
}


def choose_partition(cases: Cases, p_ppm: Floats, incumbent: Partition | None) -> tuple[Partition, pd.DataFrame]:
    """Returns the most regimes that are stable, apart and different in P, with the table of every K tried."""
    features = cases.features.loc[:, cases.features.notna().mean() >= 0.5]
    if len(p_ppm) < MIN_HEATS or features.columns.empty:
        return single_regime(), ChoiceOfK.table([])
    scaler = regime_scaler(features, cases.grade)
    scaled = np.nan_to_num(scaler.scale(features))
    partition, rows = single_regime(), []
    for k in range(2, min(6, _distinct(scaled)) + 1):
        means = KMeans(k, n_init=STARTS, random_state=SEED).fit(scaled)
        if incumbent and len(incumbent.names) == k:
            centres = np.nan_to_num(scaler.scale(incumbent.scaler.unscale(incumbent.centres)))
            kept = KMeans(k, init=centres).fit(scaled)
            means = kept if kept.inertia_ <= SAME_INERTIA * means.inertia_ else means
        regime = means.labels_
        stability, valley, p_gap = _stability(scaled, means), _valley(scaled, regime), _p_gap(p_ppm, regime)
        step = -(-len(scaled) // SILHOUETTE_HEATS)
        sampled = np.union1d(np.arange(0, len(scaled), step), np.unique(regime, return_index=True)[1])
        silhouette = silhouette_score(scaled[sampled], regime[sampled])
        mixing = _mixing(regime)
        separation = calinski_harabasz_score(scaled, regime)
        rows.append(ChoiceOfK(k, means.inertia_, silhouette, separation, stability, valley, p_gap, mixing))
        populated = np.bincount(regime).min() >= MIN_REGIME_HEATS
        slack = INCUMBENT_SLACK if incumbent and len(incumbent.names) == k else 1
        distinct = stability * slack >= MIN_STABILITY and valley / slack <= MAX_VALLEY and p_gap * slack >= MIN_P_GAP
        if populated and distinct and mixing * slack >= MIN_MIXING:
            level_ppm = pd.Series(p_ppm).groupby(regime).mean().sort_values(ascending=False)
            former = np.array(incumbent.names)[incumbent.assign(cases)] if incumbent else np.full(len(regime), "")
            names = _names(level_ppm, pd.crosstab(regime, former))
            partition = Partition(names=names, scaler=scaler, centres=means.cluster_centers_[level_ppm.index])
    table = ChoiceOfK.table(rows)
    return partition, table.assign(chosen=table["k"] == len(partition.names))


def _distinct(scaled: Floats) -> int:
    return len({row.tobytes() for row in scaled})


def _stability(scaled: Floats, means: KMeans) -> float:
    """Mean agreement (adjusted Rand index) with the clusterings to which the odd and the even heats drift from it.

    Random halves and fresh starts would measure luck, and so change the regimes with every heat.
    """
    halves = [half if _distinct(half) >= means.n_clusters else scaled for half in (scaled[::2], scaled[1::2])]
    drifted = (KMeans(means.n_clusters, init=means.cluster_centers_).fit(half) for half in halves)
    return float(np.mean([adjusted_rand_score(means.labels_, each.predict(scaled)) for each in drifted]))


def _mixing(regime: Positions) -> float:
    """The regimes' Gini impurity within periods, over that of the whole run.

    Routes are made side by side, which gives nearly 1. The heats before and after a change of practice give nearly 0,
    and are no regimes: one of them is over, and the lab correction follows the change.
    """

    def impurity(part: Positions) -> float:
        return 1 - float(np.sum((np.bincount(part) / len(part)) ** 2))

    periods = np.array_split(regime, min(max(len(regime) // MIN_PERIOD_HEATS, 1), PERIODS))
    return float(np.mean([impurity(part) for part in periods])) / max(impurity(regime), 1e-9)


def _valley(scaled: Floats, regime: Positions) -> float:
    """For the least separated pair: the heats midway between their centres, over those around the centres.

    K-means will cut one cloud in two, stably, and the halves may differ in P. Then this is about 1 or more. The
    count midway is raised by its standard error, so that a chance gap among few heats is no valley.
    """
    ratios = []
    for first, second in combinations(np.unique(regime), 2):
        start, end = scaled[regime == first].mean(axis=0), scaled[regime == second].mean(axis=0)
        along = (scaled[(regime == first) | (regime == second)] - start) @ (end - start) / np.sum((end - start) ** 2)
        at_start, midway, at_end = (np.sum(np.abs(along - place) < 0.15) + 1 for place in (0, 0.5, 1))
        ratios.append((midway + np.sqrt(midway)) / np.sqrt(at_start * at_end))
    return float(max(ratios))


def _p_gap(p_ppm: Floats, regime: Positions) -> float:
    """The least gap in mean log P between two regimes, less two standard errors, in standard deviations."""
    levels = pd.Series(np.log(p_ppm)).groupby(regime).agg(["mean", "var", "size"]).fillna(0).sort_values("mean")
    mean, variance, size = levels.to_numpy(float).T
    std = max(float(np.sqrt(np.average(variance, weights=size))), 1e-6)
    return float(np.min(np.diff(mean) / std - 2 * np.sqrt(1 / size[1:] + 1 / size[:-1])))


def _names(level_ppm: pd.Series[float], former_counts: pd.DataFrame) -> list[str]:
    """Names in order of P that leave the most heats under the name they had."""
    k = len(level_ppm)
    usual = ("MP", "ULP") if k == 2 and level_ppm.iloc[-1] < ULTRA_LOW_PPM else USUAL_NAMES[k]
    if k == 3:
        return list(usual)
    counts = former_counts.reindex(index=level_ppm.index, columns=list(REGIME_NAMES), fill_value=0)
    options = [usual, *combinations(REGIME_NAMES, k)]
    return list(max(options, key=lambda names: np.trace(counts[list(names)].to_numpy())))
