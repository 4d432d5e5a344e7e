import numpy as np
import pandas as pd
import pytest

from models.common.quality import odd_values, sensor_faults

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
    assert [(each.kind, each.count, each.since) for each in faults] == [
        (kind, n, TIMES[at]) for kind, n, at in expected
    ]


@pytest.mark.parametrize(("value", "is_fault"), [(0, False), (95.5, False), (1180, False), (1.62, True), (98.37, True)])
def test_a_control_that_rests_at_a_round_value_is_no_fault(value, is_fault):
    hours = pd.DataFrame({"coal": np.r_[LIVELY[:380], [value] * 20]}, TIMES)
    assert bool(sensor_faults(hours, TIMES[350], {"coal"})) == is_fault
    assert sensor_faults(hours, TIMES[350])


@pytest.mark.parametrize(
    ("usual", "value", "expected"),
    [
        (LIVELY, -0.23, ["negative"]),
        (LIVELY, 900, ["far too high"]),
        (LIVELY, 0, ["zero or far too low"]),
        (LIVELY, 60, []),
        pytest.param(LIVELY - 100, -12, [], id="swings through zero"),
        pytest.param(np.where(LIVELY > 100, LIVELY, 0), 0, [], id="often left out"),
    ],
)
def test_odd_values(usual, value, expected):
    found = odd_values(pd.Series([*usual, value]), signed=False)
    assert {kind: list(np.flatnonzero(rows)) for kind, rows in found.items() if rows.any()} == {
        kind: [400] for kind in expected
    }


def test_heats_may_share_a_tap_time_and_hold_text():
    heats = pd.DataFrame({"lime_kg": np.r_[LIVELY[:390], [7] * 10], "grade": "X70"}, TIMES[:200].repeat(2))
    assert [fault.kind for fault in sensor_faults(heats, TIMES[150])] == ["frozen"]
