import numpy as np
import pytest

from models.permeability.what_if import what_if
from plant.errors import InputError


@pytest.fixture
def ask(trained, readings, furnace, cut):
    return lambda **settings: what_if(trained.model, readings[:cut], furnace, settings)


def test_no_change_is_the_served_forecast(ask, backtest, cut):
    np.testing.assert_allclose(ask().rows["predicted"], backtest.rows[backtest.rows["issued_at"] == cut]["predicted"])


def test_pressures_and_index_follow_a_wind_cut(ask, readings, cut):
    now = readings.loc[cut]
    planned = ask(blast_flow_nm3_min=0.9 * now["blast_flow_nm3_min"]).inputs.iloc[0]
    assert 0.82 < planned["pressure_drop_kpa"] / now["pressure_drop_kpa"] < 0.89
    drop = planned["blast_pressure_kpa"] - planned["top_pressure_kpa"]
    assert planned["permeability"] == pytest.approx(planned["blast_flow_nm3_min"] / drop, rel=1e-3)


def test_more_coal_cools_the_flame_and_tightens_the_furnace(ask, readings, cut):
    answer = ask(coal_injection_t_h=readings.loc[cut, "coal_injection_t_h"] + 4)
    assert answer.inputs["flame_temp_c"][0] < readings.loc[cut, "flame_temp_c"] - 20
    last = answer.rows.iloc[-1]
    assert last["predicted"] < last["unchanged"]
    assert "Coal injection" in last["reasons"]


@pytest.mark.parametrize(("coal", "unfamiliar"), [(38, False), (80, True)])
def test_says_when_a_setting_was_never_seen(ask, coal, unfamiliar):
    answer = ask(coal_injection_t_h=coal)
    assert set(answer.rows["unfamiliar"]) == {unfamiliar}
    assert len(answer.similar) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wind": 1}, "not a control"),
        ({"pressure_drop_kpa": 150}, "not a control"),
        ({"blast_temp_c": 5000}, "impossible"),
        ({"blast_temp_c": float("nan")}, "impossible"),
        ({"blast_flow_nm3_min": 0}, "off blast"),
    ],
)
def test_refusals(ask, settings, message):
    with pytest.raises(InputError, match=message):
        ask(**settings)
