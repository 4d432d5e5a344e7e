"""Phosphorus predictions beside their alternatives: each fitted once before a cut, and scored on the later heats."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFECV
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from benchmarks.automl import flaml_predictions
from benchmarks.installation import Tables
from models.common.contracts import SEED, Floats, Model, silent
from models.phosphorus import system
from models.phosphorus.features import recorded_signals
from models.phosphorus.findings import Regimes
from models.phosphorus.history import History
from models.phosphorus.recipe import MOVING_AVERAGE
from models.phosphorus.scores import metrics_table
from models.phosphorus.serving.booster import weighted_mean
from plant.config import Converter
from plant.records import Heats

COLUMNS = ["method", "segment", "rows", "mae", "rmse", "hit_rate", "coverage", "cpu_s", "search_cpu_s", "train_cpu_s"]
OURS = "tuyere"
STOCK = "paper's recipe, stock libraries"
FOLDS = KFold(10, shuffle=True, random_state=SEED)
SCORING = "neg_root_mean_squared_error"


@dataclass(frozen=True)
class Task:
    """`target_ppm` is blank unless known before the cut, and `later` marks the heats from the cut on."""

    history: History
    target_ppm: pd.Series[float]
    later: pd.Series[bool]


def compare(heats: Heats, unit: Converter, cut: datetime) -> Tables:
    """A row a method and segment, in COLUMNS, with errors in ppm. The segments are "all" and tuyere's regimes.

    `cpu_s` is a method's total. Of tuyere's, `search_cpu_s` is the search and `train_cpu_s` the nightly refit with
    validation and SHAP. The moving average is the one that tuyere reports: by regime, its span fitted before the cut.
    """
    earlier = heats.known_before(cut)
    search, search_cpu_s = _timed(lambda: system.search(earlier, unit, None, silent))
    training, train_cpu_s = _timed(lambda: system.train(earlier, unit, search.recipe, silent))
    ours, predict_cpu_s = _timed(lambda: system.predict(training.model, heats, unit, cut).rows)
    our_cpu_s = search_cpu_s + train_cpu_s + predict_cpu_s

    history = History(heats, unit)
    later = pd.Series(history.tapped_at >= cut)
    task = Task(history, pd.Series(history.p_ppm(pd.Timestamp(cut))).where(history.trainable & ~later), later)
    regimes = list(training.findings[Regimes]["regime"])
    rivals: dict[str, Callable[[], Floats]] = {
        MOVING_AVERAGE: lambda: ours["baseline"].to_numpy(),
        STOCK: lambda: _stock_recipe(task, len(regimes)),
        "FLAML, raw columns": lambda: _flaml_on_raw_columns(task, our_cpu_s),
        "FLAML, tuyere's features": lambda: _flaml_on_our_features(task, training.model, our_cpu_s),
    }

    def scored(method: str, rows: pd.DataFrame, cpu_s: float) -> pd.DataFrame:
        table = metrics_table({method: rows}, OURS, history.p_ppm()[later], regimes, unit)
        return table.assign(method=method, cpu_s=cpu_s)

    tables = [scored(OURS, ours, our_cpu_s).assign(search_cpu_s=search_cpu_s, train_cpu_s=train_cpu_s)]
    for method, rival in rivals.items():
        predicted_ppm, cpu_s = _timed(rival)
        tables.append(scored(method, ours[["segment"]].assign(predicted=predicted_ppm), cpu_s))
    return {"errors": pd.concat(tables, ignore_index=True)[COLUMNS]}


def _timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def _flaml_on_raw_columns(task: Task, cpu_s: float) -> Floats:
    inputs = task.history.inputs
    columns = inputs[recorded_signals(inputs, task.history.unit)].assign(grade=inputs["grade"].astype("category"))
    return flaml_predictions(columns, task.target_ppm, task.later, cpu_s, "mae")


def _flaml_on_our_features(task: Task, model: Model, cpu_s: float) -> Floats:
    """The slag balance, grade and regime, and the lab results and clock readings that our correction draws on."""
    history = task.history
    recent = history.recent(np.arange(len(history)))
    regime = system.regimes(model, history.inputs, history.unit)
    alike_ppm = np.where(regime.to_numpy()[recent.heat] == regime.to_numpy()[:, None], recent.p_ppm, np.nan)
    from_lab = np.column_stack(
        [
            recent.p_ppm[:, :3],
            history.clocks - history.clocks[recent.heat[:, 0]],
            *(weighted_mean(results, keep) for results in (recent.p_ppm, alike_ppm) for keep in (0.7, 0.95)),
        ]
    )
    groups = pd.concat([history.inputs["grade"], regime], axis=1).astype("category")
    columns = pd.concat([history.features, groups, pd.DataFrame(from_lab)], axis=1)
    return flaml_predictions(columns, task.target_ppm, task.later, cpu_s, "mae")


def _stock_recipe(task: Task, k: int) -> Floats:
    """Isolation Forest, winsorizing and K-means++, then a model for each regime. It is given tuyere's K."""
    known = task.target_ppm.notna()
    features = task.history.features.dropna(axis=1, how="all")
    features = features.set_axis(range(features.shape[1]), axis=1)
    features = features.fillna(features[known].median()).dropna(axis=1)
    inlier = IsolationForest(contamination=0.05, random_state=SEED).fit_predict(features[known]) == 1
    kept = features.index[known][inlier]
    features = features.clip(features.loc[kept].quantile(0.005), features.loc[kept].quantile(0.995), axis=1)
    p_ppm = task.target_ppm[kept].clip(*task.target_ppm[kept].quantile([0.005, 0.995]))
    clusters = make_pipeline(StandardScaler(), KMeans(k, n_init=10, random_state=SEED)).fit(features.loc[kept])
    regime = pd.Series(clusters.predict(features))
    predicted_ppm = pd.Series(np.nan, features.index)
    for _, members in features.groupby(regime):
        own = kept.intersection(members.index)
        predicted_ppm[members.index] = _stock_regime(features.loc[own], p_ppm[own], members)
    return predicted_ppm[task.later].to_numpy()


def _stock_regime(features: pd.DataFrame, p_ppm: pd.Series[float], asked: pd.DataFrame) -> Floats:
    """Pearson filter, RFECV, screening of nine default models, and four-point grids for three: all 10-fold."""
    if len(features) < 2 * FOLDS.n_splits:
        return np.full(len(asked), p_ppm.mean())
    features = features.loc[:, features.std() > 0]
    correlation, kept = features.corr().abs(), []
    for name in features.corrwith(p_ppm).abs().sort_values(ascending=False).index:
        if not (correlation.loc[name, kept] > 0.8).any():
            kept.append(name)
    xgboost, forest = XGBRegressor(n_jobs=1, random_state=SEED), RandomForestRegressor(random_state=SEED)
    if len(kept) > 1:
        kept = list(np.array(kept)[RFECV(xgboost, cv=FOLDS, scoring=SCORING).fit(features[kept], p_ppm).support_])
    values, network = features[kept].to_numpy(), _standardised(MLPRegressor(random_state=SEED))
    families = [
        *(_standardised(family()) for family in (KNeighborsRegressor, SVR)),
        make_pipeline(StandardScaler(), ElasticNet()),
        *(family(random_state=SEED) for family in (DecisionTreeRegressor, GradientBoostingRegressor)),
        *(LGBMRegressor(n_jobs=1, random_state=SEED, verbose=-1), forest, xgboost, network),
    ]
    layers = "regressor__mlpregressor__"
    grids = [
        (forest, {"max_depth": [10, None], "max_features": [0.33, 0.66]}),
        (xgboost, {"max_depth": [3, 5], "learning_rate": [0.05, 0.1]}),
        (network, {f"{layers}hidden_layer_sizes": [(32,), (64, 32)], f"{layers}alpha": [0.1, 3]}),
    ]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        finalists = [
            (cross_val_score(each, values, p_ppm, cv=FOLDS, scoring=SCORING).mean(), each) for each in families
        ]
        for family, grid in grids:
            tuned = GridSearchCV(family, grid, cv=FOLDS, scoring=SCORING, refit=False).fit(values, p_ppm)
            finalists.append((tuned.best_score_, clone(family).set_params(**tuned.best_params_)))
        best = max(finalists, key=lambda finalist: finalist[0])[1].fit(values, p_ppm)
    return np.asarray(best.predict(asked[kept].to_numpy()), float)


def _standardised(estimator: Any) -> Any:
    """Inputs and target both, as kernels and networks need."""
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), estimator), transformer=StandardScaler())
