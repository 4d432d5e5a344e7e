"""The candidate models for one horizon: fitting, predicting, explaining and storing them."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Json, Positions
from models.common.explanations import BASE, booster_shap
from models.permeability import paper
from models.permeability.boosters import Growth, fit_pair, predict_each
from models.permeability.features import FROM_WEEK, LEVEL, Design, Inputs
from models.permeability.hours import INDEX, Series
from models.permeability.labels import LAST_VALUE
from models.permeability.ridge import Line, Shrinkage, fit_line

PERSISTENCE = "persistence"
RATIO = "flow over pressure drop"
DAY_MEAN = "mean of 24 h"
OWN_HISTORY = "ridge on the index alone"
FIRM_RIDGE = "firm ridge"
BOOSTED = "ridge with boosters"
PAPER = "paper's ensemble"
SPARSE_RIDGE = "sparse ridge"
RIDGES = {
    OWN_HISTORY: Shrinkage(30, 3),
    FIRM_RIDGE: Shrinkage(2000, 6),
    SPARSE_RIDGE: Shrinkage(1000, 6, sparse=True),
    "light ridge": Shrinkage(60, 10, robust=False),
}
UNDER_BOOSTERS = Shrinkage(1500, 6)
GROWTH = Growth(rounds=60, learning_rate=0.05, depth=4, leaf_rows=20, feature_share=0.2, bins=31)
WILDEST_CHANGE = 12
"""In mean changes. A wilder one still pulls the fit, but cannot rule it."""
HALF_LIFE_H = 2500
MIN_TRAINING_ROWS = 72
MIN_READINGS = 48
"""A newly added sensor counts once it has this many hours."""


def unfitted(horizon_h: int) -> str:
    """The member that serves the anchor as it is."""
    return PERSISTENCE if horizon_h else RATIO


def candidates(horizon_h: int) -> list[str]:
    return [unfitted(horizon_h), *([DAY_MEAN] if horizon_h else []), *RIDGES, BOOSTED, PAPER]


@dataclass(frozen=True)
class Member:
    """The anchor, plus a line, plus boosters; or, with `scaling`, the paper's boosters on levels alone."""

    level: float
    """The mean index in training, from which contributions count."""
    columns: list[tuple[str, str]] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    """What a blank reads as: a level's median in training, and zero for a departure."""
    line: Line = field(default_factory=lambda: Line(0.0, [], []))
    spread: float = 1.0
    """The boosters' unit, so that their arithmetic is the same on any index scale."""
    scaling: paper.Scaling | None = None
    estimators: list[Any] = field(default_factory=list)
    """None, or the pair of boosters and then, for the paper, its Isolation Forest."""

    def predict(self, design: Design, rows: Positions) -> Floats:
        features = self._features(design, rows)
        trees = self.spread * predict_each(self.estimators, features).mean(axis=0) if self.estimators else 0.0
        if self.scaling:
            return np.asarray(self.level + trees)
        return np.asarray(
            design.start.to_numpy()[rows] + self.line.intercept + self.line.terms(features).sum(axis=1) + trees
        )

    def explain(self, design: Design, rows: Positions) -> pd.DataFrame:
        """Contributions by signal, which sum to the prediction."""
        features = self._features(design, rows)
        terms = np.zeros((len(rows), features.shape[1] + 1))
        terms[:, -1] = self.level + self.line.intercept
        for booster in self.estimators[:2]:
            terms += self.spread * booster_shap(booster, features) / 2
        if self.scaling:
            return pd.DataFrame(terms, rows, [*self.scaling.signals, BASE])
        terms[:, : len(self.line.slopes)] += self.line.terms(features)
        anchor = design.anchor.iloc[rows].assign(**{LAST_VALUE: lambda parts: parts[LAST_VALUE] - self.level})
        names = [*(signal for signal, _ in self.columns), BASE, *anchor.columns]
        return pd.DataFrame(np.c_[terms, anchor].T, names, rows).groupby(level=0).sum().T

    def _features(self, design: Design, rows: Positions) -> Floats:
        if self.scaling:
            return paper.clean(design.levels, rows, self.scaling, self.estimators[2])
        found = design.features.columns.get_indexer(pd.Index(self.columns)) if self.columns else np.array([], int)
        values: Floats = design.features.to_numpy()[rows][:, found] - self.centres
        values[:, found < 0] = 0  # A signal that the plant no longer sends reads as blank.
        return np.nan_to_num(values)

    def record(self) -> Json:
        return {
            "level": self.level,
            "columns": [list(column) for column in self.columns],
            "centres": self.centres,
            "line": asdict(self.line),
            "spread": self.spread,
            "scaling": asdict(self.scaling) if self.scaling else None,
        }

    @classmethod
    def from_record(cls, record: Json, estimators: list[Any]) -> Self:
        return cls(
            record["level"],
            [(signal, taken) for signal, taken in record["columns"]],
            record["centres"],
            Line(**record["line"]),
            record["spread"],
            paper.Scaling(**record["scaling"]) if record["scaling"] else None,
            estimators,
        )


class Fitter:
    """Fits members on the targets known before the hour at position `stop`."""

    def __init__(self, inputs: Inputs, stop: int) -> None:
        self.inputs, self.stop = inputs, stop
        self._cleanings: dict[bool, tuple[paper.Scaling, Any]] = {}

    def rows(self, horizon_h: int) -> Positions:
        return np.flatnonzero(self.inputs.target(horizon_h).notna().to_numpy()[: max(self.stop - horizon_h, 0)])

    def fit(self, names: list[str], horizon_h: int) -> dict[str, Member]:
        """With too few rows, every member is the bare anchor."""
        design, rows = self.inputs.design(horizon_h), self.rows(horizon_h)
        target = np.asarray(self.inputs.target(horizon_h), float)[rows]
        level = float(target.mean()) if len(rows) else 0.0
        features, centres = self._usable_features(design, rows)
        change = target - np.asarray(design.start, float)[rows]
        # Recent hours count for more, and so do calm ones, whose noise is less.
        calm = 1 / np.asarray(design.unrest, float)[rows]
        weights = (
            0.5 ** ((self.stop - rows) / HALF_LIFE_H) * np.minimum(calm / np.median(calm), 2) if len(rows) else calm
        )

        def one(name: str) -> Member:
            if name == DAY_MEAN:
                return Member(level, [(INDEX, "mean 24")], [0.0], Line(0.0, [1.0], [float(np.finfo(float).max)]))
            if name == unfitted(horizon_h) or len(rows) < MIN_TRAINING_ROWS or features.empty:
                return Member(level)
            if name == PAPER:
                return self._fit_paper(horizon_h, rows, target)
            return _fit_ridge(name, features, centres, change, weights, level)

        return {name: one(name) for name in names}

    def _usable_features(self, design: Design, rows: Positions) -> tuple[pd.DataFrame, Series]:
        """The features that move often enough to learn from, centred, and their centres."""
        features = design.features.iloc[rows]
        features = features.loc[:, features.count() >= MIN_READINGS]
        signals, taken = (features.columns.get_level_values(part) for part in (0, 1))
        centres = features.loc[:, taken == LEVEL].median().reindex(features.columns, fill_value=0.0)
        features = features - centres
        # Rolling means leave rounding dust on a constant signal, which must not be scaled up into a feature.
        dust = 1e-9 * self.inputs.ahead.levels.iloc[rows].abs().max().reindex(signals).to_numpy()
        return features.loc[:, (features.abs() > dust).sum() >= MIN_READINGS / 4], centres

    def _fit_paper(self, horizon_h: int, rows: Positions, target: Floats) -> Member:
        levels, ahead = self.inputs.design(horizon_h).levels, horizon_h > 0
        level, spread = float(target.mean()), float(target.std()) or 1.0
        known = self.rows(0)
        if paper.varying(levels.iloc[known]).empty:
            return Member(level)
        if ahead not in self._cleanings:
            self._cleanings[ahead] = paper.fit_cleaning(levels, known)
        scaling, forest = self._cleanings[ahead]
        pair = fit_pair(paper.clean(levels, rows, scaling, forest), (target - level) / spread, paper.GROWTH)
        return Member(level, spread=spread, scaling=scaling, estimators=[*pair, forest])


def _fit_ridge(
    name: str, features: pd.DataFrame, centres: Series, change: Floats, weights: Floats, level: float
) -> Member:
    signals, taken = (features.columns.get_level_values(part) for part in (0, 1))
    # Levels drift, and a line would follow them beyond the range that it saw. Only boosters get them.
    linear = {OWN_HISTORY: signals == INDEX, FIRM_RIDGE: ~taken.isin([LEVEL, FROM_WEEK])}.get(name, taken != LEVEL)
    values = features.to_numpy()[:, linear]
    wildest = WILDEST_CHANGE * np.abs(change).mean()
    change = np.clip(change, -wildest, wildest)
    line = fit_line(values, change, weights, signals[linear] == INDEX, RIDGES.get(name, UNDER_BOOSTERS))
    columns = list(zip(signals[linear], taken[linear], strict=True))
    if name != BOOSTED:
        return Member(level, columns, [0.0] * len(columns), line)
    columns += zip(signals[~linear], taken[~linear], strict=True)
    misses = change - line.intercept - line.terms(values).sum(axis=1)
    spread = float(misses.std()) or 1.0
    pair = fit_pair(features[columns].fillna(0).to_numpy(), np.clip(misses / spread, -5, 5), GROWTH)
    return Member(level, columns, centres[columns].tolist(), line, spread, estimators=pair)
