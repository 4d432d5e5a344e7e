"""The answer to a what-if for planned heats."""

from collections import defaultdict
from datetime import datetime, timedelta
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd

from models.advice.windows.adherence import heat_departures
from models.phosphorus.features import Columns, columns_of, feature_columns, feature_signals
from models.phosphorus.limits import FLAG_CHANCE, limits_ppm
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import features_set_by
from plant.catalogue import Signal
from plant.config import Converter, Plant
from reports.document import Concern, Item, Tile
from tasks.answers import Answer
from tasks.heat_words import like_heats, like_table, named, worded
from tasks.plans import Plans
from templates.sentences import say
from templates.wording import chance, fixed, plain, with_unit

SHOWN_PLANS = 60
"""A person reads so many rows. CSV and JSON have them all."""


def what_if(
    planner: Planner,
    windows: pd.DataFrame,
    plant: Plant,
    asked: Plans,
    plans: pd.DataFrame,
    start: int | None,
    now: datetime,
) -> Answer:
    """Returns the answer for `plans`, which resolve what was `asked`. `start` is the past heat's place in history."""
    unit, count, grades = planner.history.unit, len(plans), plans["grade"].tolist()
    signals, given = feature_signals(unit), columns_of(plans, planner.state.practice.signals)
    planned = planner.estimate(plans, explain=True)
    estimates, distribution, limit_ppm = planned.estimates, planned.distribution, limits_ppm(grades, unit)
    beyond = planner.out_of_reach(plans, planned)
    reached = np.where([bool(each) for each in beyond], nan, 1.0)
    lower, upper = distribution.interval()
    reasons = worded(planner.state.reasons(estimates, unit), unit)
    remarks = [say("converter.out_of_reach", inputs=each, signals=signals) if each else "" for each in beyond]
    like = planner.nearest(
        estimates.heats, features_set_by(given, planner.state.learned.cleaner.features, count), start
    )
    usual = planner.signals(plans.filter(["grade", "vessel"]))
    stated = [name for name in given if name in asked.values or name in asked.changes]
    columns: dict[str, Any] = {
        "plan": np.arange(count) + 1,
        **({"heat_id": asked.values["heat_id"]} if "heat_id" in asked.values else {}),
        "grade": grades,
        "regime": planned.regime,
        "predicted_ppm": reached * planned.p_ppm,
        "lower_ppm": reached * lower,
        "upper_ppm": reached * upper,
        "limit_ppm": limit_ppm,
        "chance_within_limit": reached * (1 - distribution.chance_above(limit_ppm)),
        "unfamiliar": estimates.unfamiliar | np.isnan(reached),
        "reasons": [remark or reason for remark, reason in zip(remarks, reasons, strict=True)],
        "broken_windows": _broken_windows(windows, plans, planned.signals, planned.regime, unit),
        "similar_cases": [named(like_heats(planner, rows)) for rows in like],
        "broken_limits": _broken_limits(planned.signals, grades, signals, unit),
        "out_of_reach": np.isnan(reached),
        "expected_ppm": reached * distribution.quantiles_ppm.mean(axis=1),
    }
    for name in stated:
        columns = {**columns, name: given[name], f"usual_{name}": usual[name]} | columns
    rows = pd.DataFrame(columns)

    latest = planner.history.tapped_at[-1]
    age = now - latest.to_pydatetime()
    notes = [say("converter.caveat")]
    if age > timedelta(hours=unit.stale_after_h):
        notes.insert(0, say("converter.old_data", latest=plant.local(latest), days=age / timedelta(days=1)))
    if start is not None:
        suspect = planner.suspects.iloc[start].filter(planner.state.practice.signals).dropna()
        notes[:0] = [
            say("converter.suspect_start", signal=signals[str(name)], value=value) for name, value in suspect.items()
        ]
    if count > 1:
        return _campaign(rows, [signals[name] for name in stated[:3]], notes)

    row = rows.to_dict("records")[0]
    unchanged = plans.filter(["grade", *unit.categories])
    before = usual if start is None else planner.signals(unchanged, planner.sound_signals(start))
    past = None if start is None else like_heats(planner, np.array([start]))[0]
    settings = [(signals[name], given[name][0], before[name][0]) for name in stated]
    unchanged_ppm = (
        planner.usual_ppm(grades[0]) if start is None else planner.estimate(unchanged.assign(**before)).p_ppm[0]
    )
    verdict = say("converter.plan", row=row, settings=settings, past=past, unchanged_ppm=unchanged_ppm)
    following = [
        name for name in usual if name not in stated and not np.isclose(planned.signals[name][0], before[name][0], 1e-3)
    ]
    table = {
        "Input": [with_unit(signals[name]) + ("" if name in stated else " (follows)") for name in stated + following]
    }
    sources = {"Planned": planned.signals, **({f"Heat {past.number}": before} if past else {}), "Usual": usual}
    table |= {title: [plain(each[name][0], 4) for name in stated + following] for title, each in sources.items()}
    tables = {"The plan": pd.DataFrame(table)} if stated else {}
    tables["Similar past heats"] = like_table(planner, like[0], [signals[name] for name in stated[:4]], plant)
    if row["out_of_reach"]:
        return Answer(verdict, rows, tables, notes)
    return Answer(verdict, rows, tables, [row["reasons"], *notes], _tiles(row, unchanged_ppm), _attention(rows))


def _campaign(rows: pd.DataFrame, stated: list[Signal], notes: list[str]) -> Answer:
    risk, shown = 1 - rows["chance_within_limit"], rows.head(SHOWN_PLANS)
    verdict = say(
        "converter.campaign",
        plans=len(rows),
        p_ppm=rows["predicted_ppm"].dropna().tolist(),
        misses=risk.sum(min_count=1),
        at_risk=int((risk >= FLAG_CHANCE).sum()),
    )
    table = {"Plan": shown["heat_id" if "heat_id" in shown else "plan"], "Grade": shown["grade"]}
    for signal in stated:
        table[with_unit(signal)] = shown[signal.name].combine(
            shown[f"usual_{signal.name}"], lambda value, usual: f"{plain(value, 4)} (usual {plain(usual, 4)})"
        )
    table |= {
        "P, ppm": shown["predicted_ppm"].map(fixed),
        "Limit, ppm": shown["limit_ppm"].map(plain),
        "Chance within limit": shown["chance_within_limit"].map(chance),
        "Why": shown["reasons"],
    }
    if len(rows) > len(shown):
        notes = [say("converter.more_plans", shown=len(shown)), *notes]
    return Answer(verdict, rows, {"The plans": pd.DataFrame(table)}, notes, attention=_attention(rows))


def _tiles(row: dict[Any, Any], unchanged_ppm: float) -> list[Tile]:
    interval = f"90% within {fixed(row['lower_ppm'])} to {fixed(row['upper_ppm'])}"
    limit = f"limit {plain(row['limit_ppm'])} ppm" if row["limit_ppm"] > 0 else "no limit in the plant file"
    concern = Concern.ACT if 1 - row["chance_within_limit"] >= FLAG_CHANCE else Concern.NONE
    return [
        Tile("Predicted P, ppm", fixed(row["predicted_ppm"]), interval),
        Tile("Chance within the limit", chance(row["chance_within_limit"]), limit, concern),
        Tile("P with no change, ppm", fixed(unchanged_ppm)),
    ]


def _attention(rows: pd.DataFrame) -> list[Item]:
    items, many = [], len(rows) > 1
    for name, concern in (
        ("broken_limits", Concern.ACT),
        ("broken_windows", Concern.WATCH),
        ("unfamiliar", Concern.WATCH),
    ):
        if (marked := rows[name].to_numpy(bool) & ~rows["out_of_reach"].to_numpy()).any():
            plans = (np.flatnonzero(marked) + 1).tolist()
            text = say(f"converter.{name}", first=rows[name].iloc[plans[0] - 1], plans=plans if many else [])
            items.append(Item(concern, text))
    return items


def _broken_windows(
    windows: pd.DataFrame, plans: pd.DataFrame, signals: Columns, regime: list[str], unit: Converter
) -> list[str]:
    broken = defaultdict(list)
    if len(windows):
        known = feature_signals(unit)
        inputs = pd.DataFrame({"grade": plans["grade"], **signals})
        for each in heat_departures(windows, inputs, pd.Series(regime, plans.index), unit).to_dict("records"):
            if not each["inside"]:
                broken[each["row"]].append(
                    say(
                        "converter.outside",
                        signal=known.get(each["signal"]) or Signal(each["signal"], each["label"]),
                        value=each["value"],
                        low=each["low"],
                        high=each["high"],
                    )
                )
    return ["; ".join(broken[row]) for row in plans.index]


def _broken_limits(planned: Columns, grades: list[str], signals: dict[str, Signal], unit: Converter) -> list[str]:
    values, limits = planned | feature_columns(planned, unit), {grade: unit.limits_for(grade) for grade in set(grades)}
    broken = []
    for row, grade in enumerate(grades):
        ends = {
            name: (-inf if each.low is None else each.low, inf if each.high is None else each.high)
            for name, each in limits[grade].items()
        }
        outside = [
            say("converter.outside", signal=signals[name], value=values[name][row], low=low, high=high)
            for name, (low, high) in ends.items()
            if name in values and not low <= values[name][row] <= high
        ]
        broken.append("; ".join(outside))
    return broken
