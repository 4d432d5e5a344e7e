"""The paper's steps for one segment: Pearson pruning, RFECV, screening of nine families, and tuning of three."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

from models.common.contracts import SEED, Floats, Json
from models.common.metrics import Scores, score
from models.common.pruning import prune
from models.phosphorus.paper.families import FAMILIES, GRIDS, unfitted
from models.phosphorus.paper.segments import Sample
from models.phosphorus.recipe import Choice
from models.phosphorus.scaling import Scaler

MAX_CORRELATION = 0.8
"""The paper's."""
FOLDS = KFold(3, shuffle=True, random_state=SEED)
DROPPED_EACH_STEP = 0.2
QUICK_XGBOOST = {"n_estimators": 25, "learning_rate": 0.3, "importance_type": "total_gain"}
MAX_HEATS = 1500
"""Choices are made on the latest heats. The chosen model is then fitted on all."""
SCORING = "neg_root_mean_squared_error"


@dataclass(frozen=True)
class Selection:
    choice: Choice
    pruned: list[str]
    eliminated: list[str]
    rfecv: dict[int, float]
    """Cross-validated RMSE by number of features."""
    screening: dict[tuple[str, bool], Scores]
    """Cross-validated scores by family, and by whether it was tuned."""


def select(sample: Sample, forced_in: set[str], tolerance_ppm: float) -> Selection:
    """Returns the features, family and parameters that the paper's steps choose, with the record of each step."""
    sample = sample.take(slice(-MAX_HEATS, None)).without_outliers()
    scaled = pd.DataFrame(Scaler.fit(sample.values).scale(sample.values), columns=sample.values.columns)
    std_ppm = float(sample.p_ppm.std()) or 1.0
    target = (sample.p_ppm - sample.p_ppm.mean()) / std_ppm

    ranker = unfitted("XGBoost", len(target)).set_params(**QUICK_XGBOOST)
    ranked = scaled.columns[np.argsort(-ranker.fit(scaled.to_numpy(), target).feature_importances_, kind="stable")]
    pruned = list(prune(scaled.corr(), ranked, MAX_CORRELATION, forced_in))
    left, eliminated, rfecv = scaled.drop(columns=pruned), [], {}
    if left.shape[1] > 1:
        steps = RFECV(ranker, step=DROPPED_EACH_STEP, cv=FOLDS, scoring=SCORING).fit(left.to_numpy(), target)
        eliminated = [name for name in left.columns[~steps.support_] if name not in forced_in]
        rfecv = dict(zip(steps.cv_results_["n_features"], -std_ppm * steps.cv_results_["mean_test_score"], strict=True))
    kept = left.drop(columns=eliminated)
    values = kept.to_numpy()

    def scores(estimator: Any) -> Scores:
        predicted = cross_val_predict(estimator, values, target, cv=FOLDS)
        return score(std_ppm * target, std_ppm * predicted, tolerance=tolerance_ppm)

    estimators = {family: unfitted(family, len(target) - len(target) // FOLDS.n_splits - 1) for family in FAMILIES}
    screening = {(family, False): scores(estimator) for family, estimator in estimators.items()}
    points = {family: _race(estimators[family], grid, values, target) for family, grid in GRIDS.items()}
    for family, point in points.items():
        screening[family, True] = scores(estimators[family].set_params(**point)) if point else screening[family, False]
    family, tuned = _best(screening)
    choice = Choice(family=family, parameters=points[family] if tuned else {}, features=list(kept.columns))
    return Selection(choice, pruned, eliminated, rfecv, screening)


def _race(estimator: Any, grid: list[Json], values: Floats, target: Floats) -> Json:
    """The point of the grid that leads on the first fold, or no parameters if the defaults do."""
    points = [{name: [value] for name, value in point.items()} for point in [{}, *grid]]
    search = GridSearchCV(estimator, points, cv=[next(FOLDS.split(values))], scoring=SCORING, refit=False)
    return dict(search.fit(values, target).best_params_)


def _best(scores: dict[tuple[str, bool], Scores]) -> tuple[str, bool]:
    """The lowest sum of ranks by RMSE, MAE and hit rate. RMSE breaks a tie."""
    ranks = pd.DataFrame([(each.rmse, each.mae, -each.hit_rate) for each in scores.values()]).rank().sum(axis=1)
    return min(zip(ranks, (each.rmse for each in scores.values()), scores, strict=True))[-1]
