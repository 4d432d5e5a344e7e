import numpy as np
import pytest
import statsmodels.api as sm

from models.permeability.ridge import RidgeParameters, Ridges

PLAIN = RidgeParameters(penalty=60, limit_sigmas=100, robust=False)


def fit_ridge(x, y, weights, of_index, parameters):
    return Ridges(x, y, weights, of_index).fit(parameters, np.ones(len(of_index), bool))


def test_one_slope_by_hand():
    # |x| is 2 throughout, so σ = 2 and the standardised x is ±1. Σwxy = 3 + 2·1 + 5 + 4·1 = 14, and Σwx² + λ = 8 + 6.
    x, y, weights = np.array([[2.0], [-2], [2], [-2]]), np.array([3.0, -1, 5, -1]), np.array([1.0, 2, 1, 4])
    model = fit_ridge(x, y, weights, np.array([False]), RidgeParameters(6, 100, robust=False))
    assert model.slopes == pytest.approx([14 / 14 / 2])
    assert model.intercept == pytest.approx((2 + 0 + 4 + 0) / 8)


def test_the_index_has_its_own_penalty_as_in_statsmodels():
    random = np.random.default_rng(0)
    x = random.choice([-1.0, 1.0], (200, 3))
    y, weights = x @ [1, -2, 0.5] + random.normal(size=200), random.uniform(0.5, 2, 200)
    root = np.sqrt(weights)
    expected = sm.OLS(y * root, x * root[:, None]).fit_regularized(alpha=np.array([30, 60, 60]) / 200, L1_wt=0).params
    model = fit_ridge(x * [1, 10, 100], y, weights, np.array([True, False, False]), PLAIN)
    np.testing.assert_allclose(model.slopes * [1, 10, 100], expected, rtol=1e-9)


def test_reweighting_comes_to_hubers_estimate():
    random = np.random.default_rng(1)
    x = random.choice([-1.0, 1.0], (400, 1))
    y = 2 * x[:, 0] + random.normal(size=400)
    y[:8] += 40 * x[:8, 0]
    slope = fit_ridge(x, y, np.ones(400), np.array([False]), RidgeParameters(1e-9, 100)).slopes[0]
    huber = sm.RLM(y, x, sm.robust.norms.HuberT(2)).fit(scale_est=lambda _, residuals: residuals.std()).params[0]
    assert slope == pytest.approx(huber, abs=0.002)
    assert sm.OLS(y, x).fit().params[0] > slope + 0.5
