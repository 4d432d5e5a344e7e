"""Fits the candidates for one horizon."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from models.common.contracts import Floats, Positions
from models.permeability import paper
from models.permeability.design import DAY_MEAN, FROM_WEEK, LEVEL
from models.permeability.features import Inputs
from models.permeability.hours import INDEX
from models.permeability.members import Anchored, Member, PaperEnsemble, WeightedMembers
from models.permeability.recipe import Blend, Candidate, baselines
from models.permeability.ridge import LinearModel, RidgeParameters, Ridges

RIDGES = {
    Candidate.INDEX_RIDGE: RidgeParameters(30, 3),
    Candidate.FIRM_RIDGE: RidgeParameters(2000, 6),
    Candidate.SPARSE_RIDGE: RidgeParameters(1000, 6, sparse=True),
    Candidate.LIGHT_RIDGE: RidgeParameters(60, 10, robust=False),
    Candidate.BOOSTED_RIDGE: RidgeParameters(1500, 6),
}
BOOSTERS = paper.BoosterParameters(rounds=15, learning_rate=0.2, depth=4, leaf_rows=20, feature_share=0.2, bins=31)
"""Sixty rounds of a quarter of this step took nearly twice as long, for at most 0.3% less error on forward folds."""
WILDEST_CHANGE = 12
"""In mean changes. A wilder one still pulls the fit, but cannot rule it."""
WILDEST_RESIDUAL_SIGMAS = 5
HALF_LIFE_H = 2500
CALMEST_WEIGHT = 2
MIN_TRAINING_ROWS = 72
MOST_TRAINING_ROWS = 2 * 365 * 24
"""An older hour would have under 1% of a new one's weight."""
MIN_READINGS = 48
"""A newly added sensor counts once it has this many hours."""


class Fitter:
    """Fits members on the targets known before the hour at position `stop`, and keeps their estimators."""

    def __init__(self, inputs: Inputs, stop: int) -> None:
        self.inputs, self.stop = inputs, stop
        self.estimators: dict[str, Any] = {}
        self._cleaned: dict[str, tuple[paper.Scaling, Floats]] = {}

    def rows(self, horizon_h: int) -> Positions:
        """Returns the positions of the hours whose target is learned."""
        known = self.inputs.target(horizon_h).to_numpy()[: max(self.stop - horizon_h, 0)]
        return np.flatnonzero(~np.isnan(known))[-MOST_TRAINING_ROWS:]

    def fit_blend(self, blend: Blend, horizon_h: int) -> WeightedMembers:
        """Returns the blend's fitted members with their weights."""
        return [(blend[name], member) for name, member in self.fit(sorted(blend), horizon_h).items()]

    def fit(self, names: Iterable[Candidate], horizon_h: int) -> dict[Candidate, Member]:
        """Returns each candidate fitted. With too few rows, one that needs a fit is the bare anchor."""
        sample = _Sample(self, horizon_h)

        def one(name: Candidate) -> Member:
            if name is Candidate.DAY_MEAN:
                linear = LinearModel(slopes=np.ones(1), limits=np.full(1, np.finfo(float).max))
                return Anchored(level=sample.level, features=[(INDEX, DAY_MEAN)], centres=np.zeros(1), linear=linear)
            if name in baselines(horizon_h) or len(sample.rows) < MIN_TRAINING_ROWS or not sample.usable.names:
                return Anchored(level=sample.level)
            return self._fit_paper(sample) if name is Candidate.PAPER else self._fit_ridge(name, sample)

        return {name: one(name) for name in names}

    def _keep(self, boosters: list[Any], name: Candidate, horizon_h: int) -> list[str]:
        named = {f"h{horizon_h}_{name.name.lower()}_{number}": booster for number, booster in enumerate(boosters)}
        self.estimators |= named
        return list(named)

    def _fit_paper(self, sample: _Sample) -> Member:
        levels, forest = sample.design.levels, "forest_ahead" if sample.horizon_h else "forest_same_hour"
        if forest not in self.estimators:
            if paper.varying(levels.iloc[self.rows(0)]).empty:
                return Anchored(level=sample.level)
            scaling, self.estimators[forest] = paper.fit_cleaning(levels, self.rows(0))
            self._cleaned[forest] = scaling, paper.clean(levels, np.arange(self.stop), scaling, self.estimators[forest])
        (scaling, features), scale = self._cleaned[forest], float(sample.target.std()) or 1.0
        boosters = paper.BOOSTERS.fit(features[sample.rows], (sample.target - sample.level) / scale)
        names = self._keep(boosters, Candidate.PAPER, sample.horizon_h)
        return PaperEnsemble(level=sample.level, boosters=names, booster_scale=scale, scaling=scaling, forest=forest)

    def _fit_ridge(self, name: Candidate, sample: _Sample) -> Member:
        ridges, (names, values, centres, departures) = sample.ridges, sample.usable
        weekly = np.array([key == FROM_WEEK for _, key in names[:departures]], bool)
        special = {Candidate.INDEX_RIDGE: ridges.of_index, Candidate.FIRM_RIDGE: ~weekly}
        used = special.get(name, np.ones(departures, bool))
        linear = ridges.fit(RIDGES[name], used)
        if name is not Candidate.BOOSTED_RIDGE:
            features = list(compress(names, used))
            return Anchored(level=sample.level, features=features, centres=np.zeros(len(features)), linear=linear)
        values = np.where(np.isnan(values), 0, values)
        residuals = ridges.target - linear.intercept - linear.terms(values).sum(axis=1)
        scale = float(residuals.std()) or 1.0
        boosters = BOOSTERS.fit(values, np.clip(residuals / scale, -WILDEST_RESIDUAL_SIGMAS, WILDEST_RESIDUAL_SIGMAS))
        kept = self._keep(boosters, name, sample.horizon_h)
        return Anchored(
            level=sample.level, features=names, centres=centres, linear=linear, boosters=kept, booster_scale=scale
        )


class _Usable(NamedTuple):
    """The features that move often enough to learn from, less their centres."""

    names: list[tuple[str, str]]
    values: Floats
    centres: Floats
    departures: int
    """So many come before the levels, which drift. A ridge would follow a level beyond the range that it saw."""


class _Sample:
    """One horizon's training rows, and what its candidates share."""

    def __init__(self, fitter: Fitter, horizon_h: int) -> None:
        self.horizon_h, self.design, self.rows = horizon_h, fitter.inputs.design(horizon_h), fitter.rows(horizon_h)
        self.target = np.asarray(fitter.inputs.target(horizon_h), float)[self.rows]
        self.level = float(self.target.mean()) if len(self.rows) else 0.0
        self._fitter = fitter

    @cached_property
    def usable(self) -> _Usable:
        largest = self._fitter.inputs.ahead.levels.iloc[self.rows].abs().max().to_dict()
        columns, centres = {}, []
        for signal, key in sorted(self.design.named, key=lambda feature: feature[1] == LEVEL):
            values = self.design.named[signal, key][self.rows]
            known = values[~np.isnan(values)]
            if len(known) < MIN_READINGS:
                continue
            centre = np.median(known) if key == LEVEL else 0.0
            # Rolling means leave rounding errors on a constant signal, which must not be scaled up into a feature.
            if np.count_nonzero(np.abs(known - centre) > 1e-9 * largest.get(signal, np.nan)) >= MIN_READINGS / 4:
                columns[signal, key] = values - centre
                centres.append(centre)
        departures = sum(key != LEVEL for _, key in columns)
        return _Usable(list(columns), np.array(list(columns.values())).T, np.array(centres), departures)

    @cached_property
    def ridges(self) -> Ridges:
        change = self.target - self.design.start.to_numpy()[self.rows]
        wildest = WILDEST_CHANGE * np.abs(change).mean()
        # Recent hours count for more, and so do calm ones, whose noise is less.
        calm, age_h = 1 / self.design.volatility.to_numpy()[self.rows], self._fitter.stop - self.rows
        weights = 0.5 ** (age_h / HALF_LIFE_H) * np.minimum(calm / np.median(calm), CALMEST_WEIGHT)
        names, values, _, departures = self.usable
        of_index = np.array([signal == INDEX for signal, _ in names[:departures]], bool)
        return Ridges(values[:, :departures], np.clip(change, -wildest, wildest), weights, of_index)
