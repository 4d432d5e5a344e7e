"""The paper's nine model families: how each is made, tuned, stored and explained."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.common.contracts import SEED, Floats, Json
from models.common.explanations import booster_shap, sampled_shap

FAMILIES = (
    "elastic net",
    "nearest neighbours",
    "decision tree",
    "random forest",
    "gradient boosting",
    "XGBoost",
    "LightGBM",
    "support vector machine",
    "neural network",
)
GRIDS: dict[str, list[Json]] = {
    # The points that tuning tries beside the family's defaults in `_scikit_learn` and `fit_family`.
    "random forest": [{"max_features": 0.5}, {"min_samples_leaf": 10}, {"max_features": 0.5, "min_samples_leaf": 10}],
    "XGBoost": [{"max_depth": 2, "eta": 0.15}, {"max_depth": 3}, {"max_depth": 6, "eta": 0.05}],
    "neural network": [{"alpha": 30}, {"hidden_layer_sizes": 8}, {"hidden_layer_sizes": 8, "alpha": 3}],
}
BOOSTING_ROUNDS = 120


@dataclass(frozen=True)
class Estimator:
    """A fitted native booster or stock estimator, on standardised features and a standardised target."""

    family: str
    fitted: Any

    def predict(self, scaled: Floats) -> Floats:
        if self.family == "XGBoost":
            return np.asarray(self.fitted.inplace_predict(scaled), float)
        if self.family == "LightGBM":
            return np.asarray(self.fitted.predict(scaled, num_threads=1), float)
        return np.asarray(self.fitted.predict(scaled), float)

    def shap(self, scaled: Floats) -> Floats:
        """A column a feature. What they leave of the prediction is the same for every row."""
        if self.family in ("XGBoost", "LightGBM"):
            return booster_shap(self.fitted, scaled)[:, :-1]
        if self.family in ("decision tree", "random forest", "gradient boosting"):
            import shap

            return np.asarray(shap.TreeExplainer(self.fitted).shap_values(scaled, check_additivity=False), float)
        return sampled_shap(self.predict, scaled, np.zeros(scaled.shape[1]))


def fit_family(
    family: str, parameters: Json, scaled: Floats, target: Floats, rounds: int = BOOSTING_ROUNDS
) -> Estimator:
    shared = {"eta": 0.08, "max_bin": 64, "seed": SEED, "nthread": 1}
    if family == "XGBoost":
        import xgboost

        settings = shared | {"max_depth": 4, "subsample": 0.8, "min_child_weight": 5} | parameters
        return Estimator(family, xgboost.train(settings, xgboost.DMatrix(scaled, target, nthread=1), rounds))
    if family == "LightGBM":
        import lightgbm

        settings = shared | {"num_leaves": 12, "verbose": -1, "force_col_wise": True} | parameters
        return Estimator(family, lightgbm.train(settings, lightgbm.Dataset(scaled, target), rounds))
    from sklearn.exceptions import ConvergenceWarning

    # The network's iteration limit is its early stop.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return Estimator(family, _scikit_learn(family, len(target)).set_params(**parameters).fit(scaled, target))


def _scikit_learn(family: str, rows: int) -> Any:
    from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree

    return {
        "elastic net": linear_model.ElasticNet(alpha=0.01),
        "nearest neighbours": neighbors.KNeighborsRegressor(min(10, rows), algorithm="brute"),
        "decision tree": tree.DecisionTreeRegressor(max_depth=6, min_samples_leaf=10, random_state=SEED),
        # Bounded trees keep SHAP at milliseconds a heat.
        "random forest": ensemble.RandomForestRegressor(
            50, max_depth=10, min_samples_leaf=4, max_features=0.33, max_samples=min(rows, 1000), random_state=SEED
        ),
        "gradient boosting": ensemble.GradientBoostingRegressor(max_features=0.33, subsample=0.5, random_state=SEED),
        "support vector machine": svm.SVR(epsilon=0.3, gamma="auto", tol=0.01),
        "neural network": neural_network.MLPRegressor(
            hidden_layer_sizes=24, solver="lbfgs", alpha=10, max_iter=60, random_state=SEED
        ),
    }[family]
