"""The one parser of settings such as `grade=X70 lime_kg=+500`, for the shell, the Prefect forms and the plant page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import pandas as pd

from plant.config import Converter, Furnace
from plant.errors import InputError
from plant.identity import folded
from plant.loading import suggestion
from plant.sources.options import ReadOptions
from templates.wording import listed
lazy from plant.sources.reading import read_plans

START_KEYS = ("heat", "heat_id")
MAX_SETTINGS_CHARACTERS = 10_000
_SEPARATORS = " \t\r\n,;，；"


@dataclass(frozen=True)
class Plans:
    """What a user asked to try."""

    values: pd.DataFrame
    """A row a plan: signals in stored units, and `grade` and categories as typed. A blank is left to usual practice."""
    changes: dict[str, float] = field(default_factory=dict)
    """By signal, what every plan adds to the value that it would otherwise have."""
    start_heat: str | None = None
    """The number of the past heat whose record gives what the plans leave out."""


def file_among(words: Sequence[str]) -> tuple[str, Path | None]:
    """Returns a command line's settings as one text, and the file of plans if a word names one."""
    files = [word for word in words if re.fullmatch(r"[^=]*\.[A-Za-z]{3,4}", word) or Path(word[:250]).is_file()]
    if len(files) > 1:
        raise InputError(f"Give settings as NAME=VALUE and at most one file, not {files[0]} and {files[1]}.")
    return " ".join(word for word in words if word not in files), Path(files[0]) if files else None


def parse_plans(
    unit: Furnace | Converter,
    settings: str | Mapping[str, object],
    file: Path | None = None,
    options: ReadOptions | None = None,
) -> Plans:
    """Returns the plans of NAME=VALUE pairs, of a file, or of a file with pairs that apply to every row.

    Text that starts with a sign is a change, and `name==-1.5` sets a negative value. In a mapping, as from JSON or a
    form, a number is always the value itself, and a blank is not given.
    """
    pairs = _pairs(settings, unit) if isinstance(settings, str) else list(settings.items())
    pairs = [(name, value) for name, value in pairs if value is not None and str(value).strip()]
    values, changes, start_heat = pd.DataFrame(index=[0]), {}, None
    if file is not None:
        values = read_plans(file, unit, options or ReadOptions()).reset_index(drop=True)
    elif not pairs:
        raise InputError(f"Say what to try, such as {_example(unit)}, or give a file of plans.")
    names = [_name(name, unit) for name, _ in pairs]
    for name, (_, value) in zip(names, pairs, strict=True):
        if names.count(name) > 1:
            raise InputError(f"{name} is set twice. Give it once.")
        if name in unit.measured:
            number = _number(name, str(value).strip().removeprefix("="))
            if isinstance(value, str) and value.strip().startswith(("+", "-", "−")):
                changes[name] = number
            else:
                values[name] = number
        elif name in START_KEYS:
            start_heat = str(value).strip()
        else:
            values[name] = str(value).strip()
    return Plans(values, changes, start_heat)


def known_spelling(what: str, typed: str, known: Iterable[str]) -> str:
    """Returns the known grade or category value that was meant, whatever its case. Any other is refused."""
    spellings = {folded(name): name for name in known if name}
    key = folded(typed)
    if key and key not in spellings:
        on_record = f"Those on record: {listed(sorted(spellings.values()), 40)}." if spellings else "None is on record."
        raise InputError(
            f"No heat has the {what} {typed!r}.{suggestion(typed.upper(), spellings.values())} {on_record}"
        )
    return spellings.get(key, "")


def _pairs(text: str, unit: Furnace | Converter) -> list[tuple[str, object]]:
    """A value runs up to the next name, so a grade may hold a space, and `8,000` is never read as 8."""
    if len(text) > MAX_SETTINGS_CHARACTERS:
        raise InputError(f"The settings are longer than {MAX_SETTINGS_CHARACTERS:,} characters. Give them in a file.")
    # A plant's own signal may have separators in its name.
    known = "|".join(map(re.escape, sorted([*unit.measured, *unit.categories], key=len, reverse=True)))
    stray, *parts = re.split(rf"(?<![^{_SEPARATORS}])({known}|[^={_SEPARATORS}]+)\s*=", text)
    if stray.strip(_SEPARATORS):
        raise InputError(f"{stray.strip()!r} is not a setting. Write NAME=VALUE, such as {_example(unit)}.")
    pairs = [(name, value.strip(_SEPARATORS + "\"'")) for name, value in zip(parts[::2], parts[1::2], strict=True)]
    if blank := [name for name, value in pairs if not value]:
        raise InputError(f"{blank[0]} has no value. Write NAME=VALUE, such as {_example(unit)}.")
    return list(pairs)


def _name(typed: str, unit: Furnace | Converter) -> str:
    names = [name for name in unit.measured if name != "p_pct"]
    if "grade" in unit.key_columns:
        names += ["grade", *unit.categories, *START_KEYS]
    name = typed if typed in names else next((name for name in names if name.lower() == typed.lower()), None)
    if name is None:
        raise InputError(f"{unit.name} has no input {typed!r}.{suggestion(typed, names)}")
    return name


def _number(name: str, text: str) -> float:
    try:
        if isfinite(value := float(text.replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise InputError(f"{name}: {text!r} is not a number. Write it with a decimal point, no unit and no grouping.")


def _example(unit: Furnace | Converter) -> str:
    return "grade=X70 lime_kg=8000" if "grade" in unit.key_columns else "coal_injection_t_h=40"
