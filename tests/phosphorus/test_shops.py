"""Shops and records unlike the usual one."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from models.common.contracts import silent
from models.phosphorus import system
from models.phosphorus.findings import FeatureSelection, Stability
from models.phosphorus.history import Cases, History
from models.phosphorus.recipe import Recipe
from models.phosphorus.regimes.clustering import choose_partition
from models.phosphorus.serving.planner import Planner
from plant.config import Converter
from plant.errors import NotEnoughData, PlantFileError
from plant.records import Heats

KEYS = ["heat_id", "tapped_at", "grade"]
ODD_NAMES = {"end_temp_c": "base", "lime_kg": "石灰 [kg], <5>", "ore_kg": "regime", "hot_metal_p_pct": "plan"}


def first(count, change=lambda inputs: inputs, labs=lambda labs: labs):
    return lambda heats: Heats(change(heats.inputs.head(count + 20)), labs(heats.labs.head(count + 20)))


SHOPS = {
    "one heat": first(1),
    "eight heats": first(8),
    "forty heats": first(40),
    "no signals": first(110, lambda inputs: inputs[KEYS]),
    "few known columns": first(60, lambda inputs: inputs[[*KEYS, "lime_kg", "slag_kg", "end_temp_c"]]),
    "only its own, no grades": first(
        110, lambda inputs: inputs[[*KEYS, *ODD_NAMES]].rename(columns=ODD_NAMES).assign(grade="")
    ),
    "blank and constant columns": first(60, lambda inputs: inputs.assign(ore_kg=np.nan, age=7.0, dust_kg=0.0)),
    "half of all cells blank": first(
        60,
        lambda inputs: inputs.mask((np.random.default_rng(0).random(inputs.shape) < 0.5) & ~inputs.columns.isin(KEYS)),
    ),
    "constant P": first(60, labs=lambda labs: labs.assign(p_ppm=100.0)),
    "lab stopped": first(150, labs=lambda labs: labs.head(35)),
    "all results entered at once": first(60, labs=lambda labs: labs.assign(known_at=labs["known_at"].iloc[55])),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", SHOPS)
def test_every_heat_gets_an_explained_prediction(shop, case):
    heats, unit = SHOPS[case](shop.heats), Converter(name="B", signals={name: name for name in ODD_NAMES.values()})
    cut = heats.inputs["tapped_at"].iloc[-20]
    search = system.search(heats.known_before(cut), unit, None, silent)
    model = system.train(
        heats.known_before(cut), unit, json.loads(json.dumps(search.recipe, allow_nan=False)), silent
    ).model
    model = replace(model, state=json.loads(json.dumps(model.state, allow_nan=False)))
    predictions = system.predict(model, heats, unit, cut)
    planner, plans = Planner.of(model, heats, unit), pd.DataFrame({"grade": ["L450M"]})
    planned = planner.estimate(plans, explain=True)
    assert len(planner.state.reasons(planned.estimates, unit)) == len(planner.out_of_reach(plans)) == 1
    assert 0 < planned.quantiles_ppm[0, 0] <= planned.quantiles_ppm[0, -1] < 5000
    assert len(predictions.rows.query("0 < lower <= predicted <= upper < 2000")) == 20
    np.testing.assert_allclose(predictions.shap.sum(axis=1), predictions.rows["predicted"], atol=1e-4)
    if not search.recipe["choices"]:
        assert system.study(heats.known_before(cut), unit, search.recipe, silent)[Stability].empty


def test_no_lab_result_is_not_enough(shop):
    with pytest.raises(NotEnoughData, match="BOF has no heat with a lab result"):
        system.search(Heats(shop.past.inputs, shop.past.labs[:0]), shop.unit, None, silent)


def last_heat(shop, **changes):
    inputs = shop.heats.inputs.tail(150).copy()
    for name, value in changes.items():
        inputs.loc[inputs.index[-1], name] = value
    return shop.predict(Heats(inputs, shop.heats.labs), inputs["tapped_at"].iloc[-1]).rows.iloc[0]


def test_a_heat_without_inputs_takes_its_grade_s_route_and_a_wider_interval(shop):
    usual = last_heat(shop)
    blank = last_heat(shop, **dict.fromkeys(shop.heats.inputs.columns.drop(KEYS), np.nan), grade="X7Ni9")
    assert blank["segment"] == "ULP"
    assert blank["upper"] / blank["lower"] > 1.2 * usual["upper"] / usual["lower"]


@pytest.mark.parametrize(
    ("changes", "unfamiliar"),
    [({}, False), ({"grade": "new"}, True), ({"lime_kg": 59_000}, True), ({"end_temp_c": 1840}, True)],
    ids=["usual", "new grade", "tenfold lime", "far too hot"],
)
def test_a_heat_unlike_any_seen_is_marked(shop, changes, unfamiliar):
    assert last_heat(shop, **changes)["unfamiliar"] == unfamiliar


def test_the_plant_file_forces_features_in_and_out(shop):
    unit = Converter(name="BOF", force_in=("n2_main_nm3",), force_out=("end_temp_c", "lime_kg"))
    past = Heats(shop.past.inputs.head(98), shop.past.labs)
    search = system.search(past, unit, None, silent)
    reasons = search.findings[FeatureSelection].set_index("signal")["reason"]
    assert reasons[["n2_main_nm3_t", "end_temp_c"]].tolist() == ["forced in", "forced out"]
    shap = system.train(past, unit, search.recipe | {"core": "pooled splines"}, silent).validation.shap
    assert shap["n2_main_nm3_t"].abs().max() > 0.01
    assert not {"end_temp_c", "lime_kg_t"} & set(shap)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"force_in": ("lyme",)}, r"BOF\.force_in: 'lyme' is not a feature"),
        ({"force_out": ("p_pct",)}, r"BOF\.force_out: 'p_pct' is not a feature"),
        ({"force_in": ("age",), "force_out": ("age",)}, "both name age"),
    ],
)
def test_a_wrong_forced_feature_names_its_key(shop, keys, message):
    with pytest.raises(PlantFileError, match=message):
        system.train(shop.past, Converter(name="BOF", **keys), shop.search.recipe, silent)


def clouds(sizes, levels_ppm, slope=0, *, in_turn=False):
    """Round clouds of heats eight standard deviations apart. P may also rise along the first feature."""
    generator = np.random.default_rng(0)
    cloud = np.repeat(np.arange(len(sizes)), sizes)
    cloud = cloud if in_turn else np.random.default_rng(1).permutation(cloud)
    values = generator.normal(size=(len(cloud), 4)) + 8 * np.eye(4)[cloud] * (len(sizes) > 1)
    values[:, 1:] += values[:, :1] * 2 * slope
    p_ppm = np.array(levels_ppm)[cloud] * np.exp(slope * values[:, 0] + generator.normal(0, 0.15, len(cloud)))
    return Cases(pd.DataFrame(values, columns=list("abcd")), pd.DataFrame({"grade": [""] * len(cloud)}), values), p_ppm


@pytest.mark.parametrize(
    ("shop_clouds", "names"),
    [
        pytest.param(clouds([300, 500, 40], [80, 60, 25]), ["MP", "LP", "ULP"], id="three, one rare"),
        pytest.param(clouds([300, 300], [120, 80]), ["MP", "LP"], id="two"),
        pytest.param(clouds([400, 400], [120, 80], in_turn=True), ["all"], id="before and after a change"),
        pytest.param(clouds([300, 300], [80, 80]), ["all"], id="clusters with the same P"),
        pytest.param(clouds([600], [80], slope=0.5), ["all"], id="one long cloud along which P rises"),
    ],
)
def test_regimes_must_be_real(shop_clouds, names):
    assert choose_partition(*shop_clouds, None)[0].names == names


def test_regimes_keep_their_names_when_one_is_discontinued():
    cases, p_ppm = clouds([200, 200, 200], [120, 80, 50])
    incumbent = choose_partition(cases, p_ppm, None)[0]
    made = (cases.features["a"] < 4).to_numpy()
    rest = Cases(cases.features[made], cases.categories[made], cases.clocks[made])
    assert choose_partition(rest, p_ppm[made], incumbent)[0].names == ["LP", "ULP"]


def test_a_few_heats_more_or_less_leave_a_doubtful_split_as_it_is():
    """The third cloud differs from the second in P by a third of a standard deviation, after two standard errors."""
    cases, p_ppm = clouds([400, 400, 400], [120, 80, 74.8])
    for rows in (slice(None), slice(-1), slice(3, -2), slice(5, None)):
        part = Cases(cases.features[rows], cases.categories[rows], cases.clocks[rows])
        assert len(choose_partition(part, p_ppm[rows], None)[0].names) < 3


def fitted_before_the_cut(shop, heats):
    past = heats.known_before(shop.cut)
    history = History(past, shop.unit)
    rows = np.flatnonzero(np.isfinite(history.targets()))
    partition = choose_partition(history.cases(rows), history.targets()[rows], None)[0]
    recipe = Recipe(core="pooled splines", corrected=True, partition=partition, choices={})
    return system.train(past, shop.unit, recipe.dump(), silent).model


@pytest.fixture(scope="module")
def changed_shop(shop):
    """The ULP route starts only after the cut, and crew C leaves a tenth more P."""
    inputs = shop.heats.inputs
    inputs = inputs[(inputs["grade"] != "X7Ni9") | (inputs["tapped_at"] >= shop.cut)].reset_index(drop=True)
    crews = pd.DataFrame({"crew": np.random.default_rng(0).choice(list("ABC"), len(inputs))}, inputs["heat_id"])
    labs = shop.heats.labs
    heats = Heats(
        inputs, labs.assign(p_ppm=labs["p_ppm"] * (1 + 0.1 * (labs["heat_id"].map(crews["crew"]) == "C"))), crews
    )
    predictions = system.predict(fitted_before_the_cut(shop, heats), heats, shop.unit, shop.cut)
    later = inputs.assign(actual=heats.latest_p_ppm()).join(crews, on="heat_id")[["heat_id", "grade", "crew", "actual"]]
    return predictions.rows.merge(later), predictions.shap


def test_intervals_hold_on_a_route_that_is_new_to_the_model(shop, changed_shop):
    inputs = shop.heats.inputs.assign(actual=shop.heats.latest_p_ppm())
    plain = inputs["grade"].str.startswith("S")
    heats = replace(shop.heats, inputs=shop.heats.inputs[~plain | (inputs["tapped_at"] >= shop.cut)])
    new_mp = system.predict(fitted_before_the_cut(shop, heats), heats, shop.unit, shop.cut).rows
    new_mp = new_mp.merge(inputs.loc[plain, ["heat_id", "actual"]]).head(100)
    rows = pd.concat([changed_shop[0].query("grade == 'X7Ni9'"), new_mp]).query("actual > 0")
    # With some 170 heats of the two routes, two standard errors of the share are five points.
    assert 0.85 <= rows["actual"].between(rows["lower"], rows["upper"]).mean() <= 0.95


def test_a_new_grade_s_first_result_counts_for_more_than_a_known_grade_s(shop):
    def rise(grade):
        inputs, labs = shop.heats.inputs.tail(150).copy(), shop.heats.labs
        heat = inputs[inputs["grade"] == "L450M"].iloc[[-12, -1]]
        inputs.loc[heat.index, "grade"] = grade
        raised = labs.assign(p_ppm=labs["p_ppm"] * np.where(labs["heat_id"] == heat["heat_id"].iloc[0], 1.3, 1))
        before, after = (shop.predict(Heats(inputs, each), heat["tapped_at"].iloc[1]).rows for each in (labs, raised))
        return after["predicted"][0] / before["predicted"][0]

    assert rise("L450M") < 1.03 < 1.08 < rise("new")


def test_a_crew_s_effect_is_learned_and_named(changed_shop):
    rows, shap = changed_shop
    by_crew = (shap["crew"] / rows["predicted"]).groupby(rows["crew"]).mean()
    assert by_crew["C"] - by_crew["A"] == pytest.approx(np.log(1.1), abs=0.03)
    assert {
        reason.value
        for reasons in rows["reasons"]
        for reason in reasons
        if reason.name == "crew" and reason.effect_ppm > 0
    } == {"C"}
