"""XGBoost and LightGBM behind one call each: seeded, on one thread, and imported only when used."""

from typing import Any, Literal

import numpy as np
lazy import lightgbm
lazy import xgboost

from models.common.contracts import SEED, Floats, Json

type Library = Literal["XGBoost", "LightGBM"]

LIBRARIES: tuple[Library, ...] = ("XGBoost", "LightGBM")
PATIENCE_ROUNDS = 30


def fit_booster(
    library: Library,
    parameters: Json,
    features: Floats,
    target: Floats,
    rounds: int,
    validation: tuple[Floats, Floats] | None = None,
) -> Any:
    """Returns the library's native booster. With `validation` features and targets, it stops at its best round."""
    parameters = {"seed": SEED, "nthread": 1} | parameters
    if library == "XGBoost":
        return xgboost.train(
            parameters,
            xgboost.DMatrix(features, target, nthread=1),
            rounds,
            evals=[(xgboost.DMatrix(*validation, nthread=1), "validation")] if validation else None,
            callbacks=[xgboost.callback.EarlyStopping(rounds=PATIENCE_ROUNDS, save_best=True)] if validation else None,
            verbose_eval=False,
        )
    return lightgbm.train(
        {"deterministic": True, "force_col_wise": True, "verbose": -1} | parameters,
        lightgbm.Dataset(features, target),
        rounds,
        valid_sets=[lightgbm.Dataset(*validation)] if validation else None,
        callbacks=[lightgbm.early_stopping(PATIENCE_ROUNDS, verbose=False)] if validation else None,
    )


def predict_booster(booster: Any, features: Floats) -> Floats:
    """Returns the predictions of a native booster of either library."""
    if type(booster).__module__.startswith("xgboost"):
        return np.asarray(booster.inplace_predict(features), float)
    return np.asarray(booster.predict(features, num_threads=1), float)
