import numpy as np
import pandas as pd
import pytest

from models.phosphorus.features import feature_signals, heat_features
from models.phosphorus.limits import calibration
from plant.config import Converter

UNIT = Converter(name="BOF")
HEAT = {
    **{"hot_metal_t": 180, "scrap_t": 40, "steel_t": 200, "hot_metal_si_pct": 0.5, "slag_kg": 25_000},
    **{"lime_kg": 8000, "limestone_kg": 2000, "dolomite_kg": 3000, "raw_dolomite_kg": 1000, "ore_kg": 2000},
    **{"dust_kg": 1000, "al_charge_kg": 100, "fesi_charge_kg": 200, "o2_total_nm3": 10_000},
}


def features(unit=UNIT, without=(), **changes):
    return heat_features(pd.DataFrame([HEAT | changes]).drop(columns=list(without)), unit).iloc[0]


# In kg, from lime, limestone, dolomite, raw dolomite, ore and dust, then from the metal:
# CaO   7200 + 1040 + 1560 + 300 + 20 + 100 = 10220
# MgO    160 +   30 + 1020 + 200 + 10 +  30 =  1450
# Al2O3   40 +   10 +   15 +   3 + 20 +  10 + 100 x 1.8894 = 286.94
# SiO2   160 +   40 +   60 +  15 + 100 + 30 + (900 + 150) x 2.1393 = 2651.3
@pytest.mark.parametrize(
    ("name", "expected"),
    {
        **{"lime_kg_t": 40, "scrap_kg_t": 200, "o2_total_nm3_t": 50, "slag_kg_t": 125, "lime_share": 0.8},
        **{"cao_kg_t": 51.1, "mgo_kg_t": 7.25, "al2o3_kg_t": 1.4347, "sio2_kg_t": 13.2565},
        **{"cao_pct": 40.88, "mgo_pct": 5.8, "al2o3_pct": 1.1478, "sio2_pct": 10.6052, "basicity": 4.4016},
        "binary_basicity": 3.8547,
    }.items(),
)
def test_slag_balance_matches_the_worked_heat(name, expected):
    assert features()[name] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "name", "expected"),
    [
        pytest.param({"steel_t": np.nan}, "lime_kg_t", 39.526, id="unweighed steel is 92% of the charge"),
        pytest.param({"dust_kg": np.nan}, "cao_kg_t", 50.6, id="a blank addition is none"),
        pytest.param({"without": ["slag_kg"]}, "basicity", 4.4016, id="basicity needs no slag weight"),
        pytest.param({"without": ["steel_t", "hot_metal_t"]}, "lime_kg", 8000, id="no weights keeps amounts"),
        pytest.param(
            {"unit": Converter(name="B", fluxes={"lime": {"cao_pct": 80}})}, "cao_kg_t", 47.1, id="the plant's lime"
        ),
        pytest.param(
            {"unit": Converter(name="B", signals={"basicity": "R"}), "basicity": 3.1}, "basicity", 3.1, id="analysed"
        ),
    ],
)
def test_features_follow_what_the_plant_records(changes, name, expected):
    assert features(**changes)[name] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("blank", ["lime_kg", "hot_metal_si_pct"])
def test_basicity_is_unknown_without_its_main_inputs(blank):
    table = heat_features(pd.DataFrame([HEAT, HEAT | {blank: np.nan}], index=[7, 9]), UNIT)
    assert table["basicity"].isna().to_dict() == {7: False, 9: True}


def test_every_feature_is_described_and_neither_p_nor_an_unlisted_column_is_one():
    names = set(features(p_pct=0.01, ladle_p_pct=0.01).index)
    assert names <= set(feature_signals(UNIT))
    assert not names & {"p_pct", "ladle_p_pct"}


def test_calibration_counts_each_band_s_misses_against_a_binomial_range():
    chance = pd.Series([0.005] * 200 + [0.01] * 100 + [0.5] * 10)
    safe, slight, risky = calibration(chance, pd.Series([True] * 9 + [False] * 296 + [True] * 5))
    # Of 200 draws at 0.5%, more than 3 come up with a chance of 1.9%, and more than 4 with 0.35%.
    assert (safe.heats, safe.misses, safe.expected, safe.fewest, safe.most) == (200, 9, pytest.approx(1), 0, 4)
    assert (slight.heats, slight.misses, risky.misses, risky.fewest, risky.most) == (100, 0, 5, 1, 9)
