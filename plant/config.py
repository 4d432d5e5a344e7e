"""What a plant file may say. `plant.loading` reads one; docs/plant-file.md explains each key."""

import re
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from plant.catalogue import CONVERTER_KEYS, CONVERTER_SIGNALS, FURNACE_KEYS, FURNACE_SIGNALS, Signal
from plant.errors import InputError

PPM_PER_PCT = 10_000
ReportKind = Literal["shift", "monthly", "warning"]


def _email_address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", text):
        raise ValueError(f"{text!r} is not an email address; write one plain address such as name@example.com")
    return text


Address = Annotated[str, AfterValidator(_email_address)]
Percent = Annotated[float, Field(ge=0, le=100)]


class Section(BaseModel):
    """A table of the plant file. A misspelt key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Column(Section):
    """Where a signal comes from. `unit` is what the source holds."""

    column: str
    unit: str | None = None
    label: str | None = None
    control: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class Range(Section):
    """Either end may be left open."""

    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Event(Section):
    """Something that changed a unit."""

    at: datetime
    kind: Literal["reline", "blow-in", "burden change", "recalibration"]
    note: str = ""


class Exclusion(Section):
    """A period that is scored but never trained on."""

    start: datetime
    end: datetime
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start >= self.end:
            raise ValueError("start must be before end")
        return self


class Unit(Section):
    """What furnaces and converters share. The loader sets `name` and `timezone`, and gives every time a zone."""

    kind: ClassVar[str]
    key_columns: ClassVar[tuple[str, ...]]
    catalogue: ClassVar[dict[str, Signal]]

    name: str
    timezone: str = "UTC"
    signals: dict[str, Column] = {}
    table: str | None = None
    limits: dict[str, Range] = {}
    events: tuple[Event, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    training_days: int = Field(730, ge=7)
    stale_after_h: float = Field(3, gt=0)

    @cached_property
    def measured(self) -> dict[str, Signal]:
        """Every numeric signal that this unit may have: the catalogue's, then the plant's own."""
        measured = dict(self.catalogue)
        for name, source in self.signals.items():
            if name not in self.key_columns:
                signal = measured.get(name, Signal(name, name, source.unit or ""))
                control = signal.control if source.control is None else source.control
                measured[name] = replace(signal, label=source.label or signal.label, control=control)
        return measured


class Furnace(Unit):
    """A blast furnace. `tag_column` and `value_column` describe a historian table of (time, tag, value)."""

    kind = "furnace"
    key_columns = FURNACE_KEYS
    catalogue = FURNACE_SIGNALS

    tag_column: str | None = None
    value_column: str = "value"
    band: Range = Range()
    """Fixed limits of the index; an open end trails recent running."""
    training_days: int = Field(365, ge=7)


class Flux(Section):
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


class Grade(Section):
    """A steel grade's P specification, and the P that returns from the slag after turndown."""

    p_max_pct: float = Field(ge=0.0005, le=0.2)
    reversion_pct: float = Field(0, ge=0)

    @property
    def turndown_limit_ppm(self) -> float:
        return round((self.p_max_pct - self.reversion_pct) * PPM_PER_PCT, 6)

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.reversion_pct >= self.p_max_pct:
            raise ValueError("reversion_pct must be below p_max_pct; both are in percent")
        return self


FluxName = Literal["lime", "limestone", "dolomite", "raw_dolomite", "ore", "dust"]


class Converter(Unit):
    """A converter, or any shop that taps heats and has their P analysed."""

    kind = "converter"
    key_columns = CONVERTER_KEYS
    catalogue = CONVERTER_SIGNALS

    lab_table: str | None = None
    lab_delay_min: float = Field(30, ge=0)
    fluxes: dict[FluxName, Flux] = {}
    grades: dict[str, Grade] = {}
    """By grade name; `default` covers the grades not named."""
    hit_tolerance_ppm: dict[str, Annotated[float, Field(gt=0)]] = {}
    """By regime name."""
    force_in: tuple[str, ...] = ()
    force_out: tuple[str, ...] = ()
    stale_after_h: float = Field(12, gt=0)

    def turndown_limit_ppm(self, grade: str | None) -> float | None:
        entry = self.grades.get(grade or "default") or self.grades.get("default")
        return entry.turndown_limit_ppm if entry else None


class Recipient(Section):
    """Who gets which reports. No `units` means all of them."""

    address: Address
    reports: tuple[ReportKind, ...] = ("shift", "monthly")
    units: tuple[str, ...] = ()


class Email(Section):
    sender: Address = "tuyere@localhost"
    administrators: tuple[Address, ...] = ()
    recipients: tuple[Recipient, ...] = ()

    def addresses(self, kind: ReportKind, unit: str) -> set[str]:
        return {
            entry.address for entry in self.recipients if kind in entry.reports and unit in (entry.units or (unit,))
        }


class Schedules(Section):
    """Times are plant time."""

    score_minute: int = Field(5, ge=0, le=59)
    shift_report_delay_min: int = Field(15, ge=0, le=240)
    nightly: time = time(1, 30)
    search_every_days: int = Field(7, ge=1)
    monthly_report: time = time(7, 0)
    """On the first of the month."""


class Plant(Section):
    name: str
    timezone: str
    simulated: bool = False
    """Labels every report and email as simulated."""
    shifts: dict[str, time] = Field({"A": time(6), "B": time(14), "C": time(22)}, min_length=1)
    furnaces: dict[str, Furnace] = {}
    converters: dict[str, Converter] = {}
    email: Email = Email()
    schedules: Schedules = Schedules()
    keep_models: int = Field(14, ge=2)
    """How many of a unit's latest models keep their estimators. Every model keeps its record."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def units(self) -> dict[str, Furnace | Converter]:
        return {**self.furnaces, **self.converters}

    def local(self, moment: datetime) -> str:
        """A time as the plant's clocks show it."""
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M}"

    def staleness(self, unit: Unit, latest: datetime | None, now: datetime) -> str:
        """Says so if a unit's latest row is too old; empty while it is fresh."""
        if latest is None:
            return "There is no data."
        age_h = (now - latest).total_seconds() / 3600
        age = f"{age_h:.0f} hours" if age_h < 72 else f"{age_h / 24:,.0f} days"
        return f"The data is stale: it ends at {self.local(latest)}, {age} ago." if age_h > unit.stale_after_h else ""

    def unit(self, name: str) -> Furnace | Converter:
        if name not in self.units:
            raise InputError(f"The plant file has no unit named {name!r}. Its units: {', '.join(self.units)}.")
        return self.units[name]
