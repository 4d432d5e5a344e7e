import numpy as np
import pandas as pd
import pytest

from models.permeability import system
from models.permeability.warnings import score_warnings
from tasks.warnings import worded


@pytest.mark.parametrize(
    ("flow", "drop", "kinds"),
    [
        pytest.param(1, 1, set(), id="steady"),
        pytest.param(1, 1.3, {"tight", "high_pressure_drop"}, id="hanging"),
        pytest.param(1, 0.75, {"channelling"}, id="channelling"),
        pytest.param(0.85, 0.85, {"reduced_wind"}, id="wind cut"),
        pytest.param(0, 0, {"no_forecast"}, id="stopped"),
    ],
)
def test_kinds(trained, readings, furnace, cut, flow, drop, kinds):
    known = readings[:cut].copy()
    known.iloc[-3:] = known.iloc[-72:].median().to_numpy()
    known.loc[cut, ["blast_flow_nm3_min", "pressure_drop_kpa", "blast_pressure_kpa"]] *= [flow, drop, drop]
    known.loc[cut, "permeability"] *= flow / drop if drop else 0
    assert set(system.predict(trained.model, known, furnace, cut).warnings["kind"]) == kinds


def test_a_band_warning_gives_its_reasons(backtest, furnace):
    assert backtest.warnings.query("kind == 'tight'")["reasons"].map(len).max() == 3
    worded_tight = worded(backtest, furnace).warnings.query("kind == 'tight'")
    assert worded_tight["message"].str.contains(r"Pushing it down: [A-Z][\w ]+ \(-\d").any()


def test_the_record_of_warnings():
    times = pd.date_range("2024-01-01", periods=168, freq="h", tz="UTC", name="time")
    index = np.full(168, 10.0)
    index[[19, 20, 21, 60, 100]] = [9.2, 8, 8, 12, 10.9]
    hours = pd.DataFrame({"permeability": index, "state": "running", "band_low": 9.0, "band_high": 11.0}, times)
    # Three hours early for the first event; the wrong side for the second, and so a false alarm; and another.
    warnings = pd.DataFrame({"issued_at": times[[17, 18, 59, 130, 131]], "kind": "tight"})
    assert score_warnings(hours, warnings).to_numpy().tolist() == [
        ["model", 2, 1, 3, 2],
        ["plain threshold", 2, 1, 1, 1],
    ]
    assert score_warnings(hours.iloc[:0], pd.DataFrame())["events"].tolist() == [0, 0]
