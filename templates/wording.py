"""Numbers, lists and times as people read them. Each function is also a filter in the sentence templates."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import floor, isfinite, log10
from unicodedata import east_asian_width
from zoneinfo import ZoneInfo

from plant.catalogue import Signal

BLANK = "–"
ORIGIN = {"live": "live", "replay": "replayed", "": ""}


def fixed(value: float, decimals: int = 0, *, signed: bool = False) -> str:
    if not isfinite(value):
        return BLANK
    return f"{value:{'+' if signed else ''}z,.{decimals}f}".replace("-", "−")


def decimals(level: float, digits: int) -> int:
    """How many show a value of this size to so many significant digits. Plants scale the index as they please."""
    magnitude = floor(log10(abs(level))) if isfinite(level) and abs(level) > 1e-9 else 0
    return min(max(digits - 1 - magnitude, 0), 6)


def figure(value: float, digits: int = 3, *, signed: bool = False) -> str:
    return fixed(value, decimals(value, digits), signed=signed)


def between(low: float, high: float, digits: int = 3) -> str:
    """Either end may be open."""
    if isfinite(low) and isfinite(high):
        places = decimals(max(abs(low), abs(high)), digits)
        return f"{fixed(low, places)} to {fixed(high, places)}"
    return f"≥ {figure(low, digits)}" if isfinite(low) else f"≤ {figure(high, digits)}" if isfinite(high) else BLANK


def plain(value: float, digits: int = 6) -> str:
    """With no trailing zeros. By default a lab result or a limit stays as it is, so no miss is rounded to its limit."""
    text = figure(value, digits)
    return text.rstrip("0").removesuffix(".") if "." in text else text


def percent(share: float) -> str:
    """Never rounds a few to none, or most to all."""
    if not isfinite(share):
        return BLANK
    return f"{fixed(100 * share, int(0 < share < 0.095 or 0.995 <= share < 1))}%"


def chance(probability: float) -> str:
    if probability < 0.01 or probability > 0.99:
        return "<1%" if probability < 0.01 else ">99%"
    return f"{probability:.0%}" if isfinite(probability) else BLANK


def share_of(part: float, whole: float) -> float:
    return part / whole if whole else float("nan")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """As in "a, b and 3 more"."""
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clipped(text: str, width: int) -> str:
    """On one line and at most `width` letters wide, where a Chinese character counts as two."""
    # A control character would make a chart's SVG unreadable.
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    used = 0
    for position, letter in enumerate(text):
        used += 2 if east_asian_width(letter) in "WF" else 1
        if used >= width and position < len(text) - 1:
            return f"{text[:position].rstrip()}…"
    return text


def shortened(text: str, width: int) -> str:
    """Returns as many whole sentences as fit the width, or else the first one clipped."""
    short = clipped(text, width)
    return short.rpartition(". ")[0] + "." if short.endswith("…") and ". " in short else short


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}." if text else ""


def in_sentence(label: str) -> str:
    """Mid-sentence, "Oxygen, total" is "total oxygen". Formulas, abbreviations and other scripts keep their case."""
    if not re.match(r"[A-Z][a-z]{2,}\b", label):
        return label
    return re.sub(r"^([^,]+), ([a-z]+(?: [a-z]+)?)$", r"\2 \1", label[0].lower() + label[1:])


def with_unit(signal: Signal, width: int = 32) -> str:
    label = clipped(signal.label, width)
    return f"{label}, {clipped(signal.unit, 12)}" if signal.unit else label


def setting(signal: Signal, value: float) -> str:
    """As in "lime 38.2 kg/t"."""
    return f"{clipped(in_sentence(signal.label), 34)} {plain(value, 3)} {clipped(signal.unit, 12)}".rstrip()


def origins(origin: Iterable[str], noun: str) -> str:
    """Says which of some predictions were made as the plant ran."""
    counts = Counter(origin)
    live, replayed = counts["live"], counts["replay"]
    if live and replayed:
        return f"Of {counted(live + replayed, noun)}, {live:,} live and {replayed:,} replayed."
    if live + replayed == 1:
        return f"The one {noun} is {'live' if live else 'replayed'}."
    return f"All {counted(live + replayed, noun)} are {'live' if live else 'replayed'}." if live or replayed else ""


@dataclass(frozen=True)
class Clock:
    """Plant time."""

    zone: ZoneInfo

    def time(self, moment: datetime) -> str:
        """A time in the hour that the clocks repeat carries its zone."""
        local = datetime.fromtimestamp(moment.timestamp(), self.zone)
        repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
        return f"{local:%H:%M %Z}" if repeated else f"{local:%H:%M}"

    def day(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        return f"{local.day} {local:%b}"

    def date(self, moment: datetime) -> str:
        return f"{self.day(moment)} {moment.astimezone(self.zone).year}"

    def day_time(self, moment: datetime) -> str:
        return f"{self.day(moment)} {self.time(moment)}"

    def date_time(self, moment: datetime) -> str:
        return f"{self.date(moment)} {self.time(moment)}"
