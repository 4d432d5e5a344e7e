import numpy as np
import pytest

from models.permeability.what_if import FurnacePlanner
from plant.errors import InputError


@pytest.fixture(scope="module")
def ask(trained, readings, furnace, cut):
    known = readings[:cut].copy()
    known.loc[known.index[100:105], ["coal_injection_t_h", "flame_temp_c"]] = 55, 2050
    known.loc[known.index[200:205], ["blast_temp_c", "flame_temp_c"]] = 1000, 2075
    planner = FurnacePlanner(trained.model, known, furnace)
    return lambda **settings: planner.what_if(settings)


def test_no_change_is_the_served_forecast(ask, backtest, cut):
    np.testing.assert_allclose(ask().rows["predicted"], backtest.rows[backtest.rows["time"] == cut]["predicted"])


def test_pressures_and_index_follow_a_wind_cut(ask, readings, cut):
    now = readings.loc[cut]
    planned = ask(blast_flow_nm3_min=0.9 * now["blast_flow_nm3_min"]).planned
    assert 0.82 < planned["pressure_drop_kpa"] / now["pressure_drop_kpa"] < 0.89
    drop = planned["blast_pressure_kpa"] - planned["top_pressure_kpa"]
    assert planned["permeability"] == pytest.approx(planned["blast_flow_nm3_min"] / drop, rel=1e-3)


def test_more_coal_cools_the_flame_and_tightens_the_furnace(ask, readings, cut):
    answer = ask(coal_injection_t_h=readings.loc[cut, "coal_injection_t_h"] + 4)
    assert answer.planned["flame_temp_c"] < readings.loc[cut, "flame_temp_c"] - 20
    last = answer.rows.iloc[-1]
    assert last["predicted"] < last["unchanged"]
    assert answer.reasons[-1]["coal_injection_t_h"] < 0


@pytest.mark.parametrize(
    ("settings", "out_of_range", "unfamiliar"),
    [
        ({"coal_injection_t_h": 38}, [], False),
        ({"coal_injection_t_h": 70}, ["coal_injection_t_h"], True),
        ({"blast_flow_nm3_min": 0}, ["blast_flow_nm3_min"], True),
        ({"blast_temp_c": 5000, "coal_injection_t_h": 38}, ["blast_temp_c"], True),
        pytest.param({"coal_injection_t_h": 55}, [], False, id="seen in a trial"),
        pytest.param({"blast_temp_c": 1000, "coal_injection_t_h": 55}, [], True, id="each seen, never together"),
    ],
)
def test_what_the_furnace_never_ran_gets_no_number(ask, settings, out_of_range, unfamiliar):
    answer = ask(**settings)
    assert (answer.out_of_range, answer.unfamiliar) == (out_of_range, unfamiliar)
    assert set(answer.rows[["predicted", "lower", "upper", "chance_in_band"]].isna().stack()) == {unfamiliar}
    assert len(answer.similar) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wind": 1}, "not a control"),
        ({"pressure_drop_kpa": 150}, "not a control"),
        ({"blast_temp_c": float("nan")}, "impossible"),
    ],
)
def test_refusals(ask, settings, message):
    with pytest.raises(InputError, match=message):
        ask(**settings)
