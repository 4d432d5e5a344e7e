"""Whether a unit's data still arrives. Light: `status` imports it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Connection

from db.latest import latest_time
from plant.config import Plant, Unit
from templates.sentences import say


@dataclass(frozen=True)
class FeedFault:
    kind: Literal["empty", "stale"]
    since: str = ""
    """In plant time."""
    age_h: float = 0

    @property
    def sentence(self) -> str:
        return say(f"feeds.{self.kind}", since=self.since, age_h=self.age_h)


def feed_fault(connection: Connection, plant: Plant, unit: Unit, now: datetime) -> FeedFault | None:
    """Returns what is wrong with the unit's feed, if anything is."""
    latest = latest_time(connection, unit, now)
    if latest is None:
        return FeedFault("empty")
    age_h = (now - latest) / timedelta(hours=1)
    return FeedFault("stale", plant.local(latest), age_h) if age_h > unit.stale_after_h else None
