import numpy as np
import pandas as pd
import pytest

from models.common.drift import error_drift, measure_drift
from simulator.chance import Chance
from templates.sentences import say

TIMES = pd.date_range("2025-01-01", periods=3000, freq="h", tz="UTC")
RECENT_FROM = TIMES[-168]
RECENT = TIMES >= RECENT_FROM
NOISE = pd.Series(Chance(0, len(TIMES)).wander("noise", 1, 3), TIMES)

SIGNALS = {
    "unchanged": (NOISE, "stable"),
    "shifted": (NOISE + 2 * RECENT, "drifted"),
    "one spike": (NOISE.mask(TIMES[-5] == TIMES, 1e9), "stable"),
    "an infinite value": (NOISE.mask(TIMES[-5] == TIMES, np.inf), "stable"),
    "eight rows": ((NOISE + 9 * RECENT).mask(TIMES[-160] <= TIMES), "too few rows"),
    "a new sensor": (NOISE.where(RECENT), "too few rows"),
    "constant": (NOISE * 0 + 0.1, "constant"),
    "empty": (NOISE * np.nan, "no data"),
    "gone blank": (NOISE.mask(RECENT), "no data"),
}


@pytest.mark.parametrize(("values", "status"), SIGNALS.values(), ids=SIGNALS)
def test_each_signal_gets_a_status_a_reason_and_finite_limits(values, status):
    [test] = measure_drift(values.to_frame("x"), RECENT_FROM)
    assert test.status == status
    assert np.isfinite([test.shift, test.limit]).all()
    assert "–" not in say("models.drift", test=test)


@pytest.mark.parametrize("memory_h", [10, 200])
def test_thirty_stable_autocorrelated_signals_rarely_alarm(memory_h):
    alarms = 0
    for seed in range(20):
        chance = Chance(seed, len(TIMES))
        frame = pd.DataFrame({f"s{i}": chance.wander(f"s{i}", 1, memory_h) for i in range(30)}, TIMES)
        alarms += any(test.status == "drifted" for test in measure_drift(frame, RECENT_FROM))
    assert alarms <= 1


ERRORS = {
    "unchanged": (NOISE, "stable"),
    "doubled": (NOISE * (1 + RECENT), "drifted"),
    "biased": (NOISE - 1.5 * RECENT, "drifted"),
    "smaller": (NOISE * (1 - 0.9 * RECENT), "stable"),
    "a bias that went away": (NOISE + 2 * ~RECENT, "stable"),
    "none": (NOISE.iloc[:0], "no data"),
}


@pytest.mark.parametrize(("errors", "status"), ERRORS.values(), ids=ERRORS)
def test_errors_drift_only_when_they_get_worse(errors, status):
    assert error_drift(errors, RECENT_FROM).status == status
