"""The small tables of a plant file, from which `plant.config` makes the units and the plant."""

import re
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from plant.catalogue import PPM_PER_PCT

ReportKind = Literal["shift", "monthly", "warning"]


def _email_address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", text):
        raise ValueError(f"{text!r} is not an email address; write one plain address such as name@example.com")
    return text


Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]
"""Text that may be written without quotes when it is a number."""
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
"""A list of names, which needs no brackets around a single one."""
Address = Annotated[str, AfterValidator(_email_address)]
Percent = Annotated[float, Field(ge=0, le=100)]


class PlantFileTable(BaseModel):
    """A table of the plant file. A misspelt key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Range(PlantFileTable):
    """Either end may be left open."""

    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class SourceColumn(Range):
    """Where a signal comes from. `unit` is what the source holds; `low` and `high` bound its stored values."""

    column: str
    unit: str | None = None
    label: str | None = None
    control: bool | None = None
    category: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @property
    def describes_number(self) -> bool:
        """Whether the entry says something that only a number can have."""
        return bool(self.unit or self.control) or self.low is not None or self.high is not None


class Event(PlantFileTable):
    """Something that changed a unit. A `level change` accepts a lasting new level of `signals`, or of any signal."""

    at: datetime
    kind: Literal["reline", "blow-in", "burden change", "recalibration", "level change"]
    note: str = ""
    signals: tuple[str, ...] = ()


class Exclusion(PlantFileTable):
    """A period that is scored but never trained on."""

    start: datetime
    end: datetime
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start >= self.end:
            raise ValueError("start must be before end")
        return self


class Trial(PlantFileTable):
    """A period in which something was changed on purpose. It has no `end` while it runs."""

    name: str = Field(min_length=1)
    start: datetime
    end: datetime | None = None
    grades: Names = ()
    changes: tuple[str, ...] = ()
    """The signals that were changed, and so are not held equal."""
    heats: Names = ()
    """The numbers of the trial's heats, if only some in the period took part."""
    alternate: Literal["odd", "even"] | None = None
    """Which heat numbers took part, if every second heat did."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.end is not None and self.start >= self.end:
            raise ValueError("start must be before end; leave out end while the trial runs")
        if self.heats and self.alternate:
            raise ValueError("heats and alternate both choose the trial's heats; keep one")
        return self


class Flux(PlantFileTable):
    """Composition in mass percent."""

    cao_pct: Percent = 0
    mgo_pct: Percent = 0
    al2o3_pct: Percent = 0
    sio2_pct: Percent = 0

    @model_validator(mode="after")
    def _within_whole(self) -> Self:
        if round(self.cao_pct + self.mgo_pct + self.al2o3_pct + self.sio2_pct, 6) > 100:
            raise ValueError("the oxides add up to more than 100 percent")
        return self


class Grade(PlantFileTable):
    """A steel grade's P specification, the P that returns from the slag after turndown, and its own limits."""

    p_max_pct: float | None = Field(None, ge=0.0005, le=0.2)
    """The loader fills in that of `default`, for an entry that has none."""
    reversion_pct: float = Field(0, ge=0)
    limits: dict[str, Range] = {}

    @property
    def turndown_limit_ppm(self) -> float | None:
        """The most P that a heat may have at turndown, if there is a specification."""
        if self.p_max_pct is None:
            return None
        return round((self.p_max_pct - self.reversion_pct) * PPM_PER_PCT, 6)

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.p_max_pct is not None and self.reversion_pct >= self.p_max_pct:
            raise ValueError("reversion_pct must be below p_max_pct; both are in percent")
        return self


FluxName = Literal["lime", "limestone", "dolomite", "raw_dolomite", "ore", "dust"]


class Recipient(PlantFileTable):
    """Who gets which reports. No `units` means all of them."""

    address: Address
    reports: tuple[ReportKind, ...] = ("shift", "monthly")
    units: tuple[str, ...] = ()


class Email(PlantFileTable):
    sender: Address = "tuyere@localhost"
    administrators: tuple[Address, ...] = ()
    recipients: tuple[Recipient, ...] = ()

    def addresses(self, kind: ReportKind, unit: str) -> set[str]:
        """Returns who gets this kind of report on the unit."""
        return {
            entry.address for entry in self.recipients if kind in entry.reports and unit in (entry.units or (unit,))
        }


class Schedules(PlantFileTable):
    """Times are plant time."""

    score_minute: int = Field(5, ge=0, le=59)
    shift_report_delay_min: int = Field(15, ge=0, le=240)
    nightly: time = time(1, 30)
    search_every_days: int = Field(7, ge=1)
    monthly_report: time = time(7, 0)
    """On the first of the month."""
