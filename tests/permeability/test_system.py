import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from models.common.contracts import silent
from models.common.estimators import pack, unpack
from models.common.findings import Correlation, PaperProtocol, ShapSample
from models.permeability import system
from models.permeability.design import FEATURE_KEYS
from models.permeability.features import prepare
from models.permeability.fitting import Fitter
from models.permeability.hours import hourly
from models.permeability.labels import labels
from models.permeability.recipe import HORIZONS_H, Candidate, candidates
from models.permeability.selection import SignalUse
from models.permeability.state import FORMAT_1_KEYS
from plant.config import Furnace
from plant.entries import Event, Exclusion
from plant.errors import NotEnoughData, UnloadableModel
from simulator.furnace import simulate_furnace

PAPER, BOOSTED, FIRM_RIDGE = Candidate.PAPER, Candidate.BOOSTED_RIDGE, Candidate.FIRM_RIDGE
PERSISTENCE, DAY_MEAN = Candidate.PERSISTENCE, Candidate.DAY_MEAN
HOUR = pd.Timedelta(hours=1)
RIDGE = {"summary": "ridge", "blends": {str(h): {"sparse ridge": 1.0} for h in HORIZONS_H}}
EVERY_FAMILY = {
    "summary": "every family",
    "blends": {
        "0": {PAPER: 0.5, FIRM_RIDGE: 0.5},
        "1": {BOOSTED: 1.0},
        "2": {PAPER: 1.0},
        "4": {PERSISTENCE: 0.5, DAY_MEAN: 0.5},
        "8": {FIRM_RIDGE: 1.0},
    },
}


def with_actual(predictions, readings, unit):
    hours = hourly(readings, unit)
    actual = hours["permeability"].where(hours["state"] == "running").reindex(predictions.rows["target_time"])
    return predictions.rows.assign(actual=actual.to_numpy()).dropna(subset=["actual", "baseline"])


def ratios(predictions, readings, unit):
    rows = with_actual(predictions, readings, unit)
    squares = rows[["predicted", "baseline"]].sub(rows["actual"], axis=0).pow(2).groupby(rows["horizon_h"]).mean()
    return (squares["predicted"] / squares["baseline"]) ** 0.5


def fit_and_predict(readings, unit, cut, recipe=RIDGE):
    model = system.train(readings[readings.index < cut], unit, recipe, silent).model
    return system.predict(model, readings, unit, cut)


@pytest.fixture(scope="module")
def every_family(readings, furnace):
    return system.train(readings.iloc[:500], furnace, EVERY_FAMILY, silent).model


def test_forecasts_beat_persistence_with_honest_intervals(backtest, readings, furnace):
    assert (ratios(backtest, readings, furnace) < [0.05, 0.98, 0.95, 0.95, 0.95]).all()
    rows = with_actual(backtest, readings, furnace)
    assert (
        rows["actual"].between(rows["lower"], rows["upper"]).groupby(rows["horizon_h"]).mean().between(0.87, 0.93).all()
    )


def test_every_running_hour_is_forecast_and_every_other_says_why_not(trained, readings, furnace, cut):
    readings = readings[: cut + 50 * HOUR].copy()
    readings.iloc[-20:-15] = 0
    readings.iloc[-15, 1:] *= 0.6
    readings = readings.drop(readings.index[-5])
    backtest = system.predict(trained.model, readings, furnace, cut)
    state = hourly(readings, furnace)["state"][cut:]
    assert {"stopped", "restart", "missing"} <= set(state)
    assert backtest.rows["time"].tolist() == state.index[state == "running"].repeat(5).tolist()
    silent_hours = backtest.warnings.query("kind == 'no_forecast'")["issued_at"]
    assert silent_hours.tolist() == state.index[state != "running"].tolist()


def test_nothing_after_an_hour_changes_its_predictions(every_family, readings, furnace):
    known, since, moment = readings.iloc[:700], readings.index[500], readings.index[600]
    altered = known.copy()
    altered.iloc[601:] *= np.random.default_rng(0).uniform(0.5, 2, altered.iloc[601:].shape)
    first, second = (system.predict(every_family, one, furnace, since) for one in (known, altered))
    for table, time in (("rows", "time"), ("warnings", "issued_at")):
        pd.testing.assert_frame_equal(*(getattr(one, table).set_index(time)[:moment] for one in (first, second)))
    assert first.rows["time"].max() > moment
    assert not first.rows.equals(second.rows)


def test_validation_predicts_each_hour_from_earlier_ones_only(readings, furnace):
    known = readings.iloc[:500]
    altered = known.copy()
    altered.iloc[-20:] *= 1.05
    first, second = (system.train(one, furnace, RIDGE, silent).validation.rows for one in (known, altered))
    pd.testing.assert_frame_equal(*(rows[rows["time"] < known.index[-20]] for rows in (first, second)))


def test_the_same_hour_estimate_ignores_that_hours_index(every_family, readings, furnace):
    known = readings.iloc[:600]
    altered = known.copy()
    altered.iloc[-1, 0] *= 1.1
    first, second = (system.predict(every_family, one, furnace, known.index[-1]).rows for one in (known, altered))
    pd.testing.assert_series_equal(first.iloc[0], second.iloc[0])
    assert first["predicted"][1] != second["predicted"][1]


@pytest.mark.parametrize("hours_after", [0, 5, 300, -1])
def test_hourly_scoring_agrees_with_the_backtest(backtest, trained, readings, furnace, cut, hours_after):
    hour = backtest.rows["time"].iloc[5 * hours_after]
    scored = system.predict(trained.model, readings[hour - system.LOOKBACK : hour], furnace, hour)
    assert len(scored.rows) == 5
    for table, time in (("rows", "time"), ("warnings", "issued_at")):
        replayed = getattr(backtest, table).query(f"{time} == @hour").reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(scored, table), replayed, check_dtype=False)


def test_a_stored_model_predicts_and_explains_as_before(every_family, readings, furnace):
    stored = replace(
        every_family,
        state=json.loads(json.dumps(every_family.state, allow_nan=False, sort_keys=True)),
        estimators={name: unpack(pack(one)) for name, one in every_family.estimators.items()},
    )
    before, after = (
        system.predict(m, readings.iloc[:600], furnace, readings.index[500]) for m in (every_family, stored)
    )
    pd.testing.assert_frame_equal(before.rows, after.rows)
    pd.testing.assert_frame_equal(before.shap, after.shap)
    assert set(after.shap.columns) <= set(labels(furnace))


@pytest.mark.parametrize("horizon_h", [0, 4])
def test_each_candidates_contributions_sum_to_its_own_prediction(readings, furnace, horizon_h):
    inputs = prepare(readings.iloc[:500], furnace)
    design = inputs.design(horizon_h)
    rows = 400 + np.flatnonzero(design.start.iloc[400:].notna())
    fitter = Fitter(inputs, 400)
    for member in fitter.fit(candidates(horizon_h), horizon_h).values():
        _, terms = member.explain(design, rows, fitter.estimators)
        np.testing.assert_allclose(terms.sum(axis=1), member.predict(design, rows, fitter.estimators), rtol=1e-6)


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("state", "mean_24h", "mean 24"),
        ("state", '"slopes"', '"weights"'),
        ("state", "boosted_ridge_0", "lost"),
        ("state", '"8": {', '"9": {'),
        ("recipe", "firm ridge", "frim ridge"),
    ],
)
def test_an_unknown_key_or_candidate_does_not_load(every_family, readings, furnace, part, old, new):
    renamed = json.loads(json.dumps(getattr(every_family, part)).replace(old, new))
    with pytest.raises(UnloadableModel):
        system.predict(replace(every_family, **{part: renamed}), readings.iloc[:600], furnace, readings.index[590])


def test_the_stored_feature_keys_are_those_that_are_computed(furnace):
    inputs = prepare(simulate_furnace(pd.Timestamp(0, tz="UTC"), pd.Timestamp(0, tz="UTC") + 9 * HOUR, 0, 10), furnace)
    assert {key for design in (inputs.ahead, inputs.same_hour) for _, key in design.named} == FEATURE_KEYS
    assert set(FORMAT_1_KEYS.values()) >= FEATURE_KEYS


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_any_index_scale_and_any_column_name(readings, furnace, scale):
    known, cut = readings.iloc[:500], readings.index[400]
    recipe = {"blends": RIDGE["blends"] | {"1": {BOOSTED: 1.0}}}
    odd = known.assign(permeability=known["permeability"] * scale).rename(columns={"top_temp_c": '顶温 [°C], {"x"}'})
    plain, scaled = (fit_and_predict(one, furnace, cut, recipe).rows for one in (known, odd))
    np.testing.assert_allclose(scaled[["predicted", "upper"]] / scale, plain[["predicted", "upper"]], rtol=2e-3)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda r, late: r.drop(columns="coal_injection_t_h"), id="column gone"),
        pytest.param(lambda r, late: r.assign(flame_temp_c=r["flame_temp_c"].mask(late, 0)), id="stuck at zero"),
        pytest.param(lambda r, late: r.assign(blast_flow_nm3_min=r["blast_flow_nm3_min"].mask(late)), id="no flow"),
        pytest.param(lambda r, late: r.assign(permeability=r["permeability"].mask(late)), id="index blank"),
        pytest.param(lambda r, late: r.assign(permeability=r["permeability"].mask(late).ffill()), id="index frozen"),
        pytest.param(lambda r, late: r.assign(permeability=r["permeability"].mask(late, 0)), id="index zero"),
        pytest.param(lambda r, late: r.assign(probe=r["top_temp_c"].where(late)), id="new sensor"),
    ],
)
def test_a_sensor_fault_degrades_the_forecast_gently(trained, backtest, readings, furnace, cut, fault):
    known = readings[: cut + 500 * HOUR]
    faulty = system.predict(trained.model, fault(known, known.index >= cut), furnace, cut)
    assert len(faulty.rows) >= 0.98 * (backtest.rows["time"] <= known.index[-1]).sum()
    rows, healthy = (with_actual(one, known, furnace).query("horizon_h == 4") for one in (faulty, backtest))
    assert (rows["predicted"] - rows["actual"]).abs().mean() < 1.15 * (
        healthy["predicted"] - healthy["actual"]
    ).abs().mean()


def test_the_latest_sub_hourly_readings_inform_the_forecast_of_a_derived_index(furnace):
    times = pd.date_range("2024-01-01", periods=6 * 1500, freq="10min", tz="UTC", name="time")
    rng = np.random.default_rng(0)
    drop = 90 + 30 * pd.Series(rng.normal(size=len(times)), times).ewm(halflife=20).mean()
    readings = pd.DataFrame({"blast_flow_nm3_min": rng.normal(900, 1, len(times)), "pressure_drop_kpa": drop})
    readings = readings.drop(times[3000:3600]).drop(times[7000:7500])
    fine = ratios(fit_and_predict(readings, furnace, times[6000]), readings, furnace)
    means = hourly(readings, furnace)[readings.columns].dropna()
    assert fine[1] < 0.8 < ratios(fit_and_predict(means, furnace, times[6000]), means, furnace)[1]


@pytest.mark.parametrize("hours", [1, 2, 30, 120])
def test_short_history_falls_back_to_persistence_and_says_so(readings, furnace, cut, hours):
    readings = readings[cut:]
    search = system.search(readings.iloc[:hours], furnace, RIDGE, silent)
    assert search.ground == "short_history"
    rows = fit_and_predict(readings.iloc[: hours + 5], furnace, readings.index[hours], search.recipe.dump()).rows
    ahead = rows[rows["horizon_h"] > 0]
    assert len(ahead) == 20
    np.testing.assert_allclose(ahead["predicted"], ahead["baseline"])
    assert (rows["lower"] < rows["upper"]).all()


@pytest.mark.parametrize("columns", [["permeability"], ["blast_flow_nm3_min", "pressure_drop_kpa"]])
def test_the_fewest_signals_suffice_even_every_other_hour(readings, furnace, columns):
    known = readings[columns].iloc[:800:2]
    recipe = system.search(known.iloc[:300], furnace, None, silent).recipe.dump()
    rows = fit_and_predict(known, furnace, known.index[300], recipe).rows
    assert len(rows) > 400
    assert np.isfinite(rows[["predicted", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(
    "cut_down",
    [lambda r: r.iloc[:0], lambda r: r.iloc[:50] * 0, lambda r: r[["top_temp_c"]]],
    ids=["empty", "always stopped", "no index"],
)
def test_no_usable_hour_is_an_error_in_training_and_no_forecast_in_scoring(trained, readings, furnace, cut_down):
    with pytest.raises(NotEnoughData, match="BF has no complete running hour"):
        system.search(cut_down(readings), furnace, None, silent)
    predictions = system.predict(trained.model, cut_down(readings), furnace, readings.index[0])
    assert predictions.rows.empty
    assert predictions.warnings["kind"].tolist() == ["no_forecast"] * len(cut_down(readings))


def test_excluded_hours_are_not_learned_from(readings):
    known = readings.iloc[:900]
    unit = Furnace(name="BF", exclusions=[Exclusion(start=known.index[-50], end=known.index[-1], reason="trial")])
    altered = known.copy()
    altered.iloc[-50:, 0] *= np.random.default_rng(0).uniform(0.9, 1.1, 50)
    first, second = (system.train(one, unit, RIDGE, silent).model for one in (known, altered))
    assert first.state["horizons"] == second.state["horizons"]


def test_an_event_resets_the_level_and_the_calibration(trained, readings, cut):
    known = readings[: cut + 3 * HOUR].copy()
    known.loc[cut:, "permeability"] *= 1.2
    unit = Furnace(name="BF", events=[Event(at=cut, kind="recalibration")])
    rows = system.predict(trained.model, known, unit, known.index[-1]).rows
    np.testing.assert_allclose(rows["predicted"], known["permeability"].iloc[-1], rtol=0.04)


def test_the_incumbent_stays_unless_beaten(readings, furnace):
    known = readings.iloc[:, :4].iloc[:700]
    searched = system.search(known, furnace, None, silent)
    incumbent = {"blends": searched.recipe.dump()["blends"] | {"1": {DAY_MEAN: 1.0}}}
    again = system.search(known, furnace, incumbent, silent)
    assert again.recipe == searched.recipe
    assert (again.ground, again.changed) == ("incumbent_beaten", ["1 h"])


def test_findings(searched, trained, readings, furnace):
    assert (searched.candidates.groupby("segment")["rows"].nunique() == 1).all()
    assert {PAPER, PERSISTENCE} < set(searched.candidates["candidate"])
    assert SignalUse("pressure_drop_kpa", True, "correlated", "permeability") in searched.signals
    correlation = trained.findings[Correlation].set_index(["first", "second"])["correlation"]
    assert correlation["permeability", "pressure_drop_kpa"] < -0.5
    assert trained.findings[ShapSample]["segment"].nunique() == 5
    table = system.study(readings.iloc[:500], furnace, {}, silent)[PaperProtocol]
    assert table["candidate"].tolist() == ["XGBoost", "LightGBM", "ensemble"] * 2
    assert (table["r2"][:3] > 0.7).all()
