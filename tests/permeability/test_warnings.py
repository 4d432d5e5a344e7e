import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from models.permeability import system
from models.permeability.alarms import Alarm, Excursions, Record, Rule, TradeOff
from models.permeability.hours import HOUR
from models.permeability.warnings import SIDES
from plant.config import Furnace
from tasks.warnings import worded


@pytest.mark.parametrize(
    ("flow", "drop", "kinds"),
    [
        pytest.param(1, 1, set(), id="steady"),
        pytest.param(1, 1.3, {"tight", "high_pressure_drop"}, id="hanging"),
        pytest.param(1, 0.75, {"channelling"}, id="channelling"),
        pytest.param(0.85, 0.85, {"reduced_wind"}, id="wind cut"),
        pytest.param(0, 0, {"no_forecast"}, id="stopped"),
    ],
)
def test_kinds(trained, readings, furnace, cut, flow, drop, kinds):
    known = readings[:cut].copy()
    known.iloc[-3:] = known.iloc[-72:].median().to_numpy()
    known.loc[cut, ["blast_flow_nm3_min", "pressure_drop_kpa", "blast_pressure_kpa"]] *= [flow, drop, drop]
    known.loc[cut, "permeability"] *= flow / drop if drop else 0
    assert set(system.predict(trained.model, known, furnace, cut).warnings["kind"]) == kinds


def test_a_band_warning_gives_its_reasons(backtest, furnace):
    assert backtest.warnings.query("kind == 'tight'")["reasons"].map(len).max() == 3
    worded_tight = worded(backtest, furnace).warnings.query("kind == 'tight'")
    assert worded_tight["message"].str.contains(r"Pushing it down: [A-Z][\w ]+ \(-\d").any()


def hours_of(index):
    times = pd.date_range("2024-01-01", periods=len(index), freq="h", tz="UTC", name="time")
    return pd.DataFrame({"permeability": index, "state": "running", "band_low": 9.0, "band_high": 11.0}, times)


def test_the_record_of_warnings():
    index, warned = np.full(168, 10.0), np.zeros((168, 2), bool)
    index[[20, 21, 60]] = [8, 8, 12]
    # Three hours early for the first excursion; the wrong side for the second; and one more episode, with a break.
    warned[[17, 18, 59, 130, 134], 0] = True
    assert Excursions(hours_of(index)).record(warned) == Record(2, 1, 3, 2, 5)
    assert Excursions(hours_of([])).record(warned[:0]).excursions == 0


def test_wilsons_interval():
    expected = proportion_confint(4, 19, alpha=0.1, method="wilson")
    assert Record(19, 4, 2, 2, 50).caught_interval == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seeing", list(Rule))
def test_the_rule_that_foresaw_most_serves_within_the_false_alarms_allowed(seeing):
    random, index = np.random.default_rng(0), np.full(2000, 10.0)
    index[50::100] = 8
    scores = {rule: random.normal(-4, 1, (2000, 2)) for rule in Rule}
    scores[seeing][48::100, 0] += 3
    trade_off, excursions = TradeOff.of(hours_of(index), scores), Excursions(hours_of(index))
    few, many = (excursions.record(trade_off.best(allowed).warned(scores)) for allowed in (1, 5))
    assert trade_off.best(1).rule is trade_off.best(5).rule is seeing
    assert 0.5 < few.false_alarms_per_week <= 1
    assert 4 < many.false_alarms_per_week <= 5
    assert 5 < few.caught < many.caught


def test_a_warning_that_always_stands_is_not_taken_for_a_single_false_alarm():
    index = np.full(2000, 10.0)
    index[50::100] = 8
    scores = dict.fromkeys(Rule, np.full((2000, 2), -1.0))
    assert not TradeOff.of(hours_of(index), scores).best(50).warned(scores).any()


def test_the_plant_chooses_its_false_alarms_without_a_refit(trained, readings, cut):
    units = (Furnace(name="BF", false_alarms_per_week=allowed) for allowed in (0.5, 6))
    raised = (system.predict(trained.model, readings[: cut + 500 * HOUR], unit, cut).warnings for unit in units)
    few, many = (each[each["kind"].isin(SIDES)] for each in raised)
    assert len(many) > 1.5 * len(few)
    assert many["issued_at"].is_unique


def test_an_hour_warns_only_of_its_likelier_side():
    scores = {Rule.MODEL: np.array([[0.5, 1.0], [0.2, 0.2], [np.nan, np.nan]])}
    assert Alarm().warned(scores).tolist() == [[False, True], [True, False], [False, False]]
