from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from benchmarks.trials import as_heats
from models.advice.comparisons import compare_groups
from models.advice.observations import heat_observations, hour_observations
from models.advice.trials.judging import judge_trial
from models.permeability.hours import hourly
from plant.config import Converter
from plant.entries import Trial
from plant.loading import parse_plant
from simulator.chance import Chance
from simulator.converter import CHARGE_MODEL_SHOP, CREWS, Change, Shop, simulate_converter
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE

PLANT = parse_plant(PLANT_FILE)
UNIT = PLANT.converters["BOF1"]


def day(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)


def observed(rows, unit=UNIT):
    return heat_observations(as_heats(rows), unit)


def judge(observations, start=150, end=195, others=(), **settings):
    judgement = judge_trial(observations, Trial(name="T", start=day(start), end=day(end), **settings), list(others))
    return judgement, {change.outcome: change for change in judgement.changes}


USUAL = simulate_converter(day(0), day(220), 3, shop=CHARGE_MODEL_SHOP)


@pytest.mark.parametrize(("every", "alternate"), [(1, None), (2, "odd")])
def test_a_quarter_less_lime_is_found_at_its_true_size(every, alternate):
    change = Change("lime_kg", 0.75, day(150), day(195), ("L450M",), every)
    rows = simulate_converter(day(0), day(220), 3, shop=replace(CHARGE_MODEL_SHOP, changes=(change,)))
    taking_part = rows["lime_kg"] < 0.85 * USUAL["lime_kg"]
    judgement, found = judge(observed(rows), grades=["L450M"], changes=["lime_kg"], alternate=alternate)
    assert found["p_ppm"].effect == pytest.approx(1e4 * (rows["p_pct"] - USUAL["p_pct"])[taking_part].mean(), rel=1 / 3)
    assert found["p_ppm"].rows == rows["p_pct"][taking_part].count()
    assert found["lime_kg"].effect == pytest.approx(-rows["lime_kg"][taking_part].mean() / 3, rel=0.2)
    assert [found[name].verdict for name in ("p_ppm", "flux_kg", "lime_kg")] == ["worse", "better", "lower"]
    assert "basicity" in judgement.freed
    # Not named, the lime is held equal, and the trial says that it moved.
    assert judge(observed(rows), grades=["L450M"], alternate=alternate)[0].moved["lime_kg"] < 0


def own_shop(log_p, **signals):
    """A shop of one grade that records only signals of its own."""
    rows = USUAL[["heat_id", "tapped_at"]].assign(grade="", p_pct=0.01 * np.exp(log_p), **signals)
    entries = {name: {"column": name, "control": name != "total"} for name in signals}
    return observed(rows, Converter.model_validate({"name": "X", "signals": entries}))


CHANCE = Chance(0, len(USUAL))
DURING = USUAL["tapped_at"].between(day(150), day(195)).to_numpy()
NOISE, KNOB = CHANCE.normal("noise", 0.1), 50 + CHANCE.normal("knob", 5)


def test_drift_is_no_effect():
    judged = [
        judge(own_shop(NOISE + Chance(seed, len(USUAL)).wander("drift", 0.2, 300)), start, start + 12)[1]["p_ppm"]
        for seed in range(10)
        for start in (50, 100, 150, 200)
    ]
    assert sum(change.verdict != "no difference" for change in judged) <= 4


def test_another_control_that_moved_is_held_equal_and_a_total_that_follows_is_not():
    flux, argon = KNOB - 15 * DURING, 100 + CHANCE.normal("argon", 10) + 20 * DURING
    total = flux + CHANCE.normal("other additions", 2)
    shop = own_shop(NOISE - 0.01 * (total - 50) - 0.01 * (argon - 100), flux=flux, argon=argon, total=total)
    judgement, found = judge(shop, changes=["flux"])
    assert found["p_ppm"].effect / found["p_ppm"].level == pytest.approx(1 - np.exp(-0.15), rel=0.3)
    assert (judgement.freed, list(judgement.moved)) == (["flux", "total"], ["argon"])


def test_a_change_that_was_kept_is_not_compared_with_the_heats_after_it():
    kept = KNOB - 15 * (USUAL["tapped_at"] >= day(150)).to_numpy()
    assert judge(own_shop(NOISE, flux=kept), changes=["flux"])[0].later_rows == 0
    assert judge(own_shop(NOISE, flux=KNOB - 15 * DURING), changes=["flux"])[0].later_rows > 0


def test_the_heats_of_another_trial_are_no_comparison():
    earlier = Trial(name="earlier", start=day(135), end=day(150))
    shop = own_shop(NOISE + 0.5 * USUAL["tapped_at"].between(earlier.start, earlier.end).to_numpy())
    assert abs(judge(shop, others=[earlier])[1]["p_ppm"].effect) < 4 < abs(judge(shop)[1]["p_ppm"].effect)


def test_listed_heats_are_found_in_any_spelling():
    listed = USUAL["heat_id"][DURING].sample(60, random_state=0)
    _, found = judge(own_shop(NOISE - 0.2 * USUAL["heat_id"].isin(listed)), heats=list(listed.str.lower()))
    assert (found["p_ppm"].rows, found["p_ppm"].verdict) == (60, "better")


@pytest.mark.parametrize(("start", "end", "rows"), [(150, 150.5, 6), (150, 152, 24), (300, 310, 0)])
def test_a_short_trial_is_too_early_and_says_how_many_heats_it_needs(start, end, rows):
    judgement, found = judge(own_shop(2 * NOISE), start, end)
    assert (found["p_ppm"].verdict, found["p_ppm"].rows) == ("too early", rows)
    # (2.49 times 0.2 / 0.05) squared is 99.
    assert judgement.rows_needed + rows == (pytest.approx(99, rel=0.5) if rows else 12)


def test_a_trial_of_a_grade_that_has_no_heat_yet_is_too_early():
    assert judge(observed(USUAL), grades=["NEW"], changes=["lime_kg"])[1]["p_ppm"].verdict == "too early"


def test_a_grade_that_was_made_only_in_the_trial_cannot_be_judged():
    rows = USUAL.assign(grade=USUAL["grade"].mask(DURING & (USUAL["grade"] == "L450M"), "NEW"))
    assert judge(observed(rows), grades=["NEW"])[1]["p_ppm"].verdict == "cannot tell"


def test_a_furnace_trial_finds_more_wind():
    unit, readings = PLANT.furnaces["BF1"], simulate_furnace(day(0), day(200))
    readings.loc[day(150) : day(180), "blast_flow_nm3_min"] += 300
    hours = hourly(readings, unit)
    _, found = judge(hour_observations(hours, unit), 150, 180, changes=["blast_flow_nm3_min"])
    wind = found["blast_flow_nm3_min"]
    assert list(found) == ["permeability", "steady_hours", "blast_flow_nm3_min"]
    assert 0 < wind.effect_low < 300 < wind.effect_high
    assert wind.rows == (hours.loc[day(150) + timedelta(hours=1) : day(180), "state"] == "running").sum()


def main_changes(rows, by="crew"):
    return {group: changes[0] for group, changes in compare_groups(observed(rows), by).changes.items()}


def test_the_crew_that_makes_the_hard_grade_is_not_different_for_it():
    rows = simulate_converter(day(0), day(220), 3, shop=Shop(crews=dict.fromkeys(CREWS, 1.0)))
    means = rows.groupby("crew")["p_pct"].mean()
    assert means["A"] < 0.85 * means["B"]
    assert {change.verdict for change in main_changes(rows).values()} == {"no difference"}


def test_the_crew_with_more_p_is_found():
    found = main_changes(simulate_converter(day(0), day(220), 3, shop=replace(CHARGE_MODEL_SHOP, crews=CREWS)))
    assert [crew for crew, change in found.items() if change.verdict == "worse"] == ["C"]
    # C is 8% above the others, which make up three quarters of the whole.
    assert found["C"].effect / found["C"].level == pytest.approx(0.06, abs=0.02)


def test_lances_that_follow_each_other_through_drift_do_not_differ():
    differing = 0
    for seed in range(8):
        shop = own_shop(NOISE + Chance(seed, len(USUAL)).wander("drift", 0.15, 300))
        shop = replace(shop, categories=pd.DataFrame({"lance": (np.arange(len(USUAL)) // 130).astype(str)}))
        differing += any(
            changes[0].verdict != "no difference" for changes in compare_groups(shop, "lance").changes.values()
        )
    assert differing <= 1
    worn = replace(shop, values=shop.values.mul(np.where(shop.categories["lance"] == "9", 1.6, 1), axis=0))
    assert compare_groups(worn, "lance").changes["9"][0].verdict == "worse"


def test_a_vessel_that_alone_makes_its_grade_cannot_be_told_from_it():
    found = main_changes(USUAL.assign(vessel=np.where(USUAL["grade"] == "X7Ni9", "2", "1")), "vessel")
    assert {change.verdict for change in found.values()} == {"cannot tell"}
