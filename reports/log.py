"""What the shared pages need from the record of any kind of unit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import ClassVar, Literal, Self
from zoneinfo import ZoneInfo

import pandas as pd

from plant.config import Unit
from plant.entries import Event
from reports.document import Concern
from templates.wording import Clock

WEEK = timedelta(days=7)


@dataclass(frozen=True)
class DataProblem:
    subject: str
    """A signal's label, or what else is concerned."""
    what: str
    detail: str
    concern: Concern = Concern.NONE
    since: str = ""


@dataclass(frozen=True)
class Log(ABC):
    """A unit's rows of one period, as far as they were known at one moment."""

    closed: ClassVar[Literal["left", "right"]]
    """The end of a period that holds a row stamped exactly on it."""
    row_noun: ClassVar[str]
    """What a row is called where windows apply to it."""

    unit: Unit
    start: datetime
    end: datetime
    events: list[Event]
    """The dated events, oldest first."""

    @property
    def clock(self) -> Clock:
        """The plant's time."""
        return Clock(ZoneInfo(self.unit.timezone))

    def during(self, start: datetime, end: datetime) -> Self:
        """Returns the log of a part of its period."""
        return replace(self, start=start, end=end)

    @property
    @abstractmethod
    def signals(self) -> pd.DataFrame:
        """The recorded values by time, up to `end` and from well before `start`."""

    @abstractmethod
    def suspects(self) -> pd.DataFrame:
        """Returns the values that the model blanks as gross errors, in a row for each of `signals`."""

    @abstractmethod
    def gaps(self) -> list[DataProblem]:
        """Returns what is missing from the period."""

    @abstractmethod
    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        """Returns a row for each row of the period and each window that applied to it."""
