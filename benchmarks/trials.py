"""Trials beside Welch's t-test of the period against as many rows before it.

In periods with no change, a 90% interval should leave out zero one time in ten. On the simulator, a real change is
also made, and its true size is known from the same heats without it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from benchmarks.installation import Tables
from models.advice.observations import Observations, heat_observations, hour_observations
from models.advice.trials.design import trial_rows
from models.advice.trials.judging import judge_trial
from models.permeability.hours import hourly
from plant.catalogue import CONVERTER_CATEGORIES, PPM_PER_PCT
from plant.config import Converter, Furnace
from plant.entries import Trial
from plant.loading import parse_plant
from plant.records import Heats
from plant.shifts import plant_time
from plant.sources.options import ReadOptions
from plant.sources.reading import read_exports
from simulator.converter import CHARGE_MODEL_SHOP, USUAL_SHOP, Change, simulate_converter
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE

START, END = datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 10, 28, tzinfo=UTC)
SEEDS = range(101, 121)
"""Others than those on which the method was developed."""
SHOPS = {"usual shop": USUAL_SHOP, "charge model and feedback": CHARGE_MODEL_SHOP}
GRADES = ("S235JR", "L450M", "X7Ni9")
TRIAL_HEATS = 130
LENGTHS = {"heats": (60, TRIAL_HEATS, 360), "hours": (168, 336, 720)}
PERIODS_A_LENGTH = 30


def as_heats(rows: pd.DataFrame) -> Heats:
    """Returns simulated or freshly read rows as a history in which every result is known."""
    rows = rows.dropna(subset="tapped_at").sort_values("tapped_at", ignore_index=True)
    labs = rows[["heat_id"]].assign(known_at=rows["tapped_at"], p_ppm=PPM_PER_PCT * rows["p_pct"]).dropna()
    return Heats(rows.drop(columns="p_pct"), labs, rows.set_index("heat_id").filter(list(CONVERTER_CATEGORIES)))


def on_simulator() -> Tables:
    """Returns the false findings of both kinds of unit, and how well a quarter less lime on one grade is found."""
    plant = parse_plant(PLANT_FILE)
    converter, furnace = plant.converters["BOF1"], plant.furnaces["BF1"]
    unchanged, changed = [], []
    for name, shop in SHOPS.items():
        for seed in SEEDS:
            usual, grade = simulate_converter(START, END, seed, shop=shop), GRADES[seed % len(GRADES)]
            taps = usual["tapped_at"][(usual["grade"] == grade) & (usual["tapped_at"] > END - timedelta(days=110))]
            trial = Trial(
                name=name, start=taps.iloc[0], end=taps.iloc[TRIAL_HEATS], grades=(grade,), changes=("lime_kg",)
            )
            observations = heat_observations(as_heats(usual), converter)
            unchanged += _judged(observations, [trial, *_periods(observations, name, END - timedelta(days=200), 1)])
            less_lime = Change("lime_kg", 0.75, taps.iloc[0], taps.iloc[TRIAL_HEATS], (grade,))
            rows = simulate_converter(START, END, seed, shop=replace(shop, changes=(less_lime,)))
            true_ppm = PPM_PER_PCT * (rows["p_pct"] - usual["p_pct"])[taps.index[:TRIAL_HEATS]].mean()
            changed += [
                row | {"true": true_ppm} for row in _judged(heat_observations(as_heats(rows), converter), [trial])
            ]
    for seed in SEEDS:
        observations = hour_observations(hourly(simulate_furnace(START, END, seed), furnace), furnace)
        unchanged += _judged(observations, _periods(observations, "furnace", END - timedelta(days=200), 1))
    found = pd.DataFrame(changed).query("outcome == 'p_ppm'").assign(ratio=lambda rows: rows["effect"] / rows["true"])
    found["within_a_third"] = found["leaves_out_zero"] & ((found["ratio"] - 1).abs() <= 1 / 3)
    sizes = found.groupby(["data", "method"], as_index=False).agg(
        trials=("ratio", "size"),
        true_ppm=("true", "mean"),
        mean_ratio=("ratio", "mean"),
        sd_of_ratio=("ratio", "std"),
        found_within_a_third=("within_a_third", "mean"),
    )
    return _false_findings(unchanged) | {f"A quarter less lime on one grade for {TRIAL_HEATS} heats, simulated": sizes}


def on_files(plant_file: Path, name: str, exports: list[Path], cut: str) -> Tables:
    """Returns the false findings in periods that begin from `cut` on, taking it that no trial ran in them."""
    plant = parse_plant(plant_file.read_text(encoding="utf-8"))
    unit = plant.unit(name)
    rows = read_exports(exports, unit, ReadOptions()).rows
    match unit:
        case Converter():
            observations = heat_observations(as_heats(rows), unit)
        case Furnace():
            observations = hour_observations(hourly(rows, unit), unit)
    return _false_findings(
        _judged(observations, _periods(observations, name, plant_time(cut, plant.zone), PERIODS_A_LENGTH))
    )


def _periods(observations: Observations, name: str, since: datetime, count: int) -> Iterator[Trial]:
    times = observations.keys["time"][observations.keys["time"] >= since]
    for length in LENGTHS["hours" if observations.hourly else "heats"]:
        places = np.linspace(0, len(times) - length - 1, count + 2)[1:-1].astype(int) if len(times) > length else []
        yield from (Trial(name=name, start=times.iloc[place], end=times.iloc[place + length]) for place in places)


def _judged(observations: Observations, trials: Iterable[Trial]) -> list[dict[str, object]]:
    rows = []
    for trial in trials:
        in_grades, _, in_trial = trial_rows(observations.keys, trial)
        for change in judge_trial(observations, trial, []).changes[: len(observations.outcomes)]:
            values = observations.values[change.outcome]
            during = values[in_trial].dropna()
            before = values[in_grades & (observations.keys["time"] < trial.start)].dropna().tail(len(during))
            varies = during.nunique() + before.nunique() > 2
            results = {
                "tuyere": (change.effect, change.effect_low > 0 or change.effect_high < 0),
                "t-test": (
                    during.mean() - before.mean(),
                    varies and ttest_ind(during, before, equal_var=False).pvalue < 0.1,
                ),
            }
            rows += [
                {
                    "data": trial.name,
                    "outcome": change.outcome,
                    "method": method,
                    "effect": effect,
                    "leaves_out_zero": bool(found),
                }
                for method, (effect, found) in results.items()
            ]
    return rows


def _false_findings(rows: list[dict[str, object]]) -> Tables:
    groups = pd.DataFrame(rows).groupby(["data", "outcome", "method"], sort=False)["leaves_out_zero"]
    table = groups.mean().unstack().assign(periods=groups.size().unstack()["tuyere"]).reset_index()
    return {"Share of 90% intervals that leave out zero, in periods with no change": table}
