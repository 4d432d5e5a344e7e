"""Time axes: real time along the axis and plant time on its labels, so that a clock change bends nothing."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.api.typing import Resampler

from models.common.contracts import Floats
from plant.config import Unit
from plant.entries import Event
from plant.shifts import Period
from reports.charts.canvas import FULL_MM, GREY, INK, Canvas
from reports.log import Log
from templates.wording import Clock

MOST_MARKS = 6


def seconds(times: Iterable[datetime]) -> Floats:
    return np.array([time.timestamp() for time in times], float)


def by_day(rows: pd.DataFrame, log: Log) -> Resampler[pd.DataFrame]:
    """By the plant's calendar. A furnace hour stamped at midnight belongs to the day that it ends."""
    return rows.tz_convert(log.unit.timezone).resample("D", closed=log.closed, label="left")


def noon(days: Iterable[datetime]) -> Floats:
    return seconds(days) + timedelta(hours=12).total_seconds()


def time_axis(canvas: Canvas, unit: Unit, start: datetime, end: datetime, events: Iterable[Event] = ()) -> None:
    """Labels the lowest panel, and marks dated events on all."""
    clock = Clock(ZoneInfo(unit.timezone))
    quarters = pd.date_range(pd.Timestamp(start).ceil("15min"), end, freq="15min").tz_convert(clock.zone)
    hours = quarters[(quarters.minute == 0) & (quarters < pd.Timestamp(end) - (end - start) / 50)]
    if end - start <= timedelta(days=4):
        ticks = hours[hours.hour % (6 if end - start > timedelta(hours=36) else 3) == 0]
        labels = [clock.time(tick) if tick.hour else clock.day(tick) for tick in ticks]
    else:
        ticks = hours[~hours.tz_localize(None).normalize().duplicated()][:: 3 if canvas.width_mm > 100 else 7]
        labels = [clock.day(tick) for tick in ticks]
    for axes in canvas.panels:
        axes.set_xlim(start.timestamp(), end.timestamp())
        axes.set_xticks([])
    canvas.panels[-1].set_xticks(seconds(ticks), labels)
    canvas.panels[-1].set_xlabel(f"Plant time ({unit.timezone})")

    for event in [event for event in events if start <= event.at <= end][:MOST_MARKS]:
        for axes in canvas.panels:
            axes.axvline(event.at.timestamp(), color=INK, linestyle="-.", linewidth=0.7)
        late = event.at - start > 0.8 * (end - start)
        _label(canvas, event.at, event.kind, 0.97, "right" if late else "left")


def mark_shift(canvas: Canvas, period: Period) -> None:
    for axes in canvas.panels:
        for edge in (period.start, period.end):
            axes.axvline(edge.timestamp(), color=GREY, linewidth=0.6, linestyle=":")
    _label(canvas, period.start + (period.end - period.start) / 2, "this shift", 1.0, "center")


def _label(canvas: Canvas, moment: datetime, text: str, height: float, side: str) -> None:
    canvas.axes.annotate(
        text,
        (moment.timestamp(), height),
        xycoords=("data", "axes fraction"),
        xytext=({"left": 2, "center": 0, "right": -2}[side], 0),
        textcoords="offset points",
        ha=side,
        va="top",
        style="italic",
        bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5, "alpha": 0.8},
        annotation_clip=False,
    )


def day_canvas(log: Log, clock: Clock, quantity: str) -> Canvas:
    """Returns a canvas with the days of the log's month along it, for page one."""
    last = (log.end - timedelta(minutes=1)).astimezone(clock.zone)
    canvas = Canvas(FULL_MM, 48)
    canvas.axes.set(xlim=(0.3, last.day + 0.7), xticks=[1, *range(5, last.day + 1, 5)])
    canvas.axes.set(xlabel=f"Day of {last:%B}", ylabel=quantity)
    canvas.axes.locator_params("y", integer=True)
    return canvas
