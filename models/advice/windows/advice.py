"""Windows as the table that is stored and reported, in plant words."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from math import inf, isfinite

import numpy as np
import pandas as pd

from models.advice.windows.engine import Window
from models.advice.windows.ranges import Span
from models.common.contracts import Findings
from plant.config import Range

SETTLING = timedelta(days=21)
SETTLING_ROWS = 40
"""After an event, windows are provisional until both this long has passed and the regime has this many new rows."""
LATELY = timedelta(days=30)
FEWEST_LATELY_ROWS = 20


@dataclass(frozen=True)
class Bounds:
    """The first columns of every table of windows."""

    regime: str
    signal: str
    label: str
    signal_unit: str
    low: float
    high: float


def bounds(window: Window) -> tuple[str, str, str, str, float, float]:
    signal = window.control.signal
    return window.study.regime, signal.name, signal.label, signal.unit, window.span.low, window.span.high


@dataclass(frozen=True)
class Row(Bounds):
    """A row of `Advice.windows`."""

    effect: float
    """Inside against outside with all else equal, on rows later than those that chose the range."""
    effect_low: float
    effect_high: float
    effect_unit: str
    support: int
    """The heats or hours inside the window."""
    share_inside: float
    """From 0 to 1, over the last 30 days."""
    condition: str
    is_advice: bool
    """False, and worded as an observation, unless a plant limit guards the direction in which the window leads."""
    provisional: bool
    priority: int
    text: str
    cost: str


WINDOW_COLUMNS = [column.name for column in fields(Row)]


@dataclass(frozen=True)
class Advice:
    windows: pd.DataFrame
    """A `Row` a window, in order of priority. They come from observation, and want a plant trial."""
    findings: Findings


@dataclass(frozen=True)
class Reading:
    """What a window's effect means for one kind of unit."""

    effect: tuple[float, float, float]
    """The effect and the two ends of its interval."""
    effect_unit: str
    result: str
    """Such as "P was 4 ppm lower"."""
    condition: str
    aside: str = ""
    """The range in other terms, such as kg/t."""


def limits_span(*limits: Range | None) -> Span:
    """What all of these limits allow."""
    lows = [limit.low for limit in limits if limit and limit.low is not None]
    highs = [limit.high for limit in limits if limit and limit.high is not None]
    return Span(max(lows, default=-inf), min(highs, default=inf))


def windows_table(readings: list[tuple[Window, Reading]], changed_at: datetime | None) -> pd.DataFrame:
    """`readings` come most urgent first. `changed_at` is the unit's latest event, if it had one."""
    rows = [_row(window, reading, place, changed_at) for place, (window, reading) in enumerate(readings, 1)]
    types = {column.name: column.type for column in fields(Row)}
    return pd.DataFrame([asdict(row) for row in rows], columns=WINDOW_COLUMNS).astype(types)


def _row(window: Window, reading: Reading, priority: int, changed_at: datetime | None) -> Row:
    signal, times = window.control.signal, window.study.times
    known = np.isfinite(window.study.values(window.control))
    lately = max(FEWEST_LATELY_ROWS, int((times[known] > times[-1] - LATELY).sum()))
    is_advice = _is_guarded(window)
    return Row(
        *bounds(window),
        *reading.effect,
        reading.effect_unit,
        support=int(window.inside.sum()),
        share_inside=float(window.inside[known][-lately:].mean()),
        condition=reading.condition,
        is_advice=is_advice,
        provisional=changed_at is not None
        and bool(times[-1] - changed_at < SETTLING or (times >= pd.Timestamp(changed_at)).sum() < SETTLING_ROWS),
        priority=priority,
        text=_text(window, reading, is_advice),
        cost=signal.cost or "not known for this control",
    )


def _is_guarded(window: Window) -> bool:
    """An upper limit alone does not make "go colder" safe. Leaving an addition out needs no lower limit."""
    limits = window.control.limits
    if window.leads_up:
        return isfinite(limits.high)
    return isfinite(limits.low) or (window.span.low == 0 and isfinite(limits.high))


def _text(window: Window, reading: Reading, is_advice: bool) -> str:
    signal = window.control.signal
    # "Oxygen, total" reads as "total oxygen" in a sentence. Symbols and a plant's own names keep their case.
    label = " ".join(reversed(signal.label.split(", ")))
    label = label.lower() if signal.cost and signal.label[1:].islower() else signal.label
    setting = " ".join(filter(None, [label, "at", str(window.span), signal.unit, reading.aside]))
    lead = f"Keep {setting}: there," if is_advice else f"With {setting},"
    return f"{lead} {reading.result}. {window.control.remark}".strip()
