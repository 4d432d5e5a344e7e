import numpy as np
import pandas as pd
import pytest

from models.common.contracts import silent
from models.phosphorus import system
from models.phosphorus.history import History
from models.phosphorus.linings import undated_relines
from models.phosphorus.regimes.partition import single_regime
from models.phosphorus.serving.fitting import RecipeFitter
from models.phosphorus.serving.planner import Planner
from plant.entries import Event, Exclusion
from plant.records import Heats


@pytest.fixture(scope="module")
def run(shop):
    """The first ten days after the cut, and the position of a heat in the middle of them."""
    heats = shop.heats.known_before(shop.cut + pd.Timedelta(days=10))
    return heats, len(heats.inputs) - 60


def with_version(heats, heat, known_at, factor, *, only=False):
    heat_id = heats.inputs["heat_id"].iloc[heat]
    version = pd.DataFrame(
        {"heat_id": [heat_id], "known_at": known_at, "p_ppm": heats.latest_p_ppm().iloc[heat] * factor}
    )
    labs = heats.labs[heats.labs["heat_id"] != heat_id] if only else heats.labs
    return Heats(heats.inputs, pd.concat([labs, version]).sort_values("known_at", kind="stable"))


def scrambled_after(heats, moment):
    inputs, labs = heats.inputs.copy(), heats.labs.copy()
    inputs.loc[inputs["tapped_at"] > moment, inputs.select_dtypes(float).columns] *= 1.3
    labs.loc[labs["known_at"] > moment, "p_ppm"] *= 2
    return Heats(inputs, labs)


def assert_same_only_until(first, second, moment):
    early = first["time"] <= moment
    pd.testing.assert_frame_equal(first[early], second[early])
    assert abs(first["predicted"] - second["predicted"])[~early].iloc[:5].max() > 1e-3


def test_changing_the_future_leaves_predictions_alone(shop, run):
    heats, heat = run
    moment = heats.inputs["tapped_at"].iloc[heat]
    assert_same_only_until(shop.predict(heats).rows, shop.predict(scrambled_after(heats, moment)).rows, moment)


def test_changing_the_future_leaves_validation_alone(shop):
    moment = shop.cut - pd.Timedelta(days=11)
    scrambled = system.train(scrambled_after(shop.past, moment), shop.unit, shop.training.model.recipe, silent)
    assert_same_only_until(shop.training.validation.rows, scrambled.validation.rows, moment)


@pytest.mark.parametrize("seed", range(3))
def test_a_fold_learns_only_the_versions_known_before_its_first_heat(shop, seed):
    inputs, random = shop.past.inputs.head(200), np.random.default_rng(seed)
    labs = pd.concat([inputs[["heat_id", "tapped_at"]]] * 2, ignore_index=True)
    labs["known_at"] = labs["tapped_at"] + pd.to_timedelta(random.exponential(30, 400).round(), "h")
    labs = labs.assign(p_ppm=np.arange(400) + 50.0).sort_values("known_at")
    history = History(Heats(inputs, labs), shop.unit)
    fitter = RecipeFitter(history, history.targets(120), single_regime())
    known = labs[labs["known_at"] < inputs["tapped_at"][120]].groupby("heat_id")["p_ppm"].last()
    assert dict(zip(inputs["heat_id"][fitter.rows], fitter.p_ppm, strict=True)) == known.to_dict()


@pytest.mark.parametrize("case", ["late", "corrected"])
def test_a_lab_version_counts_from_when_it_is_known(shop, run, case):
    heats, heat = run
    known_at = heats.inputs["tapped_at"].iloc[heat + 4] + pd.Timedelta(seconds=1)
    first, second = (with_version(heats, heat, known_at, factor, only=case == "late") for factor in (1, 1.4))
    assert_same_only_until(shop.predict(first).rows, shop.predict(second).rows, known_at)


def test_a_heat_never_sees_its_own_result(shop, run):
    heats, heat = run
    tapped_at = heats.inputs["tapped_at"].iloc[heat]
    first, second = (with_version(heats, heat, tapped_at, factor, only=True) for factor in (0.5, 2))
    assert_same_only_until(shop.predict(first).rows, shop.predict(second).rows, tapped_at)


@pytest.mark.parametrize("case", ["event", "reline", "lab silent"])
def test_the_lab_correction_starts_afresh(shop, run, case):
    heats, heat = run
    since, unit, inputs, labs = heats.inputs["tapped_at"].iloc[heat], shop.unit, heats.inputs.copy(), heats.labs
    if case == "event":
        unit = unit.model_copy(update={"events": (Event(at=since.to_pydatetime(), kind="recalibration"),)})
    elif case == "reline":
        inputs.loc[heat:, "age"] = np.arange(1.0, 61)
    else:
        labs = labs[:0]
    first, second = (
        shop.predict(Heats(inputs, labs.assign(p_ppm=labs["p_ppm"] * factor)), since, unit).rows["predicted"][0]
        for factor in (1, 1.3)
    )
    assert first == pytest.approx(second)
    raised = Heats(heats.inputs, heats.labs.assign(p_ppm=heats.labs["p_ppm"] * 1.3))
    assert shop.predict(raised, since).rows["predicted"][0] > 1.1 * shop.predict(heats, since).rows["predicted"][0]


def test_an_excluded_period_is_scored_but_never_learned_from(shop):
    past = shop.heats.known_before(shop.cut - pd.Timedelta(days=62))
    trial = past.inputs.iloc[-50:-30]
    period = Exclusion(start=trial["tapped_at"].iloc[0], end=trial["tapped_at"].iloc[-1], reason="trial")
    unit = shop.unit.model_copy(update={"exclusions": (period,)})
    spoilt = past.labs.assign(p_ppm=past.labs["p_ppm"].mask(past.labs["heat_id"].isin(trial["heat_id"]), 999))
    first, second = (
        system.train(Heats(past.inputs, labs), unit, shop.search.recipe, silent) for labs in (past.labs, spoilt)
    )
    assert first.model.state == second.model.state
    assert second.metrics["mae"][0] > first.metrics["mae"][0] + 100


AGES = {
    "a reline": ([900, 901, 1, 2, 3], [0, 0, 2, 2, 2]),
    "a reline among blanks": ([900, None, 2, None, 4], [0, 0, 2, 2, 2]),
    "no ages": ([None, None], [0, 0]),
    "a zero for no entry": ([900, 901, 0, 903, 904], [0, 0, 2, 0, 0]),
    "a digit too many": ([900, 901, 9020, 903, 904], [0, 0, 0, 0, 0]),
    "a reline, then a digit too few": ([900, 11, 12, 13, 1, 15], [0, 1, 1, 1, 4, 1]),
}


@pytest.mark.parametrize(("ages", "starts"), AGES.values(), ids=AGES)
def test_one_mistyped_age_starts_no_campaign(shop, ages, starts):
    inputs = shop.heats.inputs.head(len(ages)).assign(age=np.array(ages, float))
    assert History(Heats(inputs, shop.heats.labs), shop.unit).campaign_start.tolist() == starts


def test_two_vessels_keep_their_own_ages_and_relines(shop):
    inputs = shop.heats.inputs.head(8).assign(age=[3000.0, 40, 3001, 41, 1, 42, 2, 43])
    heats = Heats(inputs, shop.heats.labs, pd.DataFrame({"vessel": list("12121212")}, inputs["heat_id"]))
    assert History(heats, shop.unit).campaign_start.tolist() == [0, 0, 0, 0, 4, 0, 4, 0]
    assert undated_relines(heats, shop.unit) == [(inputs["tapped_at"][4], "1")]
    planner = Planner.of(shop.training.model, heats, shop.unit)
    assert planner.complete(pd.DataFrame({"grade": "L450M", "vessel": ["1", "2", ""]}))["age"].tolist() == [2, 43, 43]


def test_the_chance_at_turndown_knows_neither_steel_nor_slag(shop, run):
    heats, heat = run
    since, inputs = heats.inputs["tapped_at"].iloc[heat], heats.inputs.copy()
    inputs.loc[heat, ["steel_t", "slag_kg"]] *= [1.03, 0.85]
    first, second = (shop.predict(Heats(each, heats.labs), since).rows.iloc[0] for each in (heats.inputs, inputs))
    np.testing.assert_allclose(first["turndown_quantiles_ppm"], second["turndown_quantiles_ppm"])
    assert abs(first["predicted"] - second["predicted"]) > 0.1
