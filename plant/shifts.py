"""Shifts and months as periods of real time, right across clock changes."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from plant.config import Plant
from plant.errors import InputError


@dataclass(frozen=True)
class Period:
    """Start and end are in UTC. Heats belong to [start, end); furnace hours, stamped at their end, to (start, end]."""

    name: str
    start: datetime
    end: datetime

    @property
    def hours(self) -> float:
        """The length in real hours, which a clock change alters."""
        return (self.end - self.start) / timedelta(hours=1)


def instant(day: date, clock: time, zone: ZoneInfo) -> datetime:
    """Returns the time in UTC: the first of a repeated clock time, and for a skipped one as far after the jump."""
    return datetime.combine(day, clock, zone).astimezone(UTC)


def shifts_ending(plant: Plant, after: datetime, until: datetime) -> list[Period]:
    """Returns the shifts that end in (after, until], oldest first."""
    first_day = after.astimezone(plant.zone).date() - timedelta(days=2)
    days = [first_day + timedelta(days=offset) for offset in range((until - after).days + 5)]
    starts = sorted((instant(day, clock, plant.zone), name) for day in days for name, clock in plant.shifts.items())
    return [
        Period(name, start, end) for (start, name), (end, _) in pairwise(starts) if after < end <= until and start < end
    ]


def last_shift(plant: Plant, as_of: datetime) -> Period:
    """Returns the last shift that had ended by `as_of`."""
    return shifts_ending(plant, as_of - timedelta(days=2), as_of)[-1]


def last_month(plant: Plant, as_of: datetime) -> Period:
    """Returns the last calendar month finished by `as_of`. Pass a month's start to get the one before it."""
    end = as_of.astimezone(plant.zone).date().replace(day=1)
    start = (end - timedelta(days=1)).replace(day=1)
    return Period(f"{start:%B %Y}", instant(start, time(0), plant.zone), instant(end, time(0), plant.zone))


def plant_time(value: str | datetime, zone: ZoneInfo) -> datetime:
    """Returns a time given by a user, in UTC. Without an offset it is plant time."""
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"{value!r} is not a time. Write it as 2024-03-31 or '2024-03-31 14:00'.") from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise InputError(
                f"The clocks in {zone.key} change at {value}, so that time is skipped or repeated. "
                f"Add its offset, as in {moment.isoformat(' ', 'minutes')}."
            )
    return moment.astimezone(UTC)
