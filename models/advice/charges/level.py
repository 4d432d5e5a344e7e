"""What a whole plan tells about P beyond what the champion draws from it.

The champion learns from finished heats, where the slag's weight tells how much iron was burnt. Before the blow only the
planned oxygen and ore hint at that. So its errors on plans are regressed on their signals (stacking; Wolpert 1992).
In a shop where nothing is left to find, the slopes vanish.
"""

from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from models.common.relevance import Priors, fit_relevance
from models.common.stored import Array, Stored

MOST_DEVIATIONS = 4
MOST_OWN_SLOPES = 10
"""Further grades, the rarer ones, have only the slopes that all share."""
MOST_BLANK = 0.1
"""Signals offset each other, so a plan is corrected only if its blanks hold less than this share of the slopes."""


class LevelCorrection(Stored):
    signals: list[str]
    spread: Array
    means: dict[str, Array]
    slopes: dict[str, Array]
    """Both by grade. A slope is in log P for a standard deviation."""
    narrowing: float
    """The spread of the errors after the correction, over that before."""

    @classmethod
    def fit(cls, plans: pd.DataFrame, grade: pd.Series[str], errors: Floats) -> Self:
        """Returns the correction for these errors in log P. `plans` holds numbers alone."""
        means = plans.groupby(grade).mean().fillna(plans.mean())
        departures = plans.sub(means.reindex(grade).set_axis(plans.index))
        departures = departures.loc[:, (departures.std() > 1e-9) & (departures.notna().mean() > 0.9)]
        scores = _scores(departures.to_numpy(float), departures.std().to_numpy())
        errors = errors - pd.Series(errors).groupby(grade.to_numpy()).transform("mean").to_numpy()
        own = grade.value_counts().index[:MOST_OWN_SLOPES]
        design = np.hstack([scores, *(scores * (grade == name).to_numpy()[:, None] for name in own)])
        is_own = (np.arange(design.shape[1]) >= scores.shape[1]).astype(np.intp)
        posterior = fit_relevance(design, errors, Priors(is_own, np.zeros(2), np.ones(2)), rounds=15)
        shared, *by_grade = np.split(posterior.weights, len(own) + 1)
        more = dict(zip(own, by_grade, strict=True))
        return cls(
            signals=list(departures.columns),
            spread=departures.std().to_numpy(),
            means={name: means.loc[name, departures.columns].to_numpy(float) for name in means.index},
            slopes={name: shared + more.get(name, 0) for name in means.index},
            narrowing=min(float(np.sqrt(posterior.noise_variance / max(errors.var(), 1e-9))), 1),
        )

    def __call__(self, plans: pd.DataFrame, grade: list[str]) -> tuple[Floats, Floats]:
        """Returns what to add to each plan's log P, and the factor on its spread."""
        none = np.zeros(len(self.signals))
        means, slopes = (np.array([by.get(name, none) for name in grade]) for by in (self.means, self.slopes))
        departures = plans.reindex(columns=self.signals).to_numpy(float) - means
        whole = (slopes**2 * np.isnan(departures)).sum(axis=1) < MOST_BLANK * (slopes**2).sum(axis=1)
        return whole * (_scores(departures, self.spread) * slopes).sum(axis=1), np.where(whole, self.narrowing, 1)


def _scores(departures: Floats, spread: Floats) -> Floats:
    return np.asarray(np.clip(np.nan_to_num(departures / spread), -MOST_DEVIATIONS, MOST_DEVIATIONS))
