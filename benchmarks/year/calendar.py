"""What happens when in the simulated year. It also holds both clock changes, and the drift of raw materials."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

FIRST_ROW = datetime(2024, 10, 25, tzinfo=UTC)
START = datetime(2024, 12, 1, 19, 35, tzinfo=UTC)
"""The format-1 fixture holds the simulator's rows from FIRST_ROW up to here."""

type Event = Literal["new numbers", "reline", "edit", "trial ends", "new level"]
type Part = Literal["service", "feed", "link", "mail"]
"""The feed fills the plant's tables. Without its link to the control system, the historian repeats its last values."""

EVENTS: dict[Event, str] = {
    "new numbers": "2024-12-31 23:00",
    "reline": "2025-04-10 00:00",
    "edit": "2025-05-05 09:00",
    "trial ends": "2025-06-15 00:00",
    "new level": "2025-06-22 00:00",
}
OUTAGES: dict[Part, list[tuple[str, int]]] = {
    "service": [("2024-12-15 03:00", 48), ("2025-05-31 20:00", 14), ("2025-09-10 09:00", 120)],
    "feed": [("2025-01-20 10:00", 30), ("2025-07-25 00:00", 72)],
    "link": [("2025-02-27 08:00", 30)],
    "mail": [("2025-04-01 00:00", 20), ("2025-11-01 00:00", 40)],
}
"""From when in UTC, and for how many hours."""
LONGEST_OUTAGE_SHARE = 0.06


@dataclass(frozen=True)
class Calendar:
    """A run of less than a year has every event and outage too, moved closer together."""

    days: int

    @property
    def end(self) -> datetime:
        """The run's last moment."""
        return START + timedelta(days=self.days)

    def time_of(self, event: Event) -> datetime:
        """Returns when the event happens."""
        return self._moved(EVENTS[event])

    def outages(self, part: Part) -> list[tuple[datetime, datetime]]:
        """Returns when each of the part's outages begins and ends."""
        longest_h = round(LONGEST_OUTAGE_SHARE * 24 * self.days)
        starts = [(self._moved(start), min(hours, longest_h)) for start, hours in OUTAGES[part]]
        return [(start, start + timedelta(hours=hours)) for start, hours in starts]

    def is_down(self, part: Part, moment: datetime) -> bool:
        """Returns whether the moment lies in an outage of the part."""
        return any(start <= moment < end for start, end in self.outages(part))

    def is_eventful(self, moment: datetime) -> bool:
        """Returns whether an event or the end of an outage lies in the day before the moment, or a new level is new."""
        times = [*map(self.time_of, EVENTS), *(end for part in OUTAGES for _, end in self.outages(part))]
        level_is_new = timedelta() <= moment - self.time_of("new level") < timedelta(days=7)
        return level_is_new or any(timedelta() <= moment - time < timedelta(days=1) for time in times)

    def _moved(self, text: str) -> datetime:
        moment = START + (datetime.fromisoformat(text).replace(tzinfo=UTC) - START) * min(1, self.days / 365)
        return moment.replace(minute=0, second=0, microsecond=0)
