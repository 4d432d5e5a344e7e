import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from models.common.contracts import silent
from models.common.estimators import pack, unpack
from models.common.findings import PaperProtocol
from models.phosphorus import chemistry, system
from models.phosphorus.findings import ChoiceOfK, Coupling, FeatureSelection, RegimeMap, Regimes, Screening, Stability
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.paper.families import FAMILIES
from models.phosphorus.recipe import Recipe
from models.phosphorus.serving.fitting import RecipeFitter
from plant.errors import UnloadableModel
from plant.records import Heats


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False, sort_keys=True))


def test_search_finds_the_routes_and_runs_every_step_of_the_paper(shop):
    findings = shop.search.findings
    assert findings[ChoiceOfK].query("chosen")["k"].tolist() == [3]
    regimes = shop.training.findings[Regimes].set_index("regime")
    assert regimes["hit_tolerance_ppm"].to_dict() == {"MP": 20, "LP": 15, "ULP": 6}
    assert regimes["mean_p_ppm"].is_monotonic_decreasing
    assert regimes.at["ULP", "grades"] == "X7Ni9"
    for segment in ("global", "MP", "LP", "ULP"):
        screening = findings[Screening][findings[Screening]["segment"] == segment]
        assert screening.query("not tuned")["family"].tolist() == list(FAMILIES)
        assert set(screening.query("tuned")["family"]) == {"random forest", "XGBoost", "neural network"}
    assert {"selected", "correlated", "eliminated"} == set(findings[FeatureSelection]["reason"])
    overall = shop.search.candidates.query("segment == 'all'")
    assert overall["rows"].nunique() == 1
    assert overall["served"].sum() == 1
    assert {"moving average", "paper, global", "paper, by regime"} < set(overall["candidate"])


def test_later_heats_beat_the_moving_average_inside_honest_intervals(shop):
    rows = shop.predict().rows
    actual = shop.heats.latest_p_ppm()[shop.heats.inputs["tapped_at"] >= shop.cut].to_numpy()
    rows = rows.assign(actual=actual).dropna(subset="actual")
    assert (rows["predicted"] - rows["actual"]).abs().mean() < 0.8 * (rows["baseline"] - rows["actual"]).abs().mean()
    covered = rows["actual"].between(rows["lower"], rows["upper"])
    assert 0.87 <= covered.mean() <= 0.93
    assert covered.groupby(rows["segment"]).mean().min() >= 0.8
    assert rows["chance_over_limit"].mean() == pytest.approx((rows["actual"] > 160).mean(), abs=0.03)


def test_validation_covers_the_latest_heats_pending_ones_too(shop):
    heats, rows = shop.past.inputs, shop.training.validation.rows
    assert len(rows) >= 0.3 * len(heats)
    assert rows["heat_id"].tolist() == heats["heat_id"].tail(len(rows)).tolist()
    assert shop.past.latest_p_ppm().tail(len(rows)).isna().any()
    assert rows[["predicted", "lower", "upper"]].notna().all(axis=None)


def test_hourly_scoring_agrees_with_the_backtest(shop):
    whole, since = shop.predict(), shop.heats.inputs["tapped_at"].iloc[-3]
    inputs = shop.heats.inputs[shop.heats.inputs["tapped_at"] >= since - system.LOOKBACK].reset_index(drop=True)
    assert len(inputs) < len(shop.heats.inputs)
    hourly = shop.predict(Heats(inputs, shop.heats.labs), since)
    last = whole.rows.tail(3).reset_index(drop=True)
    pd.testing.assert_frame_equal(hourly.rows.drop(columns="reasons"), last.drop(columns="reasons"))
    assert system.regimes(shop.training.model, inputs.tail(3), shop.unit).tolist() == hourly.rows["segment"].tolist()


def test_no_new_heats_give_no_rows(shop):
    predictions = shop.predict(since=shop.cut + pd.Timedelta(days=999))
    assert predictions.rows.empty
    assert list(predictions.rows) == list(shop.training.validation.rows)


@pytest.mark.parametrize("family", [*FAMILIES, "moving average", "pooled splines"])
def test_shap_adds_up_after_storage(shop, family):
    recipe = through_json(shop.search.recipe)
    if family in FAMILIES:
        # LP and ULP have no model of their own here, and borrow the global one.
        choices = {name: recipe["choices"][name] | {"family": family, "parameters": {}} for name in ("global", "MP")}
        recipe |= {"core": "paper, by regime", "choices": choices, "corrected": family == "XGBoost", "boosted": False}
    else:
        recipe |= {"core": family, "corrected": family != "moving average", "boosted": family != "moving average"}
    past = shop.heats.known_before(shop.cut - pd.Timedelta(days=45))
    model = fit_only(shop, past, recipe)
    stored = replace(
        model,
        state=through_json(model.state),
        estimators={name: unpack(pack(estimator)) for name, estimator in model.estimators.items()},
    )
    since = shop.heats.inputs["tapped_at"].iloc[-30]
    heats = Heats(shop.heats.inputs.tail(100), shop.heats.labs)
    fresh, loaded = (system.predict(each, heats, shop.unit, since) for each in (model, stored))
    pd.testing.assert_frame_equal(fresh.rows, loaded.rows)
    np.testing.assert_allclose(loaded.shap.sum(axis=1), loaded.rows["predicted"], atol=1e-4)
    assert set(loaded.shap) <= set(labels(shop.unit))
    assert bool(model.estimators) == (family != "moving average")
    if family in FAMILIES:
        # The regime's contribution is what the features leave, so it would take up any error in theirs.
        assert loaded.shap["regime"].groupby(loaded.rows["segment"]).std().max() < 1e-3


def fit_only(shop, past, recipe):
    """A model without its forward validation, which would quadruple the cost."""
    history = History(past, shop.unit)
    parsed = Recipe.model_validate(recipe)
    predictor = RecipeFitter(history, history.targets(), parsed.partition).fit(parsed)
    state = shop.training.model.state | {"learned": predictor.learned.dump()}
    return replace(shop.training.model, recipe=recipe, state=state, estimators=predictor.estimators)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: replace(model, state=model.state | {"errors": {}}), "State.errors"),
        (lambda model: replace(model, state={"learned": model.state["learned"]}), "State.practice"),
        (lambda model: replace(model, recipe=model.recipe | {"core": "pooled spines"}), "Recipe.core"),
        (lambda model: replace(model, estimators={"boster": model.estimators["booster"]}), "boster"),
    ],
)
def test_a_stored_key_that_does_not_match_is_an_error(shop, change, message):
    with pytest.raises(UnloadableModel, match=message):
        system.check(change(shop.training.model))


def test_study_puts_the_global_model_beside_each_regime_s(shop):
    findings = system.study(shop.heats.known_before(shop.cut), shop.unit, shop.search.recipe, silent)
    protocol = findings[PaperProtocol]
    assert protocol[protocol["candidate"].str.startswith("global")]["segment"].tolist() == ["MP", "LP", "ULP"]
    assert (protocol.groupby("segment")["rows"].nunique() == 1).all()
    assert len(findings[Stability].query("minimum < ci_low < mean < ci_high < maximum")) == 9
    assert set(findings[RegimeMap]["regime"]) == {"MP", "LP", "ULP"}


def test_the_coupling_plot_always_has_the_paper_s_signals(shop):
    for _, sample in shop.training.findings[Coupling].groupby("segment"):
        assert {"lime_kg_t", "limestone_kg_t", "slag_kg_t", "o2_main_nm3_t", "blow_time_s"} == set(sample["signal"])


@pytest.mark.parametrize(
    ("signal", "direction", "size", "flagged"),
    [
        pytest.param("end_temp_c", -0.9, 5, True, id="hotter gives less P"),
        pytest.param("end_temp_c", 0.9, 5, False, id="hotter gives more P"),
        pytest.param("limestone_kg_t", 0.9, 5, True, id="limestone penalty"),
        pytest.param("basicity", 0.9, 0.01, False, id="too slight"),
        pytest.param("n2_total_nm3_t", 0.9, 5, False, id="no expectation"),
    ],
)
def test_effects_against_chemistry_are_flagged(signal, direction, size, flagged):
    summary = pd.DataFrame({"signal": [signal, "age"], "direction": [direction, 1], "mean_abs_shap": [size, 10]})
    assert chemistry.contradicted(summary).notna()[0] == flagged
