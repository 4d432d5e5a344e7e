import numpy as np
import pandas as pd
import pytest

from models.common.quality import sensor_faults

TIMES = pd.date_range("2024-01-01", periods=400, freq="h", tz="UTC")
LIVELY = np.random.default_rng(0).normal(100, 5, 400)
BLANK = np.full(400, np.nan)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param(LIVELY, [], id="healthy"),
        pytest.param(np.r_[LIVELY[:390], [7] * 10], [("frozen", 10, 390)], id="frozen"),
        pytest.param(np.r_[LIVELY[:100], [7] * 10, LIVELY[110:]], [], id="frozen long ago"),
        pytest.param(np.r_[LIVELY[:370], [7] * 10, BLANK[:20]], [("frozen then blank", 30, 370)], id="then blank"),
        pytest.param(np.r_[LIVELY[:380], BLANK[:20]], [("blank", 20, 380)], id="dead"),
        pytest.param(BLANK, [("blank", 400, 0)], id="all blank"),
        pytest.param(np.r_[BLANK[:380], LIVELY[:20]], [("new", 20, 380)], id="new"),
        pytest.param(np.r_[np.repeat(LIVELY[:20], 10), [7] * 200], [], id="set-point"),
        pytest.param(np.where(LIVELY > 108, LIVELY, 0) * (np.arange(400) < 300), [], id="flux that is mostly zero"),
        pytest.param(np.where(np.arange(400) % 24 == 0, LIVELY, np.nan), [], id="daily analysis"),
    ],
)
def test_faults(values, expected):
    faults = sensor_faults(pd.DataFrame({"signal": values}, TIMES), TIMES[350])
    assert faults[["problem", "count", "since"]].to_numpy().tolist() == [[p, n, TIMES[at]] for p, n, at in expected]


def test_a_stopped_furnace_has_no_frozen_sensors():
    hours = pd.DataFrame({"flow": np.r_[LIVELY[:380], [0] * 20], "state": ["running"] * 380 + ["stopped"] * 20}, TIMES)
    assert sensor_faults(hours, TIMES[350]).empty


def test_heats_may_share_a_tap_time_and_hold_text():
    heats = pd.DataFrame({"lime_kg": np.r_[LIVELY[:390], [7] * 10], "grade": "X70"}, TIMES[:200].repeat(2))
    assert sensor_faults(heats, TIMES[150])["problem"].tolist() == ["frozen"]
