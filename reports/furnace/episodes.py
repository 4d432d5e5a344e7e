"""A furnace's worst upsets, wind cuts and stoppages, each with its run-up."""

from collections import Counter
from math import inf

import numpy as np

from models.permeability.alarms import WARNING_H
from models.permeability.episodes import RUN_UP_H, Departure, Episode, run_up, worst
from models.permeability.hours import FLOW, HOUR, INDEX, running_index
from models.permeability.warnings import Kind
from plant.catalogue import Signal
from reports.charts.canvas import chart
from reports.charts.marks import DASHED, INK, RED, Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.charts.timeline import seconds
from reports.document import Beside, Blocks, Chart, Row, Table, Text
from reports.furnace.log import FurnaceLog
from reports.widths import THIRD_MM
from templates.sentences import say
from templates.wording import clipped, counted, with_unit

WORST = 3
DRAWN_SIGNALS = 3
LONGEST_DRAWN_H = 12
"""Of an episode itself, so that a long stoppage leaves room for its run-up."""
OF_UPSETS = [Kind.TIGHT, Kind.CHANNELLING, Kind.HIGH_PRESSURE_DROP]
WARNING_OF = {"tight": [Kind.TIGHT, Kind.HIGH_PRESSURE_DROP], "high": [Kind.CHANNELLING]}


def episode_blocks(log: FurnaceLog, episodes: list[Episode]) -> Blocks:
    """Returns a table of the worst episodes, and a chart of each."""
    if not episodes:
        return [Text("There was no upset, wind cut or stoppage.")] if log.judged_h else []
    rows, charts = [], []
    for each in worst(episodes, WORST):
        departures = run_up(log.signals, log.unit, each.started_at)
        cells = {"First hour": log.clock.day_time(each.started_at)} | episode_cells(each)
        rows.append(Row(cells, detail=run_up_text(log, each, departures)))
        charts.append(_chart(f"{cells['What']}, {cells['First hour']}", log, each, departures))
    lost_nm3 = np.nansum([each.lost_wind_nm3 for each in episodes if each.kind != "upset"])
    kinds = sorted(Counter(each.kind.replace("_", " ") for each in episodes).items())
    title = say("month.episodes_title", counts=[counted(count, kind) for kind, count in kinds], lost_nm3=lost_nm3)
    return [Table(title, rows, say("month.episodes_note")), Beside(charts, say("month.episodes_caption"))]


def episode_cells(episode: Episode) -> dict[str, str]:
    """Returns what an episode was and how large, by the title of their column."""
    return {
        "What": say("furnace.episode_name", episode=episode),
        "How much": say("furnace.episode_size", episode=episode),
    }


def run_up_text(log: FurnaceLog, episode: Episode, departures: list[Departure]) -> str:
    """Returns whether a warning came before the episode, and which signals left their usual range first."""
    since, raised = episode.started_at - WARNING_H * HOUR, log.all_warnings
    kinds = WARNING_OF.get(str(episode.side), OF_UPSETS)
    before = raised[raised["issued_at"].between(since, episode.started_at, "left") & raised["kind"].isin(kinds)]
    return say(
        "furnace.run_up",
        warning=next(before.itertuples(), None),
        forecast=log.all_forecasts["issued_at"].between(since, episode.started_at, "left").any(),
        moved=departures_text(log, departures),
        clock=log.clock,
    )


def departures_text(log: FurnaceLog, departures: list[Departure]) -> str:
    """Returns the signals that left their usual range, in words."""
    return say("furnace.departures", moved=[(_signal(log, each.signal), each) for each in departures], clock=log.clock)


def _signal(log: FurnaceLog, name: str) -> Signal:
    return log.unit.measured.get(name) or Signal(name, name)


def _chart(title: str, log: FurnaceLog, episode: Episode, departures: list[Departure]) -> Chart:
    start, raised = episode.started_at, log.all_warnings
    hours = log.history.loc[start - RUN_UP_H * HOUR : start + min(episode.hours + 3, LONGEST_DRAWN_H) * HOUR]
    ranges = {each.signal: (each.low, each.high) for each in sorted(departures, key=lambda each: -each.widths)}
    names = [FLOW] * bool(hours[FLOW].notna().any()) + [name for name in ranges if name != FLOW][:DRAWN_SIGNALS]
    when, panels = seconds(hours.index), []
    for name in [INDEX, *names]:
        panel = Panel(spare=0.2, share=1.7 if name == INDEX else 1, title=clipped(with_unit(_signal(log, name)), 36))
        if name in ranges:
            panel.boxes(-inf, inf, *ranges[name], Area())
        panel.draw(when, running_index(hours) if name == INDEX else hours[name], Line(), Dot(INK, 2))
        panel.uprights(start.timestamp(), Line(INK, 0.5, DASHED))
        panels.append(panel)
    panels[0].band(when, hours["band_low"], hours["band_high"], Area())
    panels[0].draw(
        when[hours.index.isin(raised["issued_at"][raised["kind"].isin(OF_UPSETS)])], inf, Dot(RED, 4, "down")
    )
    ticks = {time.timestamp(): log.clock.time(time) for time in hours.index if not (time - start) % (6 * HOUR)}
    x = Axis("Plant time", when[0] - 1800, when[-1] + 1800, ticks)
    return chart(title, x, *panels, height_mm=94, width_mm=THIRD_MM)
