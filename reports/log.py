"""What the shared pages need from the record of any kind of unit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

import pandas as pd

from plant.config import Unit
from plant.entries import Event
from reports.document import Concern
from templates.wording import Clock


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

    @property
    @abstractmethod
    def events(self) -> list[Event]:
        """The dated events, oldest first."""

    @property
    @abstractmethod
    def signals(self) -> pd.DataFrame:
        """The recorded values by time, up to `end` and from well before `start`."""

    @property
    def suspects(self) -> pd.DataFrame:
        """The values that the model blanks as gross errors, a row for each of `signals`, on a RangeIndex."""
        return pd.DataFrame()

    @abstractmethod
    def gaps(self, clock: Clock) -> list[DataProblem]:
        """Returns what is missing from the period."""

    @abstractmethod
    def adherence(self, windows: pd.DataFrame) -> pd.DataFrame:
        """Returns a row for each row of the period and each window that applied to it."""
