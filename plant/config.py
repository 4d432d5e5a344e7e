"""What a plant file may say. `plant.loading` reads one; docs/plant-file.md explains each key."""

import re
import unicodedata
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from plant.catalogue import (
    CONVERTER_CATEGORIES,
    CONVERTER_KEYS,
    CONVERTER_SIGNALS,
    FURNACE_KEYS,
    FURNACE_SIGNALS,
    Signal,
)
from plant.errors import InputError

PPM_PER_PCT = 10_000
ReportKind = Literal["shift", "monthly", "warning"]


def _email_address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", text):
        raise ValueError(f"{text!r} is not an email address; write one plain address such as name@example.com")
    return text


def tidy_name(text: str) -> str:
    """Returns a grade, crew or heat number without padding, doubled spaces or full-width letters."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]
"""Text that may be written without quotes when it is a number."""
Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
"""A list of names, which needs no brackets around a single one."""
_READING_KEYS = {
    *("timezone", "source_timezone", "date_order", "decimal", "quality", "ignored_columns", "table", "lab_table"),
    *("further_tables", "tag_column", "value_column", "sample_column", "turndown_samples", "vessels"),
}
Address = Annotated[str, AfterValidator(_email_address)]
Percent = Annotated[float, Field(ge=0, le=100)]


class PlantFileTable(BaseModel):
    """A table of the plant file. A misspelt key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)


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


class Unit(PlantFileTable):
    """What furnaces and converters share. The loader sets `name` and `timezone`, and gives every time a zone."""

    kind: ClassVar[str]
    key_columns: ClassVar[tuple[str, ...]]
    catalogue: ClassVar[dict[str, Signal]]

    name: str
    timezone: str = "UTC"
    signals: dict[str, SourceColumn] = {}
    table: str | None = None
    source_timezone: str | None = None
    """The zone of the source's times that state none, if it is not the plant's."""
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    tag_column: str | None = None
    value_column: str = "value"
    quality: dict[str, Names] = {}
    """By quality column, the values that mark a good reading."""
    ignored_columns: Names = ()
    limits: dict[str, Range] = {}
    events: tuple[Event, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    trials: tuple[Trial, ...] = ()
    training_days: int = Field(730, ge=7)
    stale_after_h: float = Field(3, gt=0)

    @property
    def categories(self) -> tuple[str, ...]:
        """The names of the text columns that this unit may have. None of them is in `measured`."""
        return ()

    @cached_property
    def measured(self) -> dict[str, Signal]:
        """Every numeric signal that this unit may have: the catalogue's, then the plant's own."""
        measured = dict(self.catalogue)
        for name, source in self.signals.items():
            if name not in (*self.key_columns, *self.categories):
                signal = measured.get(name, Signal(name, name, source.unit or ""))
                control = signal.control if source.control is None else source.control
                low, high = signal.possible
                possible = (low if source.low is None else source.low, high if source.high is None else source.high)
                measured[name] = replace(signal, label=source.label or signal.label, control=control, possible=possible)
        return measured

    def reading_settings(self) -> dict[str, Any]:
        """Returns, as JSON values, the keys that are set and that change how a source is read."""
        signals = {
            name: source.model_dump(exclude={"label", "control"}, exclude_none=True)
            for name, source in self.signals.items()
        }
        keys = self.model_dump(mode="json", include=_READING_KEYS, exclude_defaults=True)
        return keys | {"timezone": self.timezone, "signals": signals}


class Furnace(Unit):
    """A blast furnace."""

    kind = "furnace"
    key_columns = FURNACE_KEYS
    catalogue = FURNACE_SIGNALS

    further_tables: Names = ()
    """Tables with more of its signals, such as the hot metal's analyses, which are joined by time."""
    band: Range = Range()
    """Fixed limits of the index; an open end trails recent running."""
    false_alarms_per_week: float | None = Field(None, gt=0, le=50)
    training_days: int = Field(365, ge=7)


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


class Converter(Unit):
    """A converter, or any shop that taps heats and has their P analysed."""

    kind = "converter"
    key_columns = CONVERTER_KEYS
    catalogue = CONVERTER_SIGNALS

    lab_table: str | None = None
    sample_column: str | None = None
    turndown_samples: Names = ()
    """What `sample_column` calls the samples whose P is the end-point P."""
    vessels: Names = ()
    """The values of `vessel` that belong to this converter, where a source holds several converters."""
    lab_delay_min: float = Field(30, ge=0)
    fluxes: dict[FluxName, Flux] = {}
    grades: dict[str, Grade] = {}
    """By grade name; `default` covers the grades not named."""
    prices: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    """By control, for one of its stored unit; `miss` is what a heat over its limit costs."""
    hit_tolerance_ppm: dict[str, Annotated[float, Field(gt=0)]] = {}
    """By regime name."""
    force_in: tuple[str, ...] = ()
    force_out: tuple[str, ...] = ()
    stale_after_h: float = Field(12, gt=0)

    @model_validator(mode="after")
    def _spell_trial_grades(self) -> Self:
        trials = [
            trial.model_copy(update={"grades": tuple(map(self.grade_name, trial.grades))}) for trial in self.trials
        ]
        object.__setattr__(self, "trials", tuple(trials))
        return self

    @property
    def categories(self) -> tuple[str, ...]:
        """The known categories, then the plant's own. A plant may keep a known name for a number of its own."""
        numbers = {name for name, source in self.signals.items() if source.category is False or source.describes_number}
        known = [name for name in CONVERTER_CATEGORIES if name not in numbers and name not in self.limits]
        return tuple(dict.fromkeys([*known, *(name for name, source in self.signals.items() if source.category)]))

    def category_label(self, name: str) -> str:
        """Returns what the reports call a category."""
        source = self.signals.get(name)
        return (source and source.label) or CONVERTER_CATEGORIES.get(name, name)

    def grade_name(self, text: str) -> str:
        """Returns the one spelling of a grade: the plant file's, as for 42CrMo4, or else capitals."""
        if text in self.grades:
            return text
        capitals = tidy_name(text).upper()
        return next((name for name in self.grades if name.upper() == capitals), capitals)

    def _grade(self, grade: str | None) -> Grade:
        return self.grades.get(self.grade_name(grade or "default")) or self.grades.get("default") or Grade()

    def turndown_limit_ppm(self, grade: str | None) -> float | None:
        """Returns the most P that a heat of the grade may have at turndown, or None if no limit is set."""
        return self._grade(grade).turndown_limit_ppm

    def limits_for(self, grade: str | None) -> dict[str, Range]:
        """Returns the operating limits of a grade. Each `low` or `high` of its own replaces the converter's."""
        return self.limits | {
            name: self.limits.get(name, own).model_copy(update=own.model_dump(exclude_none=True))
            for name, own in self._grade(grade).limits.items()
        }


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


class Plant(PlantFileTable):
    name: str
    timezone: str
    currency: str = Field("", max_length=12)
    """The name of the money in which prices are given."""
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
        """The plant's time zone."""
        return ZoneInfo(self.timezone)

    @property
    def units(self) -> dict[str, Furnace | Converter]:
        """The furnaces, then the converters, by name."""
        return {**self.furnaces, **self.converters}

    def local(self, moment: datetime) -> str:
        """Returns a time as the plant's clocks show it."""
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M}"

    def unit(self, name: str) -> Furnace | Converter:
        """Returns the furnace or converter of this name, or raises an error that lists them."""
        if name not in self.units:
            raise InputError(f"The plant file has no unit named {name!r}. Its units: {', '.join(self.units)}.")
        return self.units[name]
