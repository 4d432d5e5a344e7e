"""What every page of a report is made from."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from plant.config import Plant
from plant.shifts import Period, last_month
from templates.wording import Clock


@dataclass(frozen=True)
class Occasion:
    connection: Connection
    plant: Plant
    period: Period
    as_of: datetime
    """The time of writing. Nothing that became known later is shown."""
    revision: int = 1

    @property
    def clock(self) -> Clock:
        return Clock(self.plant.zone)

    @property
    def month_before(self) -> Period:
        return last_month(self.plant, self.period.start)
