"""The ways to set a charge. Each gives the amounts for a case's later heats, having learned from the earlier ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.optimize import differential_evolution
from scipy.special import ndtr
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from benchmarks.charges.judging import Case
from models.advice.charges.adviser import Adviser
from models.advice.windows.adherence import heat_departures
from models.advice.windows.converter import converter_windows
from models.advice.windows.facts import Window
from models.common.contracts import Floats
from models.phosphorus.history import History
from models.phosphorus.recipe import Recipe, usable_features
from models.phosphorus.regimes.clustering import choose_partition
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import AFTER_BLOW
from models.phosphorus.training import planner_before
from plant.config import Converter

OPTIMISED_SHARE = 8
"""SciPy takes one heat at a time, so it is given only every eighth."""
BASIC_OXIDES = {"lime_kg": 0.92, "limestone_kg": 0.53, "dolomite_kg": 0.86}


def champion(case: Case) -> Planner:
    """Returns tuyere's usual model of P, fitted once on the earlier heats. The search for a better one is left out."""
    history, first = History(case.history, case.unit), len(case.earlier)
    p_ppm = history.targets(first)
    rows = np.flatnonzero(np.isfinite(p_ppm))
    cases = history.cases(rows)
    partition = choose_partition(replace(cases, features=usable_features(cases.features, case.unit)), p_ppm[rows], None)
    recipe = Recipe(core="pooled splines", corrected=True, partition=partition[0], choices={})
    return planner_before(history, recipe.dump(), first)


def tuyere(case: Case, planner: Planner, unit: Converter | None = None) -> pd.DataFrame:
    adviser, rows = Adviser.fit(planner, unit or case.unit), case.later.index.to_numpy()
    return adviser.advise(adviser.plans_of(rows), rows).advised.set_axis(case.later.index)


def tuyere_without_miss_price(case: Case, planner: Planner) -> pd.DataFrame:
    return tuyere(case, planner, case.unit.model_copy(update={"prices": case.prices}))


def windows(case: Case, planner: Planner) -> pd.DataFrame:
    """Each amount is moved to the nearer end of its window. A control with a price gets no window, so none has one."""
    unit, earlier = case.unit.model_copy(update={"prices": {"n2_total_nm3": 0}}), len(case.earlier)
    heats = planner.history.inputs
    regimes = pd.Series(
        planner.estimate(heats.groupby("grade").tail(1)).regime, heats.groupby("grade").tail(1)["grade"]
    )
    past = case.history.known_before(case.later["tapped_at"].iloc[0])
    found = converter_windows(past, unit, past.inputs["grade"].map(regimes), {})[Window].assign(label="")
    checks = heat_departures(found, heats.iloc[earlier:], heats["grade"].iloc[earlier:].map(regimes), unit)
    moved = checks.assign(amount=checks["value"].clip(checks["low"], checks["high"]))
    return moved.pivot_table("amount", "row", "signal").reindex_like(case.present).astype(float)


def scipy_on_lightgbm(case: Case, _: Planner) -> pd.DataFrame:
    """LightGBM, tuned on forward folds, sees the plan, a basicity and recent results. Its errors give the chance."""
    heats, controls, first = case.shop.heats, list(case.prices), len(case.earlier)
    log_p = np.log(heats["p_pct"] * 10_000)
    excess = log_p - heats["grade"].map(log_p[:first].groupby(heats["grade"]).mean())
    others = heats.select_dtypes(float).drop(columns=["p_pct", "ar_main_nm3", *AFTER_BLOW, *controls], errors="ignore")
    recent = {f"recent {span}": excess.ewm(halflife=span).mean().shift() for span in (4, 40)}
    table = pd.concat([heats[controls], others.assign(**recent), pd.get_dummies(heats["grade"], dtype=float)], axis=1)
    oxides = np.array([BASIC_OXIDES.get(name, 0) for name in table.columns])
    silicon = [table.columns.get_loc(name) for name in ("hot_metal_t", "hot_metal_si_pct")]

    def with_basicity(values: Floats) -> Floats:
        return np.column_stack([values, np.nan_to_num(values) @ oxides / values[:, silicon].prod(axis=1)])

    known, values = np.flatnonzero(log_p[:first].notna()), table.to_numpy(float)
    grid = {"num_leaves": [4, 12], "n_estimators": [150, 400]}
    search = GridSearchCV(
        LGBMRegressor(learning_rate=0.06, max_bin=63, n_jobs=1, verbose=-1),
        grid,
        scoring="neg_root_mean_squared_error",
        cv=TimeSeriesSplit(2, test_size=400),
    ).fit(with_basicity(values[known]), log_p.iloc[known])
    booster, error, prices = search.best_estimator_.booster_, -search.best_score_, np.array(list(case.prices.values()))

    by_grade = pd.Series(with_basicity(values[:first])[:, -1]).groupby(heats["grade"][:first])
    lowest, highest = by_grade.quantile(0.005), by_grade.quantile(0.995)

    def cost(amounts: Floats, row: int) -> Floats:
        grade, tried = heats["grade"][row], np.tile(values[row], (amounts.shape[1], 1))
        tried[:, : len(controls)] = amounts.T
        tried = with_basicity(tried)
        margin = booster.predict(tried, num_threads=1) - np.log(case.shop.limits_ppm[grade])
        # Trees are flat beyond the basicity that they saw, so the search is kept inside the grade's range.
        beyond = np.abs(np.log(tried[:, -1] / tried[:, -1].clip(lowest[grade], highest[grade])))
        return np.asarray(prices @ amounts + case.miss_price * (ndtr(margin / error) + 10 * beyond))

    places = range(0, len(case.later), OPTIMISED_SHARE)
    options = {"popsize": 8, "maxiter": 15, "polish": False, "vectorized": True, "updating": "deferred", "rng": 0}
    best = [
        differential_evolution(cost, [case.ranges[name][:, at] for name in controls], (first + at,), **options).x
        for at in places
    ]
    return pd.DataFrame(best, case.later.index[places], controls)
