"""Time axes: real time along the axis and plant time on its labels, so that a clock change bends nothing."""

from collections.abc import Collection
from datetime import datetime, timedelta
from math import ceil, inf

import pandas as pd

from models.common.contracts import Floats
from plant.shifts import Period
from reports.charts.canvas import chart
from reports.charts.marks import DASH_DOT, DOTTED, GREY, INK, Line
from reports.charts.panel import Axis, Panel
from reports.document import Chart
from reports.log import Log
from templates.wording import Clock

MOST_MARKS = 6
MOST_DATES = 11


def seconds(times: Collection[datetime]) -> Floats:
    """Returns the times as places on a time axis."""
    return pd.DatetimeIndex(pd.Index(times)).as_unit("s").astype("int64").to_numpy(float)


def daily(rows: pd.DataFrame, log: Log, statistic: str) -> pd.DataFrame:
    """Returns a statistic of each plant day, by the place of its noon. An hour stamped at midnight ends its day."""
    days = rows.tz_convert(log.clock.zone).resample("D", closed=log.closed, label="left").agg(statistic)
    return pd.DataFrame(days).set_axis(seconds(days.index) + 12 * 3600)


def time_axis(clock: Clock, start: datetime, end: datetime) -> Axis:
    """Returns an axis with hours, or with dates if it is longer than four days."""
    # A label at the very end would not fit.
    first, last = pd.to_datetime([start, end - (end - start) / 50], utc=True)
    quarters = pd.date_range(first.ceil("15min"), last, freq="15min").tz_convert(clock.zone)
    hours = quarters[quarters.minute == 0]
    if end - start <= timedelta(days=4):
        times = hours[hours.hour % (6 if end - start > timedelta(hours=36) else 3) == 0]
        ticks = {time.timestamp(): clock.time(time) if time.hour else clock.day(time) for time in times}
    else:
        # Where the clocks skip midnight, a day starts at 01:00.
        days = hours[(hours.hour <= 1) & ~hours.tz_localize(None).normalize().duplicated()]
        ticks = {day.timestamp(): clock.day(day) for day in days[:: ceil(len(days) / MOST_DATES)]}
    return Axis(f"Plant time ({clock.zone.key})", start.timestamp(), end.timestamp(), ticks)


def over_time(
    title: str,
    log: Log,
    *panels: Panel,
    height_mm: float,
    ahead: timedelta = timedelta(),
    shift: Period | None = None,
    note: str = "",
) -> Chart:
    """Returns the panels over the log's period and some time `ahead`, with the dated events and the shift marked."""
    events = [event for event in log.events if log.start <= event.at <= log.end + ahead][:MOST_MARKS]
    edges = [shift.start.timestamp(), shift.end.timestamp()] if shift else []
    for panel in panels:
        panel.uprights([event.at.timestamp() for event in events], Line(INK, 0.7, DASH_DOT))
        panel.uprights(edges, Line(GREY, 0.6, DOTTED))
    panels[0].notes += [(event.at.timestamp(), inf, event.kind, INK) for event in events]
    panels[0].notes += [(sum(edges) / 2, inf, "this shift", INK)] if shift else []
    return chart(title, time_axis(log.clock, log.start, log.end + ahead), *panels, height_mm=height_mm, note=note)


def by_day(title: str, log: Log, panel: Panel) -> Chart:
    """Returns the panel over the days of the log's month, for page one."""
    last = (log.end - timedelta(minutes=1)).astimezone(log.clock.zone)
    ticks = {float(day): str(day) for day in (1, *range(5, last.day + 1, 5))}
    return chart(title, Axis(f"Day of {last:%B}", 0.3, last.day + 0.7, ticks), panel, height_mm=48)
