"""The hand-written numerics against scikit-learn, statsmodels and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import ARDRegression, BayesianRidge

from models.common.relevance import Priors, fit_relevance
from models.phosphorus.serving.kriging import FADING_TICKS, KernelInputs, ResidualCovariance
from models.phosphorus.serving.splines import Splines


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
    whitened = COVARIANCE.whiten(run_of(150), np.column_stack([design, target]))
    expected = sm.GLS(target, design, sigma=KERNEL(run_of(150).clocks)).fit().params
    np.testing.assert_allclose(np.linalg.lstsq(whitened[:, :3], whitened[:, 3])[0], expected, rtol=1e-8)


def test_the_fitted_covariance_is_the_one_that_made_the_residuals():
    fitted = ResidualCovariance.fit(run_of(3000), np.concatenate([drifting(100, seed) for seed in range(30)]))
    lags = run_of(31)[np.array([0, 1, 5, 30])]
    np.testing.assert_allclose(fitted.between(lags, lags)[0], KERNEL(lags.clocks)[0], atol=0.002)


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


def test_splines_recover_a_line_a_bend_one_regime_s_slope_and_an_offset():
    random = np.random.default_rng(0)
    values, regime = random.uniform(-1, 1, (1500, 4)), random.integers(2, size=1500)
    categories = pd.DataFrame({"grade": random.choice(["a", "b"], 1500)})
    line, bend, own, _ = values.T
    log_p = 4 + 0.2 * line + 0.3 * np.abs(bend) - 0.15 * own * regime + 0.1 * (categories["grade"] == "b").to_numpy()
    inputs = KernelInputs(run_of(1500).clocks, values, regime, np.zeros(1500))
    splines = Splines.fit(values, categories, inputs, log_p + random.normal(0, 0.03, 1500), 2, np.zeros(4, bool))
    # Half a unit of each feature in turn, and then the other grade.
    probes = np.vstack([np.zeros(4), 0.5 * np.eye(4), np.zeros(4)])
    for index, expected in enumerate([[0.1, 0.15, 0, 0, 0.1], [0.1, 0.15, -0.075, 0, 0.1]]):
        total = splines.effects(probes, pd.DataFrame({"grade": list("aaaaab")}), np.full(6, index)).sum(axis=1)
        np.testing.assert_allclose(total[1:] - total[0], expected, atol=0.03)
