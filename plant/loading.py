"""Reads plant.toml, and turns each mistake in it into a line that names the key and the remedy."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from difflib import get_close_matches
from functools import singledispatch
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from plant.catalogue import REGIME_NAMES
from plant.config import UNIT_KINDS, Converter, Plant, Unit
from plant.errors import InputError, PlantFileError
from plant.identity import OWN_COLUMNS, tidy_name
from plant.shifts import plant_time
from plant.units import declared_conversion

TAKEN_SIGNAL_NAMES = {
    "base",
    "state",
    "band_low",
    "band_high",
    "last_value",
    "p_ppm",
    "version",
    "known_at",
    "readings",
}


def load_plant(path: Path) -> Plant:
    """Returns the plant that the file describes."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        advice = "Draft one with `tuyere init FILE…`, or try `tuyere demo`."
        raise PlantFileError(f"There is no plant file at {path}.", advice) from None
    except UnicodeDecodeError:
        raise PlantFileError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return parse_plant(text, str(path))


def parse_plant(text: str, origin: str = "plant.toml") -> Plant:
    """Returns the plant that the text describes, or raises an error with a line for each mistake."""
    try:
        document = tomllib.loads(text)
        _complete_units(document, _zone(document.get("timezone")))
        plant = Plant.model_validate(document)
        mistakes = list(_contradictions(plant))
    except tomllib.TOMLDecodeError as error:
        mistakes = [f"not valid TOML: {error}. Text needs quotes, and each key may appear once."]
    except ValidationError as error:
        mistakes = [_explain(detail) for detail in error.errors()]
    except InputError as error:
        mistakes = [str(error)]
    if mistakes:
        raise PlantFileError("\n  ".join([f"{origin} has a mistake:", *mistakes]))
    return plant


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns a "Did you mean" sentence with its leading space, or nothing."""
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _zone(name: object, key: str = "timezone") -> ZoneInfo:
    if name is None:
        raise InputError('timezone: is required. Add a line such as timezone = "Europe/Berlin" at the top.')
    try:
        return ZoneInfo(str(name))
    except ZoneInfoNotFoundError, ValueError, OSError:
        hint = suggestion(str(name), available_timezones())
        raise InputError(f'{key}: {name!r} is unknown. Use a name such as "Europe/Berlin".{hint}') from None


def _tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _complete_units(document: dict[str, Any], zone: ZoneInfo) -> None:
    """Gives each unit its name and zone, and puts its times in UTC. Wrong shapes are left for validation to name."""
    for group in [f"{kind.kind}s" for kind in UNIT_KINDS]:
        units = document.get(group)
        for name, unit in units.items() if isinstance(units, dict) else ():
            if not isinstance(unit, dict):
                continue
            unit.update(name=name, timezone=zone.key)
            if "source_timezone" in unit:
                _zone(unit["source_timezone"], f"{group}.{name}.source_timezone")
            if isinstance(unit.get("grades"), dict):
                unit["grades"] = _complete_grades(unit["grades"])
            for listing in ("events", "exclusions", "trials"):
                for entry in _tables(unit.get(listing)):
                    for key in entry.keys() & {"at", "start", "end"}:
                        value = entry[key].isoformat() if isinstance(entry[key], date | datetime) else str(entry[key])
                        try:
                            entry[key] = plant_time(value, zone)
                        except InputError as error:
                            raise InputError(f"{group}.{name}.{listing}.{key}: {error}") from None


def _complete_grades(grades: dict[str, Any]) -> dict[str, Any]:
    """Returns the entries under one spelling a grade. Those without a P limit take that of `default`."""
    default = grades.get("default")
    inherited = {key: value for key, value in default.items() if key != "limits"} if isinstance(default, dict) else {}
    completed: dict[str, Any] = {}
    for written, entry in grades.items():
        name = tidy_name(written)
        name = name.upper() if name.islower() and name != "default" else name
        if name not in completed or name == written:
            completed[name] = inherited | entry if isinstance(entry, dict) and "p_max_pct" not in entry else entry
    return completed


def _explain(detail: ErrorDetails) -> str:
    key = ".".join(str(part) for part in detail["loc"] if part != "[key]")
    if detail["type"] == "extra_forbidden":
        schema = Plant.model_json_schema()
        known = {name for section in (schema, *schema["$defs"].values()) for name in section.get("properties", ())}
        word = str(detail["loc"][-1])
        if word in known:
            return f"{key}: does not belong in this table. Move it under the right [heading]."
        return f"{key}: is not a known key.{suggestion(word, known) or ' Remove it, or see docs/plant-file.md.'}"
    if detail["type"] == "missing":
        return f"{key}: is required. Add it."
    if detail["type"] == "value_error":
        return f"{key}: {detail['msg'].removeprefix('Value error, ')}."
    if detail["type"].startswith("time_"):
        return f'{key}: {detail["input"]!r} is not a time of day. Write it as "06:00".'
    return f"{key}: {detail['msg'].replace('Input should', 'should')}, not {detail['input']!r}."


def _contradictions(plant: Plant) -> Iterator[str]:
    if not plant.units:
        yield "furnaces, converters: there is no unit. Add a table such as [furnaces.BF1] or [converters.BOF1]."
    for name in plant.furnaces.keys() & plant.converters.keys():
        yield f"converters.{name}: a furnace has the same name. Rename one of them."
    if len(set(plant.shifts.values())) < len(plant.shifts):
        yield "shifts: two shifts start at the same time. Give each its own start."
    for recipient in plant.email.recipients:
        for name in set(recipient.units) - plant.units.keys():
            yield f"email.recipients.units: there is no unit {name!r}. Use one of {', '.join(plant.units)}."
    for unit in plant.units.values():
        yield from (f"{unit.heading}.{mistake}" for mistake in _unit_contradictions(unit))
        try:
            for name in unit.signals:
                declared_conversion(unit, name)
        except PlantFileError as error:
            yield str(error)


def _unit_contradictions(unit: Unit) -> Iterator[str]:
    for column, uses in Counter(source.column for source in unit.signals.values()).items():
        if uses > 1:
            yield f"signals: column {column!r} is given to {uses} signals. Keep one."
    for name in unit.signals.keys() & {*TAKEN_SIGNAL_NAMES, *OWN_COLUMNS}:
        yield f"signals.{name}: tuyere uses this name itself. Rename the signal; its column may keep its name."
    for name, source in unit.signals.items():
        if source.category and (name not in unit.categories or name in (*unit.catalogue, *unit.key_columns)):
            yield f"signals.{name}.category: only a converter's own text columns can be categories. Remove the key."
        elif source.category and name in ("shift", "regime"):
            yield f"signals.{name}: tuyere works this category out itself. Rename the signal, as to {name}_recorded."
        elif source.category and source.describes_number:
            yield f"signals.{name}: a category has no unit, control, low or high. Remove them."
    for column in [column for column, good in unit.quality.items() if not good]:
        yield f"quality.{column}: lists no good value. Give one, or put the column in ignored_columns."
    for name, uses in Counter(trial.name for trial in unit.trials).items():
        if uses > 1:
            yield f"trials: {uses} trials are named {name!r}. Give each its own name."
    signals = [*unit.measured, *unit.derived]
    yield from _contradictions_of_kind(unit, signals)
    yield from _unknown("limits", unit.limits, signals)
    yield from _unknown("events.signals", [name for event in unit.events for name in event.signals], signals)
    changed = [name for trial in unit.trials for name in trial.changes]
    yield from _unknown("trials.changes", changed, [*signals, *unit.categories])


@singledispatch
def _contradictions_of_kind(unit: Unit, signals: list[str]) -> Iterator[str]:
    if any(trial.grades or trial.heats or trial.alternate for trial in unit.trials):
        yield f"trials: a {unit.kind}'s trial has no grades, heats or alternate. Remove them."


@_contradictions_of_kind.register
def _of_converter(unit: Converter, signals: list[str]) -> Iterator[str]:
    regimes = [*REGIME_NAMES, "all"]
    for name in unit.hit_tolerance_ppm.keys() - regimes:
        yield f"hit_tolerance_ppm.{name}: there is no such regime. Use one of {', '.join(regimes)}."
    yield from _unknown("prices", unit.prices, [*unit.measured, "miss"])
    for name in unit.prices:
        if name in unit.measured and name != "miss" and not unit.measured[name].control:
            yield f"prices.{name}: only a control has a price. Remove it, or set control = true under signals.{name}."
    for grade, entry in unit.grades.items():
        if entry.p_max_pct is None and not entry.limits:
            yield f"grades.{grade}.p_max_pct: is required. Add it."
        yield from _unknown(f"grades.{grade}.limits", entry.limits, signals)
        for name, limit in unit.limits_for(grade).items():
            if limit.low is not None and limit.high is not None and limit.low >= limit.high:
                yield f"grades.{grade}.limits.{name}: leaves no room within limits.{name}. Give both low and high."


def _unknown(key: str, names: Iterable[str], signals: list[str]) -> list[str]:
    return [
        f"{key}.{name}: there is no such signal.{suggestion(name, signals)}" for name in names if name not in signals
    ]
