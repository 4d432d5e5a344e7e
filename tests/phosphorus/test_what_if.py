import numpy as np
import pandas as pd
import pytest

from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import AFTER_BLOW
from models.phosphorus.training import planner_before


@pytest.fixture(scope="module")
def planner(shop):
    return Planner.of(shop.training.model, shop.past, shop.unit)


def test_the_route_comes_from_the_grade_in_any_case(planner):
    plans = pd.DataFrame({"grade": ["S235JR", "L450M", "X7Ni9", "x7NI9"]})
    planned = planner.estimate(plans)
    assert planned.regime == ["MP", "LP", "ULP", "ULP"]
    assert planned.p_ppm[0] > planned.p_ppm[1] > planned.p_ppm[2] == planned.p_ppm[3]
    assert not planned.estimates.unfamiliar.any()
    assert planner.complete(plans).notna().all(axis=None)


@pytest.mark.parametrize(
    ("signal", "low", "high", "rises", "p_rises"),
    [
        ("lime_kg", 4500, 8000, "slag_kg", False),
        ("hot_metal_p_pct", 0.065, 0.08, "hot_metal_p_pct", True),
        ("end_temp_c", 1635, 1665, "end_temp_c", True),
        ("hot_metal_t", 175, 187, "steel_t", None),
        ("o2_total_nm3", 9000, 10_000, "o2_main_nm3", None),
    ],
)
def test_dependent_quantities_and_p_follow_the_plan(planner, signal, low, high, rises, p_rises):
    plans = pd.DataFrame({"grade": "L450M", signal: [low, high]})
    assert planner.complete(plans)[rises].diff().iloc[1] > 0
    if p_rises is not None:
        assert (np.diff(planner.estimate(plans).p_ppm)[0] > 0) == p_rises


@pytest.mark.parametrize("plan", [{"grade": "new"}, {"grade": "L450M", "o2_total_nm3": 8700, "o2_main_nm3": 10_300}])
def test_a_new_grade_or_combination_is_marked(planner, plan):
    assert planner.estimate(pd.DataFrame([plan])).estimates.unfamiliar.all()


@pytest.mark.parametrize("stated", ["all that is known before the blow", "the grade alone"])
def test_intervals_hold_for_the_heats_that_followed(shop, planner, stated):
    later = shop.heats.inputs[shop.heats.inputs["tapped_at"] >= shop.cut].head(300)
    plans = (
        later[["grade"]] if stated == "the grade alone" else later.drop(columns=[*AFTER_BLOW, "age"], errors="ignore")
    )
    planned, actual = planner.estimate(plans), shop.heats.latest_p_ppm()[later.index]
    held = actual.between(*planned.distribution.interval())
    assert 0.82 <= held[actual.notna()].mean() <= 0.97
    assert planned.estimates.unfamiliar.mean() < 0.1


def test_a_finished_heat_is_planned_from_what_was_known_before_its_blow(shop, planner):
    history, rows = planner.history, np.array([300])
    later = shop.past.labs["known_at"] > history.tapped_at[300] - pd.Timedelta(hours=1)
    spoilt = type(shop.past)(shop.past.inputs, shop.past.labs.assign(p_ppm=shop.past.labs["p_ppm"] * (1 + later)))
    plans = history.records(rows).drop(columns=AFTER_BLOW, errors="ignore")
    first, second = (
        planner_before(each, shop.search.recipe, 250).estimate(plans, rows).quantiles_ppm
        for each in (history, type(history)(spoilt, shop.unit))
    )
    np.testing.assert_array_equal(first, second)
