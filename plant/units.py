"""Units as plants spell them, and their conversion to the catalogue's.

A general unit library would replace only the factors here; the spellings, which are most of the work, would stay.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from plant.catalogue import Signal
from plant.config import Unit as PlantUnit
from plant.errors import PlantFileError


@dataclass(frozen=True)
class Conversion:
    """stored = source × factor + offset"""

    factor: float = 1
    offset: float = 0

    def __call__(self, value: float) -> float:
        return value * self.factor + self.offset


@dataclass(frozen=True)
class Measure:
    """A unit: its size in the first unit of its quantity, and its other spellings."""

    name: str
    size: float
    spellings: str = ""
    zero: float = 0
    likely: bool = True
    """Whether a column's magnitude alone is reason to suggest it."""


# Within a quantity, the likelier unit comes first.
QUANTITIES = (
    (
        Measure("kPa", 1, "千帕 кПа"),
        Measure("MPa", 1000, "兆帕 МПа"),
        Measure("bar", 100, "бар"),
        Measure("mbar", 0.1, "hPa"),
        Measure("Pa", 0.001, "帕 Па"),
        Measure("kgf/cm2", 98.0665, "kg/cm2 at кгс/см2 ати", likely=False),
        Measure("atm", 101.325, "атм", likely=False),
        Measure("psi", 6.894757, likely=False),
        Measure("mmH2O", 0.00980665, "mmWC mmAq", likely=False),
    ),
    (
        Measure("Nm3/min", 1, "m3/min м3/мин"),
        Measure("Nm3/h", 1 / 60, "m3/h Nm3/hr m3/hr м3/ч"),
        Measure("1e4 Nm3/h", 1e4 / 60, "万m3/h 万Nm3/h"),
        Measure("1e3 Nm3/h", 1e3 / 60, "kNm3/h km3/h"),
        Measure("Nm3/s", 60, "m3/s", likely=False),
    ),
    (
        Measure("degC", 1, "°C C celsius °С 摄氏度"),
        Measure("K", 1, "kelvin", zero=-273.15),
        Measure("degF", 5 / 9, "°F F fahrenheit", zero=-160 / 9),
    ),
    (
        Measure("%", 1, "percent pct wt% mass% vol%"),
        Measure("ppm", 1e-4, "mg/kg g/t"),
        Measure("fraction", 100, "massfraction kg/kg"),
        Measure("1e-3 %", 1e-3),
    ),
    (
        Measure("kg", 1, "kilogram kilograms 千克 公斤 кг"),
        Measure("t", 1000, "tonne tonnes 吨 т"),
        Measure("lb", 0.45359237, "lbs", likely=False),
        Measure("short_ton", 907.18474, likely=False),
    ),
    (Measure("t/h", 1, "t/hr tph т/ч"), Measure("kg/h", 0.001, "kg/hr"), Measure("kg/min", 0.06)),
    (
        Measure("s", 1, "sec second seconds 秒"),
        Measure("min", 60, "minute minutes 分钟 мин"),
        Measure("h", 3600, "hr hour hours", likely=False),
    ),
    (Measure("Nm3", 1, "m3 м3"), Measure("1e3 Nm3", 1000, "kNm3"), Measure("NL", 0.001, "L")),
    (Measure("m", 1, "米 м"), Measure("mm", 0.001), Measure("cm", 0.01), Measure("ft", 0.3048, likely=False)),
    (Measure("/h", 1, "1/h charges/h 批/h"), Measure("/day", 1 / 24, "1/day 1/d", likely=False)),
    (Measure("kg/t", 1, "kg/tHM кг/т"), Measure("lb/short_ton", 0.5, likely=False)),
    (Measure("heats", 1, "heat count 炉"),),
)


def spelling(unit: str) -> str:
    """Returns one form for "Nm³/h", "[nm^3 / h]" and the like."""
    return re.sub(r"[\s^*()\[\]]", "", unicodedata.normalize("NFKC", unit.replace("º", "°"))).casefold()


@cache
def _measures(signal: Signal) -> dict[str, Measure]:
    """The units of the signal's quantity, under each of their spellings."""
    for quantity in QUANTITIES:
        spelt = {spelling(text): each for each in quantity for text in (each.name, *each.spellings.split())}
        if spelling(signal.unit) in spelt:
            return spelt
    return {}


def conversion(source_unit: str, signal: Signal) -> Conversion | None:
    """Returns the conversion from a unit such as "MPa" to the signal's, or None for a unit of another quantity."""
    measures = _measures(signal)
    scaled = re.fullmatch(r"(\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?)\s*(\D.*)", source_unit.strip())
    scale, source = 1.0, measures.get(spelling(source_unit))
    if source is None and scaled:
        scale, source = float(scaled[1]), measures.get(spelling(scaled[2]))
    if source is None or scale == 0:
        return None
    stored = measures[spelling(signal.unit)]
    offset = 0 if "difference" in signal.name else (source.zero - stored.zero) / stored.size
    return Conversion(scale * source.size / stored.size, offset)


def declared_conversion(unit: PlantUnit, name: str) -> Conversion:
    """Returns the conversion that the plant file declares. A plant's own signals and the index need none."""
    signal, source = unit.catalogue.get(name), unit.signals.get(name)
    if signal is None or not signal.unit or source is None or not source.unit:
        return Conversion()
    found = conversion(source.unit, signal)
    if found is None and name in unit.once_own:
        return Conversion()
    if found is None:
        choices = ", ".join(dict.fromkeys(measure.name for measure in _measures(signal).values()))
        raise PlantFileError(
            f"{unit.heading}.signals.{name}.unit: {source.unit!r} cannot be converted to {signal.unit}. "
            f'Use one of {choices}; a factor may come first, as in "1e4 Nm3/h".'
        )
    return found


def fitting_units(median: float, signal: Signal) -> list[str]:
    """Returns the units in which a column with this median would be typical of the signal, likeliest first."""
    low, high = signal.typical
    names = dict.fromkeys(measure.name for measure in _measures(signal).values() if measure.likely)
    return [name for name in names if (to := conversion(name, signal)) and low <= to(median) <= high]


def is_per_tonne(source_unit: str, signal: Signal) -> bool:
    """Returns whether it is a unit such as kg/t or Nm3/t, while the signal is an amount a heat or an hour."""
    if not signal.unit or signal.unit.endswith("/t") or conversion(source_unit, signal):
        return False
    return bool(re.search(r"./(t|thm|tls|ton|tonne|吨|т)$", spelling(source_unit)))


def is_unit(text: str) -> bool:
    """Returns whether the text is a unit of any known quantity."""
    return any(conversion(text, Signal("", "", quantity[0].name)) for quantity in QUANTITIES)
