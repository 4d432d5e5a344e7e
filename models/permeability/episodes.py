"""What went wrong on a furnace: its upsets, wind cuts and stoppages, and the signals that moved before each."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from models.common.contracts import Mask
from models.permeability.alarms import WARNING_H
from models.permeability.hours import (
    FLOW,
    HOUR,
    INDEX,
    UNHEARD,
    USUAL_H,
    WEEK_H,
    outside_band,
    running_index,
    while_running,
    wind_cuts,
)
from models.permeability.screening import implausible
from plant.config import Furnace

RUN_UP_H = 12
USUAL_QUANTILES = (0.05, 0.95)
FEWEST_USUAL_H = 48
LEAST_WIDTH = 0.02
"""As a share of the level, so that a small step of a steady set point does not rank first."""
MOST_DEPARTURES = 5
LEAST_EXCESS = 0.1
"""In widths of the range. A signal that only grazes its edge has not left it."""
LENGTH_EXPONENT = 0.25
"""An upset is worse for being deep than for being long."""


class EpisodeKind(StrEnum):
    UPSET = auto()
    WIND_CUT = auto()
    STOPPAGE = auto()


@dataclass(frozen=True)
class Episode:
    kind: str
    """An `EpisodeKind`."""
    started_at: datetime
    """The stamp of its first hour, which is that hour's end."""
    ended_at: datetime
    hours: int
    side: str | None
    """For an upset, "tight" or "high"."""
    depth_pct: float
    """The index's furthest distance from the middle of its band, or else the deepest loss of wind."""
    lost_wind_nm3: float
    """Against the usual flow before it."""


@dataclass(frozen=True)
class Departure:
    """A signal that left its usual range before an episode."""

    signal: str
    first_at: datetime
    low: float
    high: float
    origin: float
    """Where it came from, in the hours before it left."""
    furthest: float
    widths: float
    """How far that is from its median, in widths of its range."""


def find_episodes(hours: pd.DataFrame) -> list[Episode]:
    """Returns the episodes among consecutive hours, oldest first. Those of different kinds may overlap."""
    state, index, flow = hours["state"], running_index(hours), hours.reindex(columns=[FLOW])[FLOW].astype(float)
    (cut, usual), (below, above) = wind_cuts(hours), outside_band(hours).T
    # Many historians write nothing while the furnace is off blast, so a gap that ends in a restart is a stoppage.
    unrecorded = state.isin(UNHEARD) & (state.mask(state.isin(UNHEARD)).bfill() == "restart")
    wind = flow.mask(unrecorded | ((state == "stopped") & flow.isna()), 0).clip(lower=0).to_numpy()
    off_middle = (index / ((hours["band_low"] + hours["band_high"]) / 2) - 1).abs().to_numpy(float)
    episodes = []
    for kind, side, marked, longest_break_h in (
        (EpisodeKind.UPSET, "tight", below, WARNING_H - 1),
        (EpisodeKind.UPSET, "high", above, WARNING_H - 1),
        (EpisodeKind.WIND_CUT, None, cut, 1),
        (EpisodeKind.STOPPAGE, None, state.isin(["stopped", "restart"]) | unrecorded, 0),
    ):
        for span in spans(np.asarray(marked), longest_break_h):
            lost = pd.Series(usual.iloc[span.start] - wind[span]).clip(lower=0)
            if kind is not EpisodeKind.STOPPAGE:
                lost = lost.where((state.iloc[span] == "running").to_numpy() & (wind[span] > 0))
            depth = np.nanmax(off_middle[span]) if side else lost.max() / usual.iloc[span.start]
            times = hours.index[span]
            episodes.append(
                Episode(kind.value, times[0], times[-1], len(times), side, 100 * depth, 60 * lost.sum(min_count=1))
            )
    return sorted(episodes, key=lambda episode: episode.started_at)


def spans(marked: Mask, longest_break: int = 0) -> list[slice]:
    """Returns the runs of marked positions, joined over breaks up to the given length."""
    at = np.flatnonzero(marked)
    runs = np.split(at, np.flatnonzero(np.diff(at) > longest_break + 1) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def worst(episodes: list[Episode], count: int) -> list[Episode]:
    """Returns the worst episodes that are apart in time. The kinds take turns, since they have no common measure."""

    def harm(episode: Episode) -> float:
        deep_and_long = episode.depth_pct * episode.hours**LENGTH_EXPONENT
        return float(np.nan_to_num(deep_and_long if episode.kind == EpisodeKind.UPSET else episode.lost_wind_nm3))

    ranked = sorted(episodes, key=harm, reverse=True)
    by_kind = [[each for each in ranked if each.kind == kind] for kind in EpisodeKind]
    chosen: list[Episode] = []
    for episode in filter(None, chain(*zip_longest(*by_kind))):
        near = WARNING_H * HOUR
        if all(
            episode.started_at > each.ended_at + near or episode.ended_at < each.started_at - near for each in chosen
        ):
            chosen.append(episode)
    return chosen[:count]


def run_up(hours: pd.DataFrame, unit: Furnace, started_at: datetime) -> list[Departure]:
    """Returns the signals that went furthest from their usual range just before a start, in the order of leaving it.

    The range is that of the week before the run-up. A signal must have been outside within WARNING_H of the start.
    """
    hours = hours.loc[:started_at].tail(USUAL_H)
    signals = while_running(hours).mask(implausible(hours, unit)).drop(columns=INDEX)
    recent = signals.loc[started_at - RUN_UP_H * HOUR : started_at - HOUR]
    week = signals.loc[started_at - (RUN_UP_H + WEEK_H) * HOUR : started_at - (RUN_UP_H + 1) * HOUR]
    departures = []
    for name in week.columns[week.count() >= FEWEST_USUAL_H]:
        values, usual, (low, high) = recent[name], week[name].median(), week[name].quantile(USUAL_QUANTILES)
        runs = spans(((values < low) | (values > high)).to_numpy(), longest_break=1)
        if runs and runs[-1].stop > len(values) - WARNING_H:
            outside = values.iloc[runs[-1]]
            furthest = outside[(outside - usual).abs().idxmax()]
            earlier = values.iloc[max(runs[-1].start - WARNING_H, 0) : runs[-1].start + 1]
            origin = earlier.min() if furthest > usual else earlier.max()
            widths = abs(furthest - usual) / max(high - low, LEAST_WIDTH * abs(usual), 1e-9)
            if max(furthest - high, low - furthest) > LEAST_EXCESS * (high - low):
                departures.append(Departure(name, outside.index[0], low, high, origin, furthest, widths))
    leading = sorted(departures, key=lambda departure: -departure.widths)[:MOST_DEPARTURES]
    return sorted(leading, key=lambda departure: departure.first_at)
