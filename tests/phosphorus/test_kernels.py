"""The hand-written numerics against scikit-learn, statsmodels and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import ARDRegression, BayesianRidge

from models.common.relevance import Priors, fit_relevance
from models.phosphorus.scaling import column_quantiles
from models.phosphorus.serving.kriging import FADING_TICKS, UNSEEN_DRIFT, KernelInputs, ResidualCovariance
from models.phosphorus.serving.splines import Pilot, Splines


def run_of(count):
    """Consecutive heats of one regime and grade, with no features."""
    return KernelInputs(
        np.arange(count, dtype=float)[:, None], np.zeros((count, 1)), np.zeros(count, int), np.zeros(count)
    )


# A heat's own noise, and drift that fades over 6 and 200 heats. Matérn ½ is the exponential correlation.
COVARIANCE = ResidualCovariance(variances=np.array([0.01, 0, 0.004, 0, 0.006, 0, 0, 0, 0, 0, 0]), clock=0)
KERNEL = WhiteKernel(0.01) + 0.004 * Matern(FADING_TICKS[1], nu=0.5) + 0.006 * Matern(FADING_TICKS[3], nu=0.5)


def drifting(count, seed):
    return np.linalg.cholesky(KERNEL(run_of(count).clocks)) @ np.random.default_rng(seed).normal(size=count)


def test_kriging_equals_a_gaussian_process():
    run, residuals, known = run_of(60), drifting(60, 0), np.array([55, 54, 50, 41, 20, 3])
    process = GaussianProcessRegressor(KERNEL, optimizer=None).fit(run.clocks[known], residuals[known])
    mean, std = process.predict(run.clocks[[58]], return_std=True)
    padded = np.r_[known, 0][None], np.r_[residuals[known], np.nan][None]
    np.testing.assert_allclose(COVARIANCE.krige(run[np.array([58])], run, *padded), [mean, std**2], rtol=1e-6)


def test_whitening_gives_generalised_least_squares():
    design = np.random.default_rng(0).normal(size=(150, 3))
    target = design @ [0.1, 0, -0.2] + drifting(150, 1)
    whitened, _ = COVARIANCE.whiten(run_of(150), np.column_stack([design, target]))
    expected = sm.GLS(target, design, sigma=KERNEL(run_of(150).clocks)).fit().params
    np.testing.assert_allclose(np.linalg.lstsq(whitened[:, :3], whitened[:, 3])[0], expected, rtol=1e-8)


def test_the_fitted_covariance_is_the_one_that_made_the_residuals():
    run, residuals = run_of(3000), np.concatenate([drifting(100, seed) for seed in range(30)])
    fitted = ResidualCovariance.rough(run, residuals).refined(run, residuals)
    lags = run_of(31)[np.array([0, 1, 5, 30])]
    np.testing.assert_allclose(
        fitted.between(lags, lags)[0], KERNEL(lags.clocks)[0] + 0.01 * UNSEEN_DRIFT.sum(), atol=0.002
    )


@pytest.mark.parametrize(
    ("groups", "stock"),
    [
        ([0, 0, 0, 0], BayesianRidge(fit_intercept=False, tol=1e-10, lambda_1=0, lambda_2=0)),
        ([0, 1, 2, 3], ARDRegression(fit_intercept=False, tol=1e-10, lambda_1=0, lambda_2=0)),
    ],
)
def test_the_grouped_ridge_agrees_with_scikit_learn_at_both_extremes(groups, stock):
    random = np.random.default_rng(0)
    design = random.normal(size=(40, 4))
    target = design @ [0.5, -0.3, 0.25, 0.2] + random.normal(0, 0.4, 40)
    count = max(groups) + 1
    posterior = fit_relevance(design, target, Priors(np.array(groups), np.zeros(count), np.ones(count)), 100)
    stock.fit(design, target)
    np.testing.assert_allclose(posterior.weights, stock.coef_, rtol=1e-4)
    np.testing.assert_allclose(posterior.covariance, stock.sigma_, rtol=1e-3)
    assert posterior.noise_variance == pytest.approx(1 / stock.alpha_, rel=1e-4)


def test_column_quantiles_equal_numpy_s():
    values = np.random.default_rng(0).normal(size=(30, 3))
    values[::4, 1] = values[1:, 2] = np.nan
    np.testing.assert_allclose(column_quantiles(values, [0, 0.3, 1]), np.nanquantile(values, [0, 0.3, 1], axis=0))


def test_splines_recover_a_line_a_bend_one_regime_s_slope_an_offset_and_a_product():
    random = np.random.default_rng(0)
    values, regime = random.uniform(-1, 1, (1500, 4)), random.integers(2, size=1500)
    categories = pd.DataFrame({"grade": random.choice(["a", "b"], 1500)})
    line, bend, own, other = values.T
    log_p = 4 + 0.2 * line + 0.3 * np.abs(bend) - 0.15 * own * regime + 0.1 * (categories["grade"] == "b").to_numpy()
    inputs = KernelInputs(run_of(1500).clocks, values, regime, np.zeros(1500))
    pilot = Pilot.fit(inputs, categories, log_p + 0.4 * line * other + random.normal(0, 0.03, 1500))
    splines = Splines.fit(values, categories, inputs, pilot, 2, np.zeros(4, bool))
    # Half a unit of each feature in turn, the other grade, and half a unit of both features of the product.
    probes = np.vstack([np.zeros(4), 0.5 * np.eye(4), np.zeros(4), [0.5, 0, 0, 0.5]])
    for index, expected in enumerate([[0.1, 0.15, 0, 0, 0.1, 0.2], [0.1, 0.15, -0.075, 0, 0.1, 0.2]]):
        effects = splines.effects(probes, pd.DataFrame({"grade": list("aaaaaba")}), np.full(7, index))
        np.testing.assert_allclose((effects[1:] - effects[0]).sum(axis=1), expected, atol=0.03)
        # The two features share the product's 0.1 equally.
        np.testing.assert_allclose(effects[-1, [0, 3]], [0.15, 0.05], atol=0.015)
