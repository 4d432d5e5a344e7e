import numpy as np
import pandas as pd
import pytest

from models.phosphorus.serving.plans import AFTER_BLOW
from models.phosphorus.what_if import MAX_PLANS, what_if
from plant.errors import InputError


def ask(shop, *plans):
    return what_if(shop.training.model, shop.past, shop.unit, pd.DataFrame(plans))


def test_the_route_comes_from_the_grade(shop):
    answer = ask(shop, {"grade": "S235JR"}, {"grade": "L450M"}, {"grade": "X7Ni9"})
    assert answer.rows["regime"].tolist() == ["MP", "LP", "ULP"]
    assert answer.rows["predicted_ppm"].is_monotonic_decreasing
    assert answer.rows["chance_within_limit"].iloc[0] < answer.rows["chance_within_limit"].iloc[-1]
    assert not answer.rows["unfamiliar"].any()
    assert answer.inputs.notna().all(axis=None)
    assert set(answer.similar.query("plan == 3")["grade"]) == {"X7Ni9"}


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
def test_dependent_quantities_and_p_follow_the_plan(shop, signal, low, high, rises, p_rises):
    answer = ask(shop, {"grade": "L450M", signal: low}, {"grade": "L450M", signal: high})
    assert answer.inputs[rises].diff().iloc[1] > 0
    assert answer.similar.groupby("plan")[signal].mean().diff().iloc[1] > 0
    if p_rises is not None:
        assert (answer.rows["predicted_ppm"].diff().iloc[1] > 0) == p_rises


@pytest.mark.parametrize(
    "plan",
    [
        pytest.param({"grade": "new"}, id="grade"),
        pytest.param({"grade": "L450M", "lime_kg": 30_000}, id="amount"),
        pytest.param({"grade": "L450M", "o2_total_nm3": 8700, "o2_main_nm3": 10_300}, id="combination"),
    ],
)
def test_what_was_never_seen_is_marked(shop, plan):
    assert ask(shop, plan).rows["unfamiliar"].all()


@pytest.mark.parametrize("stated", ["all that is known before the blow", "the grade alone"])
def test_intervals_hold_for_the_heats_that_followed(shop, stated):
    later = shop.heats.inputs[shop.heats.inputs["tapped_at"] >= shop.cut].head(300)
    plans = (
        later[["grade"]] if stated == "the grade alone" else later.drop(columns=[*AFTER_BLOW, "age"], errors="ignore")
    )
    rows = what_if(shop.training.model, shop.past, shop.unit, plans).rows
    actual = shop.heats.latest_p_ppm()[later.index].reset_index(drop=True)
    assert 0.82 <= actual.between(rows["lower_ppm"], rows["upper_ppm"])[actual.notna()].mean() <= 0.97
    assert rows["unfamiliar"].mean() < 0.1


@pytest.mark.parametrize(
    ("plans", "message"),
    [
        ([{"lyme_kg": 1}], "no signal 'lyme_kg'"),
        ([{"lime_kg": 1}, {"lime_kg": "lots"}], "Plan 2: lime_kg is lots, not a number from 0 to 60000 kg"),
        ([{"end_temp_c": 16}], "Plan 1: end_temp_c is 16"),
        ([{"lime_kg": np.inf}], "Plan 1: lime_kg is inf"),
        ([], "not 0"),
        ([{"grade": "L450M"}] * (MAX_PLANS + 1), f"between 1 and {MAX_PLANS}"),
    ],
)
def test_a_bad_plan_is_refused(shop, plans, message):
    with pytest.raises(InputError, match=message):
        ask(shop, *plans)
