"""Furnace forecasts beside their alternatives: each fitted once before a cut, and scored on the same later hours."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from benchmarks.automl import flaml_predictions
from benchmarks.installation import Tables
from benchmarks.warnings import replay_warnings
from models.common.contracts import SEED, Floats, silent
from models.common.metrics import score
from models.permeability import paper, system
from models.permeability.features import Inputs, prepare
from models.permeability.hours import INDEX, NOT_SIGNALS
from models.permeability.recipe import HORIZONS_H, SERVED, Candidate, segment
from plant.config import Furnace
from plant.records import Readings

COLUMNS = ["period", "method", "segment", "rows", "rmse", "rmse_ratio", "mae", "r2", "coverage", "cpu_s"]


@dataclass(frozen=True)
class Task:
    """One horizon's rows: `later` marks the hours from the cut on, and `target` is blank unless known before it."""

    inputs: Inputs
    horizon_h: int
    later: pd.Series[bool]

    @property
    def target(self) -> pd.Series[float]:
        return self.inputs.target(self.horizon_h).mask(self.later.shift(-self.horizon_h, fill_value=True))

    @property
    def raw(self) -> pd.DataFrame:
        signals = self.inputs.hours.drop(columns=NOT_SIGNALS)
        return signals if self.horizon_h else signals.drop(columns=INDEX)


def compare(readings: Readings, unit: Furnace, cut: datetime) -> Tables:
    """Returns the errors, a row a period, method and horizon, and the record of the warnings over all the data.

    `rmse_ratio` is to persistence. `cpu_s` is a method's total for all horizons: search, fit and predictions, and for
    tuyere also validation, intervals and SHAP. The period "folds before the cut" is tuyere's own search.
    """
    started = time.process_time()
    earlier = readings[readings.index < cut]
    search = system.search(earlier, unit, None, silent)
    model = system.train(earlier, unit, search.recipe.dump(), silent).model
    ours = system.predict(model, readings, unit, cut).rows
    our_cpu_s = time.process_time() - started

    inputs = prepare(readings, unit)
    later = pd.Series(inputs.times >= cut, inputs.times)
    tasks = [Task(inputs, horizon_h, later) for horizon_h in HORIZONS_H]
    share_s = our_cpu_s / len(tasks)
    rivals: dict[str, Callable[[Task], Floats]] = {
        Candidate.PERSISTENCE: lambda task: inputs.design(task.horizon_h).persistence[later].to_numpy(),
        Candidate.DAY_MEAN: lambda task: _day_mean(task)[later].to_numpy(),
        "paper's recipe, stock libraries": _stock_recipe,
        "FLAML, raw columns": lambda task: flaml_predictions(task.raw, task.target, later, share_s, "rmse"),
        "FLAML, tuyere's features": lambda task: _flaml_on_our_features(task, share_s),
    }
    served = [ours[ours["horizon_h"] == task.horizon_h].set_index("time") for task in tasks]
    served = [rows.reindex(inputs.times[later]) for rows in served]
    # A row counts only where there is both a forecast and a last value, and then it counts for every method.
    actuals = [
        inputs.actual(task.horizon_h)[later].where(rows["baseline"].notna())
        for task, rows in zip(tasks, served, strict=True)
    ]

    def scored() -> Iterator[dict[str, object]]:
        for task, rows, actual in zip(tasks, served, actuals, strict=True):
            scores = score(actual, rows["predicted"], interval=(rows["lower"], rows["upper"]))
            yield {"method": SERVED, "segment": segment(task.horizon_h), "cpu_s": our_cpu_s, **asdict(scores)}
        for method, rival in rivals.items():
            started = time.process_time()
            forecasts = [rival(task) for task in tasks]
            cpu_s = time.process_time() - started
            for task, forecast, actual in zip(tasks, forecasts, actuals, strict=True):
                scores = score(actual, forecast)
                yield {"method": method, "segment": segment(task.horizon_h), "cpu_s": cpu_s, **asdict(scores)}

    folds = search.candidates.rename(columns={"candidate": "method"}).assign(period="folds before the cut")
    table = pd.concat([pd.DataFrame(scored()).assign(period="after the cut"), folds], ignore_index=True)
    naive = table["rmse"].where(table["method"] == Candidate.PERSISTENCE).groupby([table["period"], table["segment"]])
    errors = table.assign(rmse_ratio=table["rmse"] / naive.transform("max"))[COLUMNS]
    return {"errors": errors} | replay_warnings(readings, unit)


def _day_mean(task: Task) -> pd.Series[float]:
    """Of the running hours up to the forecast's own, or for the same-hour estimate before it."""
    index = task.inputs.actual(0).shift(0 if task.horizon_h else 1)
    return index.rolling(24, min_periods=1).mean()


def _stock_recipe(task: Task) -> Floats:
    """The published cleaning on the training rows, and default boosters. Later rows are only filled forward."""
    known = task.target.notna()
    cleaned = paper.published_cleaning(task.raw[known])
    cleaned = cleaned.drop(columns=list(paper.redundant(cleaned)))
    pair = [
        ("xgboost", XGBRegressor(n_jobs=1, random_state=SEED)),
        ("lightgbm", LGBMRegressor(n_jobs=1, random_state=SEED, verbose=-1)),
    ]
    pipeline = make_pipeline(StandardScaler(), VotingRegressor(pair)).fit(cleaned.to_numpy(), task.target[known])
    return np.asarray(pipeline.predict(task.raw[cleaned.columns].ffill()[task.later].to_numpy()), float)


def _flaml_on_our_features(task: Task, cpu_s: float) -> Floats:
    design = task.inputs.design(task.horizon_h)
    features = pd.DataFrame(design.values, design.start.index)
    change = flaml_predictions(features, task.target - design.start, task.later, cpu_s, "rmse")
    return change + design.start[task.later].to_numpy()
