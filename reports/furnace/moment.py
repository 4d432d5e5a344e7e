"""A furnace at the end of a log: its last hour, its forecast and its standing warnings. Light: `score` imports it."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import pandas as pd

from models.permeability.hours import DROP, FLOW, HOUR, INDEX, UNHEARD, WEEK_H, positions, while_running
from models.permeability.warnings import SIDES, Kind, WarningEpisode
from reports.document import Concern, Item, Tile
from reports.furnace.log import FurnaceLog
from templates.sentences import say
from templates.wording import BLANK, ORIGIN, Clock, between, chance, figure, fixed

LIKELY = 0.5
OUTSIDE = ("tight", "high")
IN_BRIEF = {
    "frozen": "dead feed",
    "tight": "tight",
    "high": "above band",
    "stopped": "stopped",
    "restart": "restarting",
    "missing": "no data",
}
"""The positions that a headline names, the gravest first."""


class Moment:
    def __init__(self, log: FurnaceLog, clock: Clock, when: str) -> None:
        """`when` names the moment in a sentence, as "at handover" does."""
        self.log, self.clock, self.when = log, clock, when
        self.outlook = log.outlook(log.end)
        self.standing, self.ahead = self.outlook.standing, self.outlook.headline
        self.state: str = log.history["state"].iloc[-1]

    @cached_property
    def hour(self) -> pd.Series[Any] | None:
        """Returns the log's last hour with readings, with its `time` and `position`."""
        heard = self.log.hours[self.log.hours["state"] != "missing"].tail(1)
        return heard.assign(time=heard.index, position=positions(heard)).iloc[0] if len(heard) else None

    @property
    def position(self) -> str:
        """Returns the last hour's position, which still holds while the next is only a little late."""
        fresh = self.hour is not None and self.log.end - self.hour["time"] < self.log.unit.stale_after_h * HOUR
        return str(self.hour["position"]) if self.hour is not None and fresh else "missing"

    def items(self, said: Collection[Kind] = ()) -> list[Item]:
        """Returns an index outside its band, the standing warnings but for kinds `said` already, and a dead feed."""
        standing = [each for each in self.standing if each.kind not in said]
        items = [
            Item(concern(each), say("furnace.standing", when=self.when, since=since, message=each.message))
            for each in standing
            for since in [self.clock.day_time(each.first)]
        ]
        if self.position == "frozen":
            items.append(Item(Concern.ACT, say("furnace.dead_feed", when=self.when)))
        # An index outside its band is measured, and needs no model's warning.
        warned = any(concern(each) is Concern.ACT and each.kind in SIDES for each in standing)
        if self.position in OUTSIDE and not warned:
            items.insert(0, Item(Concern.ACT, say("furnace.outside", hour=self.hour, when=self.when)))
        return items

    def tiles(self) -> list[Tile]:
        """Returns the index, the forecast, the wind and the pressure drop."""
        hour, ahead = self.hour, self.ahead
        if hour is None or hour["state"] in UNHEARD:
            return [Tile("Index", BLANK, "no readings" if hour is None else "dead feed", Concern.WATCH)]
        position, when = hour["position"], self.clock.time(hour["time"])
        where = (IN_BRIEF | {"in band": "in band", "unjudged": "no band to judge by"})[position]
        if position in (*OUTSIDE, "in band"):
            band = between(hour["band_low"], hour["band_high"], 4)
            where += f"; band {band}" if position in OUTSIDE else f" ({band})"
        index = figure(hour[INDEX], 4) if hour["state"] == "running" else BLANK
        tiles = [Tile(f"Index at {when}", index, where, Concern.ACT if position in OUTSIDE else Concern.NONE)]
        if ahead is None:
            tiles.append(Tile("Forecast", "None", say("furnace.lacks_forecast", state=self.state), Concern.WATCH))
        else:
            risk = f"chance out of band then: {chance(ahead['chance_low'] + ahead['chance_high'])}"
            label = f"Forecast for {self.clock.time(ahead['target_time'])}, {ORIGIN[ahead['origin']]}"
            tiles.append(Tile(label, figure(ahead["predicted"], 4), risk))
        week = while_running(self.log.history.tail(WEEK_H))
        for name, label in ((FLOW, f"Wind at {when}, Nm³/min"), (DROP, f"Pressure drop at {when}, kPa")):
            if pd.notna(hour[name]):
                tiles.append(Tile(label, fixed(hour[name]), f"median of the week {fixed(week[name].median())}"))
        return tiles


def concern(episode: WarningEpisode) -> Concern:
    """Returns how urgent a warning is. One is raised from a small chance on, and a wind cut is the operators' act."""
    return Concern.ACT if episode.chance >= LIKELY and episode.kind is not Kind.REDUCED_WIND else Concern.WATCH
