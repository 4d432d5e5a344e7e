import numpy as np
import pytest
import statsmodels.api as sm

from models.advice.effects import HALF_LIVES, DriftFilter, Effect, earlier_mean, estimate, recent_history, regress
from simulator.chance import Chance

ROWS = 600
CHANCE = Chance(1, ROWS)
HOURS = 2.0 * np.arange(ROWS)
CONFOUNDERS = np.column_stack([CHANCE.normal("silicon"), CHANCE.normal("temperature")])
TREATMENTS = CONFOUNDERS + np.column_stack([CHANCE.normal("lime"), CHANCE.normal("argon")])
OUTCOME = TREATMENTS @ [-0.5, 0.2] + CONFOUNDERS @ [1, 2] + CHANCE.wander("drift", 1, 50) + CHANCE.normal("noise", 0.5)


def test_an_earlier_mean_by_hand():
    assert earlier_mean(np.array([3.0, 6, 9, 100]), half_life=1) == pytest.approx([0, 3, 5, 51 / 7])


def test_the_effects_are_those_of_generalised_least_squares_in_statsmodels():
    terms = np.column_stack([TREATMENTS, np.ones(ROWS), CONFOUNDERS])
    age = np.arange(ROWS)[:, None] - np.arange(ROWS)
    whitening = np.eye(ROWS)
    for weight, half_life in zip(DriftFilter.fit(OUTCOME, terms).weights[0], HALF_LIVES, strict=True):
        decay = np.tril(0.5 ** (abs(age) / half_life), -1)
        whitening[1:] -= weight * decay[1:] / decay[1:].sum(axis=1, keepdims=True)
    reference = sm.GLS(OUTCOME, terms, sigma=np.linalg.inv(whitening.T @ whitening)).fit()
    effects = estimate(OUTCOME, TREATMENTS, CONFOUNDERS, HOURS)
    assert effects.sizes == pytest.approx(reference.params[:2], rel=1e-5)
    assert effects.sizes == pytest.approx([-0.5, 0.2], abs=0.06)
    assert effects.free_share == pytest.approx([0.5, 0.5], abs=0.12)


def test_the_covariance_is_the_cluster_jackknife_of_statsmodels():
    blocks = np.arange(ROWS) // 20
    reference = sm.OLS(OUTCOME, TREATMENTS).fit("qr", "cluster-crv3", {"groups": blocks})
    effects = regress(OUTCOME, TREATMENTS, blocks, 0, TREATMENTS)
    # statsmodels multiplies by (blocks - 1) / blocks.
    assert effects.covariance * 29 / 30 == pytest.approx(reference.cov_params(), rel=1e-5)
    assert effects.contrast(np.array([1.0, -1])).size == pytest.approx(reference.t_test([1, -1]).effect[0])


def test_an_interval_from_the_t_table():
    effect = Effect(size=-3, error=1, freedom=10)
    assert (effect.low, effect.high) == pytest.approx((-4.812, -1.188), abs=1e-3)
    assert Effect(-1.812, 1, 10).z_score == pytest.approx(-1.645, abs=1e-3)


def test_lime_added_because_p_was_high_keeps_its_true_effect():
    chance = Chance(0, 12_000)
    cause, lime = chance.wander("poor lime", 0.12, 200) + chance.normal("noise", 0.1), chance.normal("scatter", 0.05)
    log_p, lately = np.zeros(chance.length), 0.0
    for heat in range(chance.length):
        lime[heat] += 0.6 * lately
        log_p[heat] = cause[heat] - 0.7 * lime[heat]
        lately += 0.1 * (log_p[heat] - lately)
    held = recent_history(log_p, lime, np.empty((chance.length, 0)))
    assert np.polyfit(lime, log_p, 1)[0] > 0
    assert estimate(log_p, lime[:, None], held, np.arange(chance.length)).sizes[0] == pytest.approx(-0.7, abs=0.05)
