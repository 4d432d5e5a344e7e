"""The paper's pair of boosters, XGBoost and LightGBM, which always count equally."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.common.contracts import SEED, Floats

NAMES = ("XGBoost", "LightGBM")
PATIENCE = 30


@dataclass(frozen=True)
class Growth:
    rounds: int
    learning_rate: float
    depth: int
    leaf_rows: int
    feature_share: float
    bins: int


def fit_pair(
    features: Floats, target: Floats, growth: Growth, validation: tuple[Floats, Floats] | None = None
) -> list[Any]:
    """With `validation` features and targets, each booster stops at its best round on them."""
    import lightgbm
    import xgboost

    shared = {"learning_rate": growth.learning_rate, "max_depth": growth.depth, "max_bin": growth.bins}
    shared |= {"colsample_bytree": growth.feature_share, "seed": SEED, "nthread": 1}
    leafwise = {"min_data_in_leaf": growth.leaf_rows, "deterministic": True, "force_col_wise": True, "verbose": -1}
    return [
        xgboost.train(
            shared | {"min_child_weight": growth.leaf_rows},
            xgboost.DMatrix(features, target, nthread=1),
            growth.rounds,
            evals=[(xgboost.DMatrix(*validation, nthread=1), "validation")] if validation else None,
            callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)] if validation else None,
            verbose_eval=False,
        ),
        lightgbm.train(
            shared | leafwise,
            lightgbm.Dataset(features, target),
            growth.rounds,
            valid_sets=[lightgbm.Dataset(*validation)] if validation else None,
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)] if validation else None,
        ),
    ]


def predict_each(pair: list[Any], features: Floats) -> Floats:
    """A row a booster."""
    return np.array([pair[0].inplace_predict(features), pair[1].predict(features, num_threads=1)], float)
