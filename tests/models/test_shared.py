import numpy as np
import pandas as pd
import pytest

from models.common.contracts import Predictions, Training
from models.common.intervals import recent_spread
from models.common.metrics import score
from models.common.promotion import beats, sanity_failure
from models.common.splits import forward_folds

TIMES = pd.date_range("2026-01-01", periods=4000, freq="h", tz="UTC")


def test_scores_match_a_hand_calculation():
    scores = score([1, 2, 3, np.nan], [2, 2, 1, 5], tolerance=2, interval=([0, 0, 0, 0], [2, 2, 2, 2]))
    expected = {
        "rows": 3,
        "rmse": (5 / 3) ** 0.5,
        "mae": 1,
        "r2": -1.5,
        "bias": -1 / 3,
        "hit_rate": 2 / 3,
        "coverage": 2 / 3,
    }
    assert vars(scores) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_fold_trains_only_on_targets_known_before_its_first_test_row(seed):
    known_at = TIMES + pd.to_timedelta(np.random.default_rng(seed).exponential(20, len(TIMES)), "h")
    folds = forward_folds(TIMES, known_at, 4, 0.4)
    assert [len(fold.test) for fold in folds] == [400] * 4
    assert all(known_at[fold.train].max() < TIMES[fold.test].min() for fold in folds)


def test_intervals_cover_nine_in_ten_after_the_errors_triple_and_ignore_later_errors():
    residuals = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 3], 2000)
    known_at = TIMES + pd.Timedelta(hours=1)
    lower, upper = recent_spread(known_at, residuals, TIMES, 300).interval()
    assert 0.88 < np.mean(((lower <= residuals) & (residuals <= upper))[2300:]) < 0.92
    altered, _ = recent_spread(known_at, np.r_[residuals[:2500], np.zeros(1500)], TIMES, 300).interval()
    np.testing.assert_array_equal(altered[:2501], lower[:2501])


def test_the_incumbent_stays_unless_clearly_beaten():
    random = np.random.default_rng(0)
    incumbent = random.exponential(size=1000)
    assert beats(incumbent * 0.9, incumbent)
    assert not beats(incumbent * 0.999, incumbent)
    assert sum(beats(random.permutation(incumbent), incumbent) for _ in range(20)) == 0


@pytest.mark.parametrize("column", ["predicted", "predicted_ppm"])
@pytest.mark.parametrize(
    ("predicted", "rmse", "failure"),
    [(1, 1, ""), (np.nan, 1, "not finite"), (np.inf, 1, "not finite"), (1, 2, "2.00 times the naive")],
)
def test_a_refit_must_be_finite_and_near_its_baseline(column, predicted, rmse, failure):
    validation = Predictions(pd.DataFrame({column: [1, predicted]}), pd.DataFrame({"base": [1, predicted]}))
    metrics = pd.DataFrame({"segment": "all", "served": [True, False], "rmse": [rmse, 1]})
    found = sanity_failure(Training(None, validation, metrics, pd.DataFrame(), {}))
    assert failure in found if failure else not found
