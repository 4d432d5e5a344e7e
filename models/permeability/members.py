"""The members of a blend as they are stored, and how each predicts and explains."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from models.common.boosters import predict_booster
from models.common.contracts import Floats, Positions
from models.common.explanations import BASE, booster_shap
from models.common.stored import Array, Stored
from models.permeability import paper
from models.permeability.design import Design, FeatureKey
from models.permeability.labels import LAST_VALUE
from models.permeability.ridge import LinearModel

type Estimators = Mapping[str, Any]
type Terms = tuple[list[str], Floats]
"""Contributions, a column each, and the signal that each belongs to. A signal may have several."""


class _Boosted(Stored):
    level: float
    """The mean index in training, from which contributions count."""
    boosters: list[str] = Field(default_factory=list)
    """The names of estimators that count equally."""
    booster_scale: float = 1.0
    """The boosters' unit, so that their arithmetic is the same on any index scale."""

    def _boosted(self, features: Floats, estimators: Estimators) -> Floats:
        each = [predict_booster(estimators[name], features) for name in self.boosters]
        return self.booster_scale * np.mean(each, axis=0) if each else np.zeros(len(features))

    def _boosted_terms(self, features: Floats, estimators: Estimators) -> Floats:
        """A column a feature, then the base."""
        terms = np.zeros((len(features), features.shape[1] + 1))
        terms[:, -1] = self.level
        for name in self.boosters:
            terms += self.booster_scale * booster_shap(estimators[name], features) / len(self.boosters)
        return terms


class Anchored(_Boosted):
    """The anchor, plus a linear model of the departure from it, plus boosters on that model's residuals."""

    kind: Literal["anchored"] = "anchored"
    features: list[tuple[str, FeatureKey]] = Field(default_factory=list)
    centres: Array = np.empty(0)
    """What a blank reads as: a level's median in training, and zero for a departure."""
    linear: LinearModel = LinearModel()

    def predict(self, design: Design, rows: Positions, estimators: Estimators) -> Floats:
        """Returns the predictions at the given row positions."""
        features = self._features(design, rows)
        departure = self.linear.intercept + self.linear.terms(features).sum(axis=1)
        return np.asarray(design.start.to_numpy()[rows] + departure + self._boosted(features, estimators))

    def explain(self, design: Design, rows: Positions, estimators: Estimators) -> Terms:
        """Returns contributions that sum to the predictions."""
        features = self._features(design, rows)
        terms = self._boosted_terms(features, estimators)
        terms[:, -1] += self.linear.intercept
        terms[:, : len(self.linear.slopes)] += self.linear.terms(features)
        names = design.anchor.columns.tolist()
        anchor = design.anchor.to_numpy()[rows] - self.level * (np.array(names) == LAST_VALUE)
        return [*(signal for signal, _ in self.features), BASE, *names], np.hstack([terms, anchor])

    def _features(self, design: Design, rows: Positions) -> Floats:
        # A signal that the plant no longer sends reads as blank.
        found = np.array([design.columns.get(feature, -1) for feature in self.features], int)
        return np.nan_to_num(np.where(found < 0, 0, design.values[rows][:, found] - self.centres))


class PaperEnsemble(_Boosted):
    """The paper's boosters, on the cleaned levels of the signals alone."""

    kind: Literal["paper"] = "paper"
    scaling: paper.Scaling
    forest: str

    def predict(self, design: Design, rows: Positions, estimators: Estimators) -> Floats:
        """Returns the predictions at the given row positions."""
        features = paper.clean(design.levels, rows, self.scaling, estimators[self.forest])
        return self.level + self._boosted(features, estimators)

    def explain(self, design: Design, rows: Positions, estimators: Estimators) -> Terms:
        """Returns contributions that sum to the predictions."""
        features = paper.clean(design.levels, rows, self.scaling, estimators[self.forest])
        return [*self.scaling.signals, BASE], self._boosted_terms(features, estimators)


type Member = Annotated[Anchored | PaperEnsemble, Field(discriminator="kind")]
type WeightedMembers = list[tuple[float, Member]]
