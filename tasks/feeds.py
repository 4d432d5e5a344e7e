"""Whether a unit's data still arrives. Light: `status` imports it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Connection, func, select

from db.latest import latest_time
from db.tables import furnace_hours
from plant.config import Plant, Unit
from templates.sentences import say

HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class FeedFault:
    kind: Literal["empty", "stale", "dead"]
    since: str = ""
    """In plant time."""
    age_h: float = 0

    @property
    def sentence(self) -> str:
        """Returns the fault in words."""
        return say(f"feeds.{self.kind}", since=self.since, age_h=self.age_h)


def feed_fault(connection: Connection, plant: Plant, unit: Unit, now: datetime) -> FeedFault | None:
    """Returns what is wrong with the unit's feed, if anything is."""
    latest = latest_time(connection, unit, now)
    if latest is None:
        return FeedFault("empty")
    hours = furnace_hours.columns
    of_unit = select(func.max(hours.hour)).where(hours.unit == unit.name, hours.hour <= now)
    last_hour = connection.scalar(of_unit)
    # Samples of a cast make no hour, and do not show that the historian is alive.
    if last_hour and latest - last_hour > HOUR:
        latest = last_hour
    if now - latest > unit.stale_after_h * HOUR:
        return FeedFault("stale", plant.local(latest), (now - latest) / HOUR)
    last_live = last_hour and connection.scalar(of_unit.where(hours.state != "frozen"))
    return FeedFault("dead", plant.local(last_live), (now - last_live) / HOUR) if last_live != last_hour else None
