import numpy as np
import pandas as pd
import pytest

from models.common.contracts import Predictions, Training
from models.common.folds import forward_blocks
from models.common.intervals import Spread
from models.common.metrics import score
from models.common.promotion import beats, contest, promotion
from models.common.residuals import Residuals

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


def test_forward_blocks_are_the_last_rows_in_order_after_their_warm_up():
    blocks = forward_blocks(np.arange(0, 20, 2), 2, test_rows=5, warm_up_rows=2)
    assert [block.tolist() for block in blocks] == [[6, 8], [10, 12, 14], [16, 18]]


def test_intervals_cover_nine_in_ten_after_the_errors_triple_and_ignore_later_errors():
    def interval(scaled):
        return Spread(Residuals.of(TIMES + pd.Timedelta(hours=1), scaled).quantiles(TIMES)).interval()

    residuals = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 3], 2000)
    lower, upper = interval(residuals)
    assert 0.88 < np.mean(((lower <= residuals) & (residuals <= upper))[2500:]) < 0.92
    np.testing.assert_array_equal(interval(np.r_[residuals[:2500], np.zeros(1500)])[0][:2501], lower[:2501])


def test_an_interval_from_19_residuals_runs_from_the_least_to_the_greatest():
    residuals = Residuals.of(TIMES[:19][::-1], np.arange(19.0))
    np.testing.assert_allclose(Spread(residuals.quantiles(TIMES[18:19])).interval(), [[0], [18]], atol=1e-9)


def test_the_incumbent_stays_unless_clearly_beaten():
    random = np.random.default_rng(0)
    incumbent = random.exponential(size=1000)
    assert beats(incumbent * 0.9, incumbent)
    assert not beats(incumbent * 0.999, incumbent)
    assert sum(beats(random.permutation(incumbent), incumbent) for _ in range(20)) == 0


@pytest.mark.parametrize(
    ("gain", "defenders", "winner"), [(0.01, [None], "b"), (0.01, [None, "a"], "a"), (1, ["a"], "b")]
)
def test_a_defender_holds_against_a_slight_lead(gain, defenders, winner):
    loss = np.random.default_rng(0).uniform(5, 15, 300)
    assert contest({"a": loss, "b": loss - gain}, defenders).winner == winner


@pytest.mark.parametrize(
    ("predicted", "rmse", "ground"),
    [(1, 1, "passed"), (np.nan, 1, "not_finite"), (np.inf, 1, "not_finite"), (1, 2, "worse_than_baseline")],
)
def test_a_refit_must_be_finite_and_near_its_baseline(predicted, rmse, ground):
    validation = Predictions(pd.DataFrame({"predicted": [1, predicted]}), pd.DataFrame({"base": [1, predicted]}))
    metrics = pd.DataFrame({"segment": "all", "served": [True, False], "rmse": [rmse, 1]})
    assert promotion(Training(None, validation, metrics, pd.DataFrame(), {}), has_champion=True).ground == ground
