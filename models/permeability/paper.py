"""The paper's preprocessing: in a causal form that can serve, and as published, for its own protocol."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.ensemble import IsolationForest

from models.common.boosters import LIBRARIES, fit_booster, predict_booster
from models.common.contracts import SEED, Floats, Positions
from models.common.findings import PaperProtocol
from models.common.metrics import score
from models.common.pruning import Twin, prune
from models.common.stored import Stored
from models.permeability.hours import BLAST_PRESSURE, DROP, FLOW, INDEX, TOP_PRESSURE
from models.permeability.recipe import segment

SPEARMAN_LIMIT = 0.9
FILL_H = 6
MEDIAN_H = 3
MEAN_H = 5
OUTLIER_SHARE = 0.02
UPSET_SIGNALS = [INDEX, FLOW, BLAST_PRESSURE, TOP_PRESSURE, DROP]
"""A real upset shows in these, so the causal form neither smooths nor corrects them."""
MIN_PROTOCOL_ROWS = 100
ROWS_A_BIN = 32
"""A sample of this size places the bins. Sorting every row would take longer than growing the trees."""


@dataclass(frozen=True)
class BoosterParameters:
    rounds: int
    learning_rate: float
    depth: int
    leaf_rows: int
    feature_share: float
    bins: int

    def fit(self, features: Floats, target: Floats, validation: tuple[Floats, Floats] | None = None) -> list[Any]:
        """Returns the paper's pair, an XGBoost and a LightGBM booster, fitted alike."""
        shared = {"learning_rate": self.learning_rate, "max_depth": self.depth, "max_bin": self.bins}
        shared["colsample_bytree"] = self.feature_share
        own = {
            "XGBoost": {"min_child_weight": self.leaf_rows},
            "LightGBM": {"min_data_in_leaf": self.leaf_rows, "bin_construct_sample_cnt": ROWS_A_BIN * self.bins},
        }
        return [fit_booster(name, shared | own[name], features, target, self.rounds, validation) for name in LIBRARIES]


BOOSTERS = BoosterParameters(rounds=80, learning_rate=0.1, depth=5, leaf_rows=20, feature_share=1.0, bins=63)
PROTOCOL_BOOSTERS = BoosterParameters(400, learning_rate=0.05, depth=6, leaf_rows=10, feature_share=1.0, bins=255)


class Scaling(Stored):
    """Z-scores of the signals that pruning kept."""

    signals: list[str]
    means: list[float]
    deviations: list[float]

    @classmethod
    def fit(cls, levels: pd.DataFrame) -> Scaling:
        """Returns the scaling of the signals that vary and repeat no other."""
        kept = varying(levels).drop(columns=list(redundant(levels)))
        return cls(signals=list(kept.columns), means=kept.mean().tolist(), deviations=kept.std().tolist())

    def apply(self, levels: pd.DataFrame) -> pd.DataFrame:
        """Returns the z-scores, blank for a signal that `levels` lacks."""
        return levels.reindex(columns=self.signals).sub(self.means).div(self.deviations)


def varying(levels: pd.DataFrame) -> pd.DataFrame:
    """Returns the columns that are not constant."""
    return levels.loc[:, levels.nunique() > 1]


def spearman(levels: pd.DataFrame) -> pd.DataFrame:
    """Returns the rank correlations. Each signal is ranked once, over its own readings, and not for every pair."""
    return varying(levels).rank().corr()


def redundant(levels: pd.DataFrame) -> dict[str, Twin]:
    """Returns each signal that Spearman pruning drops. The index, flow and pressures have precedence."""
    correlation = spearman(levels)
    ranked = sorted(correlation.columns, key=lambda name: (name not in UPSET_SIGNALS, name != INDEX, name))
    return prune(correlation, ranked, SPEARMAN_LIMIT)


def _fit_forest(rows: pd.DataFrame) -> Any:
    return IsolationForest(n_estimators=50, contamination=OUTLIER_SHARE, random_state=SEED).fit(rows.to_numpy())


def _smoothed(levels: pd.DataFrame, scaling: Scaling) -> pd.DataFrame:
    filled = scaling.apply(levels).ffill(limit=FILL_H).fillna(0)
    medians = filled.rolling(MEDIAN_H, min_periods=1).median()
    return medians.assign(**{name: filled[name] for name in UPSET_SIGNALS if name in filled})


def fit_cleaning(levels: pd.DataFrame, rows: Positions) -> tuple[Scaling, Any]:
    """Returns the scaling and the Isolation Forest, from the given row positions only."""
    scaling = Scaling.fit(levels.iloc[rows])
    return scaling, _fit_forest(_smoothed(levels, scaling).iloc[rows])


def clean(levels: pd.DataFrame, rows: Positions, scaling: Scaling, forest: Any) -> Floats:
    """Returns the given row positions after forward filling, a trailing median, and a trailing mean for outliers."""
    first = max(int(rows.min()) - FILL_H - MEDIAN_H - MEAN_H, 0)
    smoothed, rows = _smoothed(levels.iloc[first : rows.max() + 1], scaling), rows - first
    values = smoothed.to_numpy()[rows]
    wrong = (forest.predict(values) < 0)[:, None] & ~smoothed.columns.isin(UPSET_SIGNALS)
    return np.asarray(np.where(wrong, smoothed.rolling(MEAN_H, min_periods=1).mean().to_numpy()[rows], values))


def published_cleaning(levels: pd.DataFrame) -> pd.DataFrame:
    """Returns the levels cleaned as published. That reads the future and alters the index, so it cannot serve."""
    filled = varying(levels).ffill().bfill().rolling(MEDIAN_H, center=True, min_periods=1).median()
    outliers = _fit_forest(filled).predict(filled.to_numpy()) < 0
    window_means = filled.rolling(MEAN_H, center=True, min_periods=1).mean()
    return filled.mask(pd.Series(outliers, filled.index), window_means, axis=0)


def protocol(levels: pd.DataFrame) -> pd.DataFrame:
    """Returns same-hour scores on the last tenth of a 70/20/10 split, at random and in time order.

    The validation fifth chooses the number of rounds of each booster.
    """
    usable = varying(levels)
    if len(usable) < MIN_PROTOCOL_ROWS or INDEX not in usable or usable.shape[1] < 2:
        return PaperProtocol.table([])
    cleaned = published_cleaning(usable)
    index, signals = cleaned[INDEX].to_numpy(), cleaned.drop(columns=INDEX)
    orders = {"random 70/20/10": np.random.default_rng(SEED).permutation(len(index))}
    orders["time-ordered 70/20/10"] = np.arange(len(index))
    table = []
    for name, order in orders.items():
        train, validation, test = np.split(order, [int(0.7 * len(order)), int(0.9 * len(order))])
        features = Scaling.fit(signals.iloc[np.r_[train, validation]]).apply(signals).to_numpy()
        pair = PROTOCOL_BOOSTERS.fit(features[train], index[train], (features[validation], index[validation]))
        each = [predict_booster(booster, features[test]) for booster in pair]
        for candidate, predicted in zip([*LIBRARIES, "ensemble"], [*each, np.mean(each, axis=0)], strict=True):
            table.append({"protocol": name, "candidate": candidate, **asdict(score(index[test], predicted))})
    return pd.DataFrame(table).assign(segment=segment(0))[PaperProtocol.columns()]
