"""The advice, judged by what following it would do in shops whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from benchmarks.charges.judging import PRICES, Case
from benchmarks.charges.shops import Habits, second_shop
from models.advice.charges.adviser import Adviser, Status
from models.advice.charges.fitting import fit_charge_model
from models.advice.charges.totals import Totals
from models.phosphorus.features import heat_features
from models.phosphorus.history import History
from plant.config import Converter
from plant.entries import Grade, Range
from plant.errors import NotEnoughData

PLAN = {"grade": "DC04", "hot_metal_si_pct": 0.55, "hot_metal_p_pct": 0.1, "hot_metal_t": 115.0, "dolomite_kg": 2200.0}


def advise(adviser, rows):
    return adviser.advise(adviser.plans_of(rows), rows)


def learned(heats, prices):
    unit = Converter(name="BOF", prices=prices)
    return fit_charge_model(heats.drop(columns=["p_pct", "lab_at"]), 1e4 * heats["p_pct"].to_numpy(), unit)


@pytest.mark.parametrize("priced", ["lime", "four"])
def test_under_feedback_it_wins_most_of_the_saving_with_fewer_misses(priced, request):
    trained = request.getfixturevalue(priced)
    case = trained.case
    ours = case.score(advise(trained.adviser, trained.later).advised.set_axis(trained.later))
    assert ours["share_of_best"] > 0.75
    assert ours["misses_in_1000"] < case.score(case.present)["misses_in_1000"]


def test_the_effect_of_lime_is_the_true_one_although_crews_add_it_when_p_is_high(lime):
    rows = lime.later[:300]
    choices = lime.adviser.set_out(lime.adviser.plans_of(rows), rows).choices
    usual = pd.DataFrame({"lime_kg": choices.usual[:, 0]}, rows)
    true = np.log(lime.case.shop.true_p_ppm(1.1 * usual) / lime.case.shop.true_p_ppm(usual))
    assert choices.effect(0.1 * choices.usual[:, None])[0].mean() == pytest.approx(true.mean(), rel=0.15)


def test_without_prices_it_saves_lime_and_misses_no_more(lime):
    advice = advise(Adviser.fit(lime.planner, lime.under(prices={}).unit), lime.later)
    case = lime.case
    ours = case.score(advice.advised.set_axis(lime.later))
    assert ours["materials_saved"] > 0
    assert ours["misses_in_1000"] <= case.score(case.present)["misses_in_1000"]
    saved_t = (advice.usual - advice.advised)["lime_kg"] / 1000
    pd.testing.assert_series_equal(advice.rows["saving"], saved_t, check_names=False, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_every_limit_holds_at_once_for_each_heats_own_hot_metal(four, seed):
    random, rows = np.random.default_rng(seed), four.later[50 * seed : 50 * seed + 50]
    limits = {
        "basicity": Range(low=random.uniform(2.8, 3.3), high=random.uniform(4, 5)),
        "lime_share": Range(high=random.uniform(0.85, 0.95)),
        "mgo_kg_t": Range(low=random.uniform(5, 7)),
        "lime_kg": Range(high=random.uniform(5000, 7000)),
    }
    own = Grade(p_max_pct=0.012, limits={"basicity": Range(high=3.6), "ar_total_nm3": Range(low=130)})
    adviser = four.under(limits=limits, grades=four.case.unit.grades | {"DC04": own})
    advice = advise(adviser, rows)
    heats = adviser.planner.complete(adviser.plans_of(rows).assign(**advice.advised))
    values = heat_features(heats, adviser.unit).assign(**advice.advised).join(heats["grade"])
    given = values[advice.advised["lime_kg"].notna()]
    assert len(given) > 30
    for heat in given.to_dict("records"):
        for name, limit in adviser.unit.limits_for(heat["grade"]).items():
            assert (limit.low or 0) - 1e-6 <= heat[name] <= (limit.high or np.inf) + 1e-6, name


def test_it_stays_among_the_charges_that_the_grade_has_run_even_when_misses_are_free(four):
    rows = four.later[:200]
    adviser = four.under(prices=PRICES["four"] | {"miss": 0}, grades={"default": Grade(p_max_pct=0.2)})
    advised = advise(adviser, rows).advised.set_axis(rows).dropna()
    lowest = four.case.earlier.groupby("grade")[list(PRICES["four"])].min().loc[four.case.later["grade"][advised.index]]
    assert (advised.to_numpy() >= lowest.to_numpy() - 1e-6).all()
    assert four.case.beyond_practice(advised).max() < 0.05
    # Each has been that low, but never all on one heat.
    assert not (advised.to_numpy() < 1.05 * lowest.to_numpy() + 1).all(axis=1).any()


def test_the_search_finds_what_scipy_finds(four):
    advice = advise(four.adviser, four.later[:12])
    for at in np.flatnonzero(advice.rows["status"].iloc[advice.answered] == Status.CHEAPEST):
        choices = advice.situation.choices[at : at + 1]
        spread = np.linalg.norm(choices.root[0], axis=0)

        def cost(scaled, choices=choices, spread=spread):
            move = (scaled * spread)[None, None]
            return (choices.cost(move) + 4000 * choices.chance(move)).item() / 100

        bounds = {
            "type": "ineq",
            "fun": lambda x, c=choices, s=spread: np.minimum(c.slack[0], 99) - c.normals[0] @ (x * s),
        }
        assert (
            cost(advice.moves[at] / spread) < minimize(cost, np.zeros(4), method="SLSQP", constraints=bounds).fun + 0.1
        )


def test_a_heats_advice_uses_nothing_from_its_blow_on(lime):
    row, heats = lime.later[40], lime.case.history
    inputs, labs = heats.inputs.copy(), heats.labs.copy()
    inputs.loc[row, ["lime_kg", "end_temp_c", "slag_kg", "steel_t"]] *= [1.3, 1.02, 1.2, 0.97]
    inputs.loc[row + 1 :, ["lime_kg", "hot_metal_si_pct"]] *= 1.5
    labs.loc[labs["known_at"] > inputs["tapped_at"][row] - pd.Timedelta(hours=1), "p_ppm"] *= 3
    history = History(replace(heats, inputs=inputs, labs=labs), lime.case.unit)
    changed = Adviser.fit(replace(lime.planner, history=history), lime.case.unit)
    rows = lime.later[35:45]
    before, after = (each.review(rows)[["advised", "usual", "chance_advised"]] for each in (lime.adviser, changed))
    pd.testing.assert_frame_equal(before[:6], after[:6])
    assert before["usual"][6:].tolist() != after["usual"][6:].tolist()


def test_more_silicon_more_p_and_a_dearer_miss_each_ask_for_more_lime(lime):
    plans = pd.DataFrame([PLAN, PLAN | {"hot_metal_si_pct": 0.7}, PLAN | {"hot_metal_p_pct": 0.11}])
    usual, silicon, phosphorus = lime.adviser.advise(plans).advised["lime_kg"]
    dearer = lime.under(prices={"lime_kg": 0.12, "miss": 12_000}).advise(plans[:1]).advised["lime_kg"][0]
    assert usual < min(silicon, phosphorus, dearer)
    assert usual % 10 == 0
    assert lime.adviser.advise(plans[:1]).advised["lime_kg"][0] == usual


def test_where_no_charge_is_safe_it_gives_the_least_risky_and_not_the_cheapest(lime):
    adviser = lime.under(grades={"default": Grade(p_max_pct=0.004)})
    advice = adviser.advise(pd.DataFrame([PLAN]))
    curve = adviser.curve(advice, "lime_kg")
    assert advice.rows["status"][0] == Status.LEAST_RISKY
    assert advice.advised["lime_kg"][0] == pytest.approx(curve["amount"][curve["chance_over_limit"].idxmin()], rel=0.01)
    assert advice.advised["lime_kg"][0] > advice.usual["lime_kg"][0]


@pytest.mark.parametrize(
    ("settings", "plan", "status", "limits"),
    [
        ({"limits": {"basicity": Range(high=1.5)}}, {}, Status.NO_ROOM, ["basicity"]),
        ({"grades": {}}, {}, Status.NO_P_LIMIT, []),
        ({}, {"grade": "NEW"}, Status.NEW_GRADE, []),
        ({}, {"hot_metal_si_pct": 3.5}, Status.OUT_OF_REACH, []),
    ],
)
def test_there_is_no_number_without_grounds(lime, settings, plan, status, limits):
    advice = lime.under(**settings).advise(pd.DataFrame([PLAN | plan]))
    assert (advice.rows["status"][0], advice.rows["limits"][0]) == (status, limits)
    assert advice.advised.join(advice.rows[["predicted_ppm", "saving"]]).isna().all(axis=None)


def test_a_limit_that_the_plan_itself_breaks_is_named(lime):
    advice = lime.under(limits={"dolomite_kg": Range(high=2000)}).advise(pd.DataFrame([PLAN]))
    assert (advice.rows["status"][0], advice.rows["limits"][0]) == (Status.CHEAPEST, ["dolomite_kg"])


@pytest.fixture(scope="module")
def free_hand():
    return Case(second_shop(12, Habits(argon_power=0)), PRICES["four"]).earlier[:1500]


@pytest.mark.parametrize(
    ("change", "untold"),
    [
        (lambda heats: {"ar_total_nm3": heats.groupby("grade")["ar_total_nm3"].transform("median")}, ["ar_total_nm3"]),
        (lambda heats: {"ar_total_nm3": (300 * heats["hot_metal_si_pct"]).round()}, ["ar_total_nm3"]),
        (lambda heats: {"ar_total_nm3": np.nan}, ["ar_total_nm3"]),
        (lambda heats: {"dolomite_kg": heats["limestone_kg"] / 2}, ["limestone_kg", "dolomite_kg"]),
        # Crews stir harder on a heat that they can see is going badly.
        (lambda heats: {"ar_total_nm3": heats["ar_total_nm3"] * heats["p_pct"] * 200}, ["ar_total_nm3"]),
        (lambda _: {}, []),
    ],
    ids=["set by grade", "set by silicon", "not recorded", "two in step", "seems to raise P", "does nothing"],
)
def test_a_control_needs_a_trial_only_if_the_data_cannot_tell_its_effect(free_hand, change, untold):
    assert learned(free_hand.assign(**change(free_hand)), PRICES["four"]).needs_trial == untold


def test_a_control_that_needs_a_trial_stays_as_planned(lime):
    unit = lime.under(prices={"lime_kg": 0.12, "ar_total_nm3": 0.9, "miss": 4000}).unit
    adviser = Adviser(lime.adviser.model.model_copy(update={"needs_trial": ["ar_total_nm3"]}), lime.planner, unit)
    review = adviser.review(lime.later[:5])
    assert [row[1] for row in review["advised"]] == pytest.approx([row[1] for row in review["charged"]])


def test_when_no_control_can_be_told_the_plan_stands_with_its_chance(lime):
    heats = replace(lime.case.history, inputs=lime.case.history.inputs.assign(ar_total_nm3=120.0))
    unit = lime.under(prices={"ar_total_nm3": 0.9}).unit
    adviser = Adviser.fit(replace(lime.planner, history=History(heats, unit)), unit)
    advice = adviser.advise(pd.DataFrame([PLAN | {"ar_total_nm3": 120.0}]))
    assert (advice.rows["status"][0], advice.advised["ar_total_nm3"][0]) == (Status.NEEDS_TRIAL, 120)
    assert 0 < advice.rows["chance_over_limit"][0] < 0.5


def test_a_grade_that_never_records_a_control_borrows_the_practice_of_another(free_hand):
    argon = free_hand["ar_total_nm3"].where(free_hand["grade"] != "DC04")
    assert learned(free_hand.assign(ar_total_nm3=argon), PRICES["four"]).like_grade["DC04"] == "DP780"


def test_limestone_cools_the_bath_and_fluxes_make_slag(free_hand):
    following = learned(free_hand, PRICES["four"]).following
    assert following["end_temp_c"] == pytest.approx([0, -0.003, 0, 0], abs=0.001)
    assert following["slag_kg"] == pytest.approx(1.25 * np.array([0.9, 0.52, 0.6, 0]), abs=0.1)


def test_too_few_heats_or_no_lime_are_refused_with_the_remedy(lime):
    early = replace(lime.planner, trained_until=lime.case.earlier["tapped_at"][60])
    with pytest.raises(NotEnoughData, match="needs 100 analysed heats, and there are 61"):
        Adviser.fit(early, lime.case.unit)
    with pytest.raises(NotEnoughData, match=r"no heat has dust_kg on record.*converters.BOF.prices"):
        Adviser.fit(lime.planner, lime.under(prices={"dust_kg": 1}).unit)


def test_totals_worked_by_hand():
    unit = Converter(name="BOF", prices={"lime_kg": 0.1, "ar_total_nm3": 1, "miss": 1000})
    heats = pd.DataFrame(
        {
            "tapped_at": pd.date_range("2024-01-01", periods=3, tz="UTC"),
            "signals": [["lime_kg", "ar_total_nm3"]] * 3,
            "charged": [[6000, 100], [7000, 100], [5000, 130]],
            "advised": [[5000, 100], [4000, 100], [6000, 100]],
            "chance_charged": [0.0, 0.0, 0.3],
            "chance_advised": [0.02, 0.02, 0.02],
            "chance_gap_error": [-0.01, -0.01, 0.06],
        }
    )
    totals = Totals.of(heats, unit)
    # The days gave away 1, 3 and -1 t: a variance of 4 a day, and 12 for the three.
    assert (totals.flux_t.value, totals.flux_t.margin) == pytest.approx((3, 1.645 * 12**0.5), rel=0.001)
    misses = totals.avoidable_misses
    assert (misses.value, misses.margin) == pytest.approx((0.24, 1.645 * (0.09 + 0.04**2) ** 0.5), rel=0.001)
    assert (totals.materials.value, totals.money.value) == pytest.approx((330, 570))


def test_the_totals_of_later_heats_are_near_their_true_values(lime):
    review, case = lime.adviser.review(lime.later).set_axis(lime.later), lime.case
    review = review.dropna(subset="chance_charged").join(case.later["tapped_at"])
    advised = pd.DataFrame(review["advised"].tolist(), review.index, ["lime_kg"])
    saved = (case.cost(case.present.loc[review.index]) - case.cost(advised)).sum()
    money = Totals.of(review, case.unit).money
    assert money.low < saved < money.high
