"""Warnings for each furnace hour as facts, and the episodes into which they fall."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum, auto
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from models.common.contracts import Mask
from models.common.explanations import BASE
from models.permeability.alarms import WARNING_H, chances_within
from models.permeability.hours import DROP, FLOW, HOUR, SIGMA_PER_MAD, usual_level, wind_cuts
from models.permeability.labels import LAST_VALUE
from plant.config import Furnace
from plant.entries import Range

HIGH_DROP_SIGMAS = 3
LEAST_DROP_RISE = 0.02
"""A smaller share of the usual pressure drop is no news, however steady the week was."""


class Kind(StrEnum):
    TIGHT = auto()
    CHANNELLING = auto()
    HIGH_PRESSURE_DROP = auto()
    REDUCED_WIND = auto()
    NO_FORECAST = auto()


GRAVITY = {Kind.TIGHT: 3, Kind.CHANNELLING: 3, Kind.HIGH_PRESSURE_DROP: 2, Kind.REDUCED_WIND: 1, Kind.NO_FORECAST: 0}
SIDES = {Kind.TIGHT: ("low", -1), Kind.CHANNELLING: ("high", 1)}
"""The end of the band that each of these kinds is about, and the direction in which it is crossed."""


@dataclass(frozen=True)
class HourWarning:
    """A row of `Predictions.warnings`."""

    issued_at: datetime
    kind: Kind
    chance: float = nan
    """Of leaving the band within WARNING_H hours; 1 for what is observed."""
    value: float = nan
    """The hour's index, pressure drop or flow."""
    reference: float = nan
    """What the value is held against: the band's edge, the highest usual pressure drop, or the usual flow."""
    reasons: dict[str, float] = field(default_factory=dict)
    """By signal, the main effects on the forecast."""
    state: str = "running"


@dataclass(frozen=True)
class WarningEpisode:
    """Warnings of one kind, none more than WARNING_H hours after the last. It is one email, and one line of a PDF."""

    kind: Kind
    first: datetime
    last: datetime
    hours: int
    peak_chance: float
    chance: float
    """This, the message and the origin are the latest hour's."""
    message: str
    origin: str


def warning_episodes(warnings: pd.DataFrame) -> list[WarningEpisode]:
    """Returns the episodes of stored warnings, oldest first."""
    rows = warnings.sort_values(["kind", "issued_at"])
    begins = (rows["kind"] != rows["kind"].shift()) | (rows["issued_at"].diff() > WARNING_H * HOUR)
    spans = rows.groupby(begins.cumsum()).agg(
        kind=("kind", "first"),
        first=("issued_at", "first"),
        last=("issued_at", "last"),
        hours=("kind", "size"),
        peak_chance=("chance", "max"),
        **{name: (name, "last") for name in ("chance", "message", "origin")},
    )
    return [WarningEpisode(Kind(kind), *rest) for kind, *rest in spans.sort_values(["first", "kind"]).to_numpy()]


def standing(episodes: list[WarningEpisode], hour: datetime) -> list[WarningEpisode]:
    """Returns the episodes with a warning in the latest hour, the gravest first."""
    current = (each for each in episodes if each.last >= hour and each.kind is not Kind.NO_FORECAST)
    return sorted(current, key=lambda each: -GRAVITY[each.kind])


def worth_an_email(episodes: list[WarningEpisode], hour: datetime) -> list[WarningEpisode]:
    """Returns the standing episodes but for those within a graver one, whose email has said enough."""
    gravest = max((GRAVITY[each.kind] for each in episodes if hour - each.last < WARNING_H * HOUR), default=0)
    return [each for each in standing(episodes, hour) if GRAVITY[each.kind] >= gravest]


def raise_warnings(
    hours: pd.DataFrame, first: int, rows: pd.DataFrame, shap: pd.DataFrame, warned: Mask, unit: Furnace
) -> pd.DataFrame:
    """Returns a table of `HourWarning` for the hours from position `first` on, given where the alarm sounds."""
    ahead = rows[rows["horizon_h"].between(1, WARNING_H)]
    silent = hours["state"].iloc[first:].drop(ahead["time"], errors="ignore")
    found = [
        *_out_of_band(ahead, shap, hours.index[first:], warned),
        *_observed(hours, first, unit),
        *(HourWarning(time, Kind.NO_FORECAST, state=state) for time, state in zip(silent.index, silent, strict=True)),
    ]
    table = pd.DataFrame(map(vars, found), columns=[column.name for column in fields(HourWarning)])
    return table.astype({"issued_at": "datetime64[us, UTC]", "kind": str, "chance": float}).sort_values(
        ["issued_at", "kind"], ignore_index=True
    )


def main_reasons(contributions: Mapping[Any, float], sign: float) -> dict[str, float]:
    """Returns the three signals, at most, that move a forecast most in the direction of `sign`, with their effects."""
    effects = {str(name): effect for name, effect in contributions.items() if name not in (BASE, LAST_VALUE)}
    negligible = 0.1 * max(map(abs, effects.values()), default=0)
    leading = sorted(effects, key=lambda name: -sign * effects[name])[:3]
    return {name: effects[name] for name in leading if sign * effects[name] > negligible}


def _out_of_band(ahead: pd.DataFrame, shap: pd.DataFrame, times: pd.Index, warned: Mask) -> Iterator[HourWarning]:
    if not warned.any():
        return
    for (kind, (end, sign)), marked in zip(SIDES.items(), warned.T, strict=True):
        chances = chances_within(ahead, times[marked])[:, int(sign > 0)]
        worst = ahead[ahead["time"].isin(times[marked])].groupby("time")[f"chance_{end}"].idxmax()
        figures = ahead.loc[worst, ["time", "baseline", f"band_{end}"]].itertuples(index=False)
        contributions = shap.loc[worst].to_dict("records")
        for (time, index, edge), chance, row in zip(figures, chances, contributions, strict=True):
            yield HourWarning(time, kind, chance, index, edge, main_reasons(row, sign))


def _observed(hours: pd.DataFrame, first: int, unit: Furnace) -> Iterator[HourWarning]:
    drop = hours[DROP].where(hours["state"] == "running")
    usual_drop = usual_level(drop)
    sigma = SIGMA_PER_MAD * usual_level((drop - usual_drop).abs())
    highest = usual_drop + np.maximum(HIGH_DROP_SIGMAS * sigma, LEAST_DROP_RISE * usual_drop)
    if (fixed := unit.limits.get(DROP, Range()).high) is not None:
        highest = highest.fillna(fixed).clip(upper=fixed)
    for kind, signal, raised, reference in (
        (Kind.HIGH_PRESSURE_DROP, DROP, drop > highest, highest),
        (Kind.REDUCED_WIND, FLOW, *wind_cuts(hours)),
    ):
        for at in (first + np.flatnonzero(raised.iloc[first:])).tolist():
            yield HourWarning(hours.index[at], kind, 1.0, hours[signal].iloc[at], reference.iloc[at])
