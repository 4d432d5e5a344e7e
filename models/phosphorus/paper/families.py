"""The paper's nine model families: how each is made, tuned, stored and explained."""

from typing import Any

import numpy as np
lazy import shap
lazy from lightgbm import LGBMRegressor
lazy from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
lazy from xgboost import XGBRegressor

from models.common.boosters import LIBRARIES, predict_booster
from models.common.contracts import SEED, Floats, Json
from models.common.explanations import booster_shap

TREES = ("decision tree", "random forest", "gradient boosting")
FAMILIES = ("elastic net", "nearest neighbours", *TREES, *LIBRARIES, "support vector machine", "neural network")
GRIDS: dict[str, list[Json]] = {
    # The points that tuning tries beside the family's defaults.
    "random forest": [{"max_features": 0.5}, {"min_samples_leaf": 10}, {"max_features": 0.5, "min_samples_leaf": 10}],
    "XGBoost": [{"max_depth": 2, "learning_rate": 0.3}, {"max_depth": 3}, {"max_depth": 5, "learning_rate": 0.1}],
    "neural network": [{"alpha": 30}, {"hidden_layer_sizes": 8}, {"hidden_layer_sizes": 8, "alpha": 3}],
}
SHAP_PERMUTATIONS = 2
"""Each is also run backwards, which makes the values exact up to interactions of two features."""


def unfitted(family: str, rows: int) -> Any:
    """Returns the family's scikit-learn estimator for standardised features and a standardised target."""
    boosting: Json = {"n_estimators": 60, "learning_rate": 0.15, "max_bin": 32, "random_state": SEED, "n_jobs": 1}
    return {
        "elastic net": linear_model.ElasticNet(alpha=0.01),
        "nearest neighbours": neighbors.KNeighborsRegressor(min(10, rows), algorithm="brute"),
        "decision tree": tree.DecisionTreeRegressor(max_depth=6, min_samples_leaf=10, random_state=SEED),
        # Bounded trees keep SHAP at milliseconds a heat.
        "random forest": ensemble.RandomForestRegressor(
            25, max_depth=10, min_samples_leaf=4, max_features=0.33, max_samples=min(rows, 1000), random_state=SEED
        ),
        "gradient boosting": ensemble.GradientBoostingRegressor(
            n_estimators=50, learning_rate=0.2, max_features=0.33, subsample=0.5, random_state=SEED
        ),
        "XGBoost": XGBRegressor(max_depth=4, subsample=0.8, min_child_weight=5, **boosting),
        "LightGBM": LGBMRegressor(num_leaves=12, verbose=-1, force_col_wise=True, **boosting),
        "support vector machine": svm.SVR(epsilon=0.3, gamma="auto", tol=0.01),
        # The loose tolerance is the early stop. An iteration limit would warn, and no filter is safe among threads.
        "neural network": neural_network.MLPRegressor(
            hidden_layer_sizes=24, solver="lbfgs", alpha=10, tol=0.005, max_iter=2000, random_state=SEED
        ),
    }[family]


def fit_family(family: str, parameters: Json, scaled: Floats, target: Floats) -> Any:
    """Returns the fitted estimator in the form that is stored: a native booster, or a stock estimator."""
    fitted = unfitted(family, len(target)).set_params(**parameters).fit(scaled, target)
    return fitted.get_booster() if family == "XGBoost" else fitted.booster_ if family == "LightGBM" else fitted


def predict_family(family: str, fitted: Any, scaled: Floats) -> Floats:
    """Returns the standardised predictions."""
    return predict_booster(fitted, scaled) if family in LIBRARIES else np.asarray(fitted.predict(scaled), float)


def explain_family(family: str, fitted: Any, scaled: Floats) -> Floats:
    """Returns SHAP values, a column a feature. What they leave of the prediction is the same for every row."""
    if family in LIBRARIES:
        return booster_shap(fitted, scaled)[:, :-1]
    if family in TREES:
        return np.asarray(shap.TreeExplainer(fitted).shap_values(scaled), float)
    width = scaled.shape[1]
    explainer = shap.PermutationExplainer(fitted.predict, np.zeros((1, width)), seed=SEED)
    return np.asarray(explainer(scaled, max_evals=SHAP_PERMUTATIONS * (2 * width + 1), silent=True).values, float)
