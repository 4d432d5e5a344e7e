import numpy as np
import pandas as pd
import pytest

from models.permeability.features import prepare
from models.permeability.what_if import FurnacePlanner
from plant.config import Plant
from plant.entries import Event, Range
from plant.errors import InputError
from tasks.furnace_what_if import FurnaceDesk
from tasks.plans import parse_plans


@pytest.fixture(scope="module")
def ask(trained, readings, furnace, cut):
    known = readings[:cut].copy()
    known.loc[known.index[100:105], ["coal_injection_t_h", "flame_temp_c"]] = 55, 2050
    known.loc[known.index[200:205], ["blast_temp_c", "flame_temp_c"]] = 1000, 2075
    planner = FurnacePlanner(trained.model, known, furnace)
    return lambda **settings: planner.what_if(settings)


def test_no_change_is_the_served_forecast(ask, backtest, cut):
    figures = ["horizon_h", "predicted", "lower", "upper", "chance_low", "chance_high"]
    np.testing.assert_allclose(ask().rows[figures], backtest.rows[backtest.rows["time"] == cut][figures])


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


@pytest.mark.parametrize("case", ["plain", "gaps", "after an event", "no flow", "steady coal", "two hours"])
def test_the_last_hour_alone_gets_the_inputs_that_all_hours_give_it(readings, furnace, cut, case):
    known = readings[:cut].tail(2 if case == "two hours" else 400).copy()
    if case == "gaps":
        known.iloc[:-1] = known.iloc[:-1].mask(np.random.default_rng(0).random((399, known.shape[1])) < 0.3)
    elif case == "after an event":
        furnace = furnace.model_copy(update={"events": (Event(at=known.index[-9], kind="recalibration"),)})
    elif case == "no flow":
        known = known.drop(columns="blast_flow_nm3_min")
    elif case == "steady coal":
        known.loc[known.index[-7:], "coal_injection_t_h"] = 38.1
    changed = known.copy()
    changed.loc[cut, known.columns.drop("coal_injection_t_h")] *= 1.02
    last_hour, expected = prepare(known, furnace).last_hour, prepare(changed, furnace)
    designs = last_hour.designs(expected.last_hour.hour.values[0])
    for design, whole in zip(designs, (expected.same_hour, expected.ahead), strict=True):
        assert list(design.named) == list(whole.named)
        for part in ("values", "anchor", "levels", "volatility"):
            found, wanted = (np.asarray(getattr(each, part))[-1] for each in (design, whole))
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)
        # A tree tells zero from rounding dust.
        assert not design.values[0, whole.values[-1] == 0].any()


def test_the_answer_names_the_setting_its_start_and_what_it_breaks(trained, readings, furnace, cut):
    unit = furnace.model_copy(update={"limits": {"coal_injection_t_h": Range(high=20)}})
    windows = pd.DataFrame([{"signal": "coal_injection_t_h", "label": "Coal injection", "low": 10.0, "high": 15.0}])
    desk = FurnaceDesk(Plant(name="Works", timezone="UTC"), unit, trained.model, readings[:cut], windows)
    now, later = readings.loc[cut, "coal_injection_t_h"], cut + pd.Timedelta(hours=5)

    answer = desk.what_if(parse_plans(unit, "coal_injection_t_h=+2"), later)
    row = answer.rows.set_index("horizon_h").loc[4]
    assert (row["coal_injection_t_h"], row["now_coal_injection_t_h"], row["data_age_h"]) == (now + 2, now, 5)
    assert f"coal injection {now + 2:.4g} t/h (now {now:.4g}, usually" in answer.verdict
    assert "5 hours old" in answer.verdict
    assert [tile.value for tile in answer.tiles][::2] == [f"{row['predicted']:.2f}", f"{row['unchanged']:.2f}"]
    limit, window = (item.text for item in answer.attention)
    assert "breaks the plant's own limit" in limit
    assert "is outside 10.0 to 15.0" in window

    refused = desk.what_if(parse_plans(unit, "coal_injection_t_h=70"), later)
    assert "outside the range that BF has run" in refused.verdict
    assert refused.rows["predicted"].isna().all()
    assert not refused.tiles
