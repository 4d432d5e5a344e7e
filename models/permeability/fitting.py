"""Fits the candidates for one horizon."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Positions
from models.common.folds import learnable
from models.permeability import paper
from models.permeability.design import DAY_MEAN, FROM_WEEK, LEVEL, Design
from models.permeability.features import Inputs
from models.permeability.hours import HOUR, INDEX, Series
from models.permeability.members import Anchored, Member, PaperEnsemble, WeightedMembers
from models.permeability.recipe import Blend, Candidate, baselines
from models.permeability.ridge import LinearModel, RidgeParameters, fit_ridge

RIDGES = {
    Candidate.INDEX_RIDGE: RidgeParameters(30, 3),
    Candidate.FIRM_RIDGE: RidgeParameters(2000, 6),
    Candidate.SPARSE_RIDGE: RidgeParameters(1000, 6, sparse=True),
    Candidate.LIGHT_RIDGE: RidgeParameters(60, 10, robust=False),
    Candidate.BOOSTED_RIDGE: RidgeParameters(1500, 6),
}
BOOSTERS = paper.BoosterParameters(rounds=60, learning_rate=0.05, depth=4, leaf_rows=20, feature_share=0.2, bins=31)
WILDEST_CHANGE = 12
"""In mean changes. A wilder one still pulls the fit, but cannot rule it."""
WILDEST_RESIDUAL_SIGMAS = 5
HALF_LIFE_H = 2500
CALMEST_WEIGHT = 2
MIN_TRAINING_ROWS = 72
MIN_READINGS = 48
"""A newly added sensor counts once it has this many hours."""


class Fitter:
    """Fits members on the targets known before the hour at position `stop`, and keeps their estimators."""

    def __init__(self, inputs: Inputs, stop: int) -> None:
        self.inputs, self.stop = inputs, stop
        self.estimators: dict[str, Any] = {}
        self._scalings: dict[str, paper.Scaling] = {}

    def rows(self, horizon_h: int) -> Positions:
        """Returns the positions of the hours whose target may be learned."""
        times = self.inputs.times
        known_at = (times + horizon_h * HOUR).where(self.inputs.target(horizon_h).notna().to_numpy())
        return np.flatnonzero(learnable(pd.DatetimeIndex(known_at), times[0] + self.stop * HOUR))

    def fit_blend(self, blend: Blend, horizon_h: int) -> WeightedMembers:
        """Returns the blend's fitted members with their weights."""
        return [(blend[name], member) for name, member in self.fit(sorted(blend), horizon_h).items()]

    def fit(self, names: Iterable[Candidate], horizon_h: int) -> dict[Candidate, Member]:
        """Returns each candidate fitted. With too few rows, one that needs a fit is the bare anchor."""
        design, rows = self.inputs.design(horizon_h), self.rows(horizon_h)
        target = np.asarray(self.inputs.target(horizon_h), float)[rows]
        level = float(target.mean()) if len(rows) else 0.0
        features, centres = self._usable_features(design, rows)

        def one(name: Candidate) -> Member:
            if name is Candidate.DAY_MEAN:
                linear = LinearModel(slopes=np.ones(1), limits=np.full(1, np.finfo(float).max))
                return Anchored(level=level, features=[(INDEX, DAY_MEAN)], centres=np.zeros(1), linear=linear)
            if name in baselines(horizon_h) or len(rows) < MIN_TRAINING_ROWS or features.empty:
                return Anchored(level=level)
            if name is Candidate.PAPER:
                return self._fit_paper(horizon_h, rows, target)
            return self._fit_ridge(name, horizon_h, rows, target, features, centres)

        return {name: one(name) for name in names}

    def _usable_features(self, design: Design, rows: Positions) -> tuple[pd.DataFrame, Series]:
        """The features that move often enough to learn from, centred, and their centres."""
        features = design.features.iloc[rows]
        features = features.loc[:, features.count() >= MIN_READINGS]
        signals, keys = (features.columns.get_level_values(part) for part in (0, 1))
        centres = features.loc[:, keys == LEVEL].median().reindex(features.columns, fill_value=0.0)
        features = features - centres
        # Rolling means leave rounding errors on a constant signal, which must not be scaled up into a feature.
        rounding = 1e-9 * self.inputs.ahead.levels.iloc[rows].abs().max().reindex(signals).to_numpy()
        return features.loc[:, (features.abs() > rounding).sum() >= MIN_READINGS / 4], centres

    def _keep(self, boosters: list[Any], name: Candidate, horizon_h: int) -> list[str]:
        named = {f"h{horizon_h}_{name.name.lower()}_{number}": booster for number, booster in enumerate(boosters)}
        self.estimators |= named
        return list(named)

    def _fit_paper(self, horizon_h: int, rows: Positions, target: Floats) -> Member:
        levels, forest = self.inputs.design(horizon_h).levels, "forest_ahead" if horizon_h else "forest_same_hour"
        level, scale = float(target.mean()), float(target.std()) or 1.0
        known = self.rows(0)
        if paper.varying(levels.iloc[known]).empty:
            return Anchored(level=level)
        if forest not in self.estimators:
            self._scalings[forest], self.estimators[forest] = paper.fit_cleaning(levels, known)
        features = paper.clean(levels, rows, self._scalings[forest], self.estimators[forest])
        names = self._keep(paper.BOOSTERS.fit(features, (target - level) / scale), Candidate.PAPER, horizon_h)
        return PaperEnsemble(
            level=level, boosters=names, booster_scale=scale, scaling=self._scalings[forest], forest=forest
        )

    def _fit_ridge(
        self, name: Candidate, horizon_h: int, rows: Positions, target: Floats, features: pd.DataFrame, centres: Series
    ) -> Member:
        design, level = self.inputs.design(horizon_h), float(target.mean())
        change = target - design.start.to_numpy()[rows]
        wildest = WILDEST_CHANGE * np.abs(change).mean()
        change = np.clip(change, -wildest, wildest)
        # Recent hours count for more, and so do calm ones, whose noise is less.
        calm = 1 / design.volatility.to_numpy()[rows]
        weights = 0.5 ** ((self.stop - rows) / HALF_LIFE_H) * np.minimum(calm / np.median(calm), CALMEST_WEIGHT)

        signals, keys = (features.columns.get_level_values(part) for part in (0, 1))
        # Levels drift, and a linear model would follow them beyond the range that it saw. Only boosters get them.
        special = {Candidate.INDEX_RIDGE: signals == INDEX, Candidate.FIRM_RIDGE: ~keys.isin([LEVEL, FROM_WEEK])}
        is_linear = special.get(name, keys != LEVEL)
        values = features.to_numpy()[:, is_linear]
        linear = fit_ridge(values, change, weights, signals[is_linear] == INDEX, RIDGES[name])
        columns = list(zip(signals[is_linear], keys[is_linear], strict=True))
        if name is not Candidate.BOOSTED_RIDGE:
            return Anchored(level=level, features=columns, centres=np.zeros(len(columns)), linear=linear)
        columns += zip(signals[~is_linear], keys[~is_linear], strict=True)
        residuals = change - linear.intercept - linear.terms(values).sum(axis=1)
        scale = float(residuals.std()) or 1.0
        scaled = np.clip(residuals / scale, -WILDEST_RESIDUAL_SIGMAS, WILDEST_RESIDUAL_SIGMAS)
        return Anchored(
            level=level,
            features=columns,
            centres=centres[columns].to_numpy(),
            linear=linear,
            boosters=self._keep(BOOSTERS.fit(features[columns].fillna(0).to_numpy(), scaled), name, horizon_h),
            booster_scale=scale,
        )
