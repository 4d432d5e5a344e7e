"""A furnace's worst upsets, wind cuts and stoppages, each with its run-up."""

from collections import Counter

import numpy as np

from models.permeability.alarms import WARNING_H
from models.permeability.episodes import RUN_UP_H, Departure, Episode, run_up, worst
from models.permeability.hours import FLOW, HOUR, INDEX, running_index
from models.permeability.warnings import Kind
from plant.catalogue import Signal
from reports.charts.canvas import INK, PALE, RED, THIRD_MM, Canvas, Margins
from reports.charts.timeline import seconds
from reports.document import Beside, Block, Chart, Column, Row, Table, Text
from reports.furnace.log import FurnaceLog
from templates.sentences import say
from templates.wording import Clock, clipped, counted, fixed, listed, with_unit

WORST = 3
DRAWN_SIGNALS = 3
LONGEST_DRAWN_H = 12
"""Of an episode itself, so that a long stoppage leaves room for its run-up."""
WARNING_OF = {"tight": [Kind.TIGHT, Kind.HIGH_PRESSURE_DROP], "high": [Kind.CHANNELLING]}


def episode_blocks(log: FurnaceLog, episodes: list[Episode], clock: Clock) -> list[Block]:
    """Returns a table of the worst episodes, and a chart of each."""
    if not episodes:
        return [Text("There was no upset, wind cut or stoppage.")] if log.judged_h else []
    chosen = worst(episodes, WORST)
    rows = [
        Row(
            [
                clock.day_time(each.started_at),
                say("furnace.episode_name", episode=each),
                say("furnace.episode_size", episode=each),
            ],
            detail=run_up_text(log, each, clock),
        )
        for each in chosen
    ]
    counts = Counter(each.kind for each in episodes)
    lost_nm3 = np.nansum([each.lost_wind_nm3 for each in episodes if each.kind != "upset"])
    title = f"The worst of {listed(counted(count, kind.replace('_', ' ')) for kind, count in sorted(counts.items()))}"
    title += f"; {fixed(round(lost_nm3, -2))} Nm³ of wind was lost in all" if lost_nm3 else ""
    columns = [Column("First hour", width_mm=26), Column("What", width_mm=40), Column("How much")]
    note = "The worst of each kind comes first. The view furnace_episodes lists them all."
    caption = (
        "Grey is the index's band, or a signal's usual range: nine in ten hours of the week before. "
        "The dashed line is the start, and ▼ an hour with a warning."
    )
    return [Table(title, columns, rows, note), Beside([_chart(log, each, clock) for each in chosen], caption)]


def run_up_text(log: FurnaceLog, episode: Episode, clock: Clock) -> str:
    """Returns whether a warning came before the episode, and which signals left their usual range first."""
    since, raised = episode.started_at - WARNING_H * HOUR, log.all_warnings
    kinds = WARNING_OF.get(str(episode.side), [Kind.TIGHT, Kind.CHANNELLING, Kind.HIGH_PRESSURE_DROP])
    before = raised[raised["issued_at"].between(since, episode.started_at, "left") & raised["kind"].isin(kinds)]
    return say(
        "furnace.run_up",
        warning=next(before.itertuples(), None),
        forecast=log.all_forecasts["issued_at"].between(since, episode.started_at, "left").any(),
        moved=departures_text(log, run_up(log.signals, log.unit, episode.started_at), clock),
        clock=clock,
    )


def departures_text(log: FurnaceLog, departures: list[Departure], clock: Clock) -> str:
    """Returns the signals that left their usual range, in words."""
    return say("furnace.departures", moved=[(_signal(log, each.signal), each) for each in departures], clock=clock)


def _signal(log: FurnaceLog, name: str) -> Signal:
    return log.unit.measured.get(name) or Signal(name, name)


def _chart(log: FurnaceLog, episode: Episode, clock: Clock) -> Chart:
    start = episode.started_at
    hours = log.history.loc[start - RUN_UP_H * HOUR : start + min(episode.hours + 3, LONGEST_DRAWN_H) * HOUR]
    departures = sorted(run_up(log.signals, log.unit, start), key=lambda each: -each.widths)
    ranges = {each.signal: (each.low, each.high) for each in departures}
    names = [FLOW] * bool(hours[FLOW].notna().any()) + [name for name in ranges if name != FLOW][:DRAWN_SIGNALS]
    canvas = Canvas(THIRD_MM, 92, Margins(left=10, top=3, bottom=6), panels=[1.7, *[1] * len(names)])
    when, index = seconds(hours.index), running_index(hours)
    canvas.axes.fill_between(when, hours["band_low"], hours["band_high"], color=PALE, linewidth=0)
    raised = log.all_warnings[log.all_warnings["kind"].isin([Kind.TIGHT, Kind.CHANNELLING, Kind.HIGH_PRESSURE_DROP])]
    warned = when[hours.index.isin(raised["issued_at"])]
    canvas.axes.plot(
        warned, np.full(len(warned), 0.96), "v", color=RED, ms=3, transform=canvas.axes.get_xaxis_transform()
    )
    for axes, name in zip(canvas.panels, [INDEX, *names], strict=True):
        if name in ranges:
            axes.axhspan(*ranges[name], color=PALE, linewidth=0)
        axes.plot(when, index if name == INDEX else hours[name], ".-", color=INK, linewidth=0.8, ms=2)
        axes.axvline(start.timestamp(), color=INK, linestyle="--", linewidth=0.5)
        axes.set_title(clipped(with_unit(_signal(log, name)), 36), loc="left", pad=0, fontsize=6)
        axes.set(xlim=(when[0] - 1800, when[-1] + 1800), xticks=[])
        axes.margins(y=0.2)
    ticks = [time for time in hours.index if not (time - start) % (6 * HOUR)]
    canvas.panels[-1].set_xticks(seconds(ticks), [clock.time(tick) for tick in ticks])
    return canvas.chart(f"{say('furnace.episode_name', episode=episode)}, {clock.day_time(start)}")
