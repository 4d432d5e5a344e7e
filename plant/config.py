"""The plant and its units, as a plant file describes them. `plant.loading` reads one."""

# Pydantic copies a mutable default for each instance.
# ruff: noqa: RUF012

from dataclasses import replace
from datetime import datetime, time
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from plant import catalogue as known
from plant.catalogue import CONVERTER_CATEGORIES, Signal
from plant.entries import (
    Email,
    Event,
    Exclusion,
    Flux,
    FluxName,
    Grade,
    Names,
    PlantFileTable,
    Range,
    Schedules,
    SourceColumn,
    Trial,
)
from plant.errors import InputError
from plant.identity import tidy_name

_READING_KEYS = {
    *("timezone", "source_timezone", "date_order", "decimal", "quality", "ignored_columns", "table", "lab_table"),
    *("further_tables", "tag_column", "value_column", "sample_column", "turndown_samples", "vessels"),
}


class Unit(PlantFileTable):
    """What furnaces and converters share. The loader sets `name` and `timezone`, and gives every time a zone."""

    kind: ClassVar[str]
    key_columns: ClassVar[tuple[str, ...]]
    catalogue: ClassVar[dict[str, Signal]]
    derived: ClassVar[tuple[str, ...]] = ()
    """What is worked out from the signals, and may be limited like them."""
    once_own: ClassVar[tuple[str, ...]] = ()
    """Known signals that an older plant file may list as the plant's own, with any text for a unit."""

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
    def heading(self) -> str:
        """The unit's table in the plant file, such as `furnaces.BF1`."""
        return f"{self.kind}s.{self.name}"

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
    key_columns = known.FURNACE_KEYS
    catalogue = known.FURNACE_SIGNALS
    once_own = ("top_gas_co_pct", "top_gas_co2_pct", "top_gas_h2_pct", *known.HEARTH_SIGNALS)

    further_tables: Names = ()
    """Tables with more of its signals, such as the hot metal's analyses, which are joined by time."""
    band: Range = Range()
    """Fixed limits of the index; an open end trails recent running."""
    false_alarms_per_week: float | None = Field(None, gt=0, le=50)
    training_days: int = Field(365, ge=7)


class Converter(Unit):
    """A converter, or any shop that taps heats and has their P analysed."""

    kind = "converter"
    key_columns = known.CONVERTER_KEYS
    catalogue = known.CONVERTER_SIGNALS
    derived = (*known.DERIVED_CONTROLS, *known.SLAG_BALANCE, *known.PER_TONNE.values())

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
        kept = [name for name in CONVERTER_CATEGORIES if name not in numbers and name not in self.limits]
        return tuple(dict.fromkeys([*kept, *(name for name, source in self.signals.items() if source.category)]))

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


UNIT_KINDS: tuple[type[Unit], ...] = (Furnace, Converter)


class Plant(PlantFileTable):
    """A whole plant file."""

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
