"""A furnace's readings from a grid of any shape, and from several grids together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from plant.config import Unit
from plant.errors import InputError
from plant.sources.cells import Body, Notes
from plant.sources.checking import GridReader, Part
from plant.sources.duplicates import collapse, name_rows

_MANY_CONFLICTS = 20


def read_readings(reader: GridReader) -> Part:
    """Returns a row for each distinct time, and a column for each signal. A signal is blank where it was not logged."""
    layout, body, series = reader.layout, reader.body, reader.series()
    clocks = {name: layout.own_times.get(each.position, layout.keys["time"]) for name, each in series.items()}
    times, kept = {}, {}
    for clock in dict.fromkeys(clocks.values()):
        keys = reader.keys
        if layout.own_times:
            own = {at: cells for at, cells in body.columns.items() if layout.own_times.get(at, at) == clock}
            keys = replace(keys, body=Body(body.rows, own), kept=keys.kept.copy())
        utc = keys.times(clock, reader.now, reader.tag_numbers)
        kept[clock] = np.flatnonzero(keys.kept)
        times[clock] = utc[kept[clock]]
    moments = np.sort(pd.unique(np.concatenate([np.empty(0, "datetime64[us]"), *times.values()])))
    places = {clock: np.searchsorted(moments, each) for clock, each in times.items()}
    signals = {}
    for name, each in series.items():
        at, own_places = kept[clocks[name]], places[clocks[name]]
        chosen = slice(None) if each.chosen.all() else each.chosen[at]
        signals[name] = reader.cells(each, at[chosen], own_places[chosen])
    index = pd.DatetimeIndex(moments, name="time").tz_localize("UTC")
    measured, columns = reader.checked(signals, len(index)), {}
    for name in list(measured):
        column = measured.pop(name)
        columns[name], disputed = collapse(column.values, column.places, len(index))
        if disputed.any():
            where = name_rows(index.take(np.unique(column.places[disputed])), reader.unit.timezone)
            if disputed.sum() > max(len(disputed) / 2, _MANY_CONFLICTS):
                problem = (
                    f"Most of its times have conflicting values of {name}, such as {where}. It may hold several "
                    "furnaces, or its times may lack the hour or minute."
                )
                reader.refuse({name: problem})
            reader.notes.count(
                column.rows[disputed], f"conflicting duplicates for {where}; neither value is taken", name
            )
    return Part(reader.grid.source, pd.DataFrame(columns, index, copy=False), reader.notes.remarks)


def merge_readings(parts: Sequence[Part], unit: Unit, *, later_wins: bool) -> Part:
    """Returns the parts joined by time. A later file corrects an earlier one, but a workbook's sheets must agree."""
    if len(parts) == 1:
        return parts[0]
    index = parts[0].rows.index.append([part.rows.index for part in parts[1:]]).unique().sort_values()
    columns: dict[str, pd.Series[Any]] = {}
    remarks = []
    for part in parts:
        notes = Notes(part.source, list(part.remarks))
        for name in part.rows.columns:
            later = part.rows[name].reindex(index)
            earlier = columns.get(name, later)
            if len(differing := pd.DatetimeIndex(index[earlier.notna() & later.notna() & (earlier != later)])):
                where = name_rows(differing, unit.timezone)
                if not later_wins:
                    raise InputError(
                        f"{part.source} and an earlier sheet give conflicting values of {name} for {where}. "
                        "Choose one with --sheet."
                    )
                notes.say(
                    f"conflicts with an earlier source for {where}; this one's value is kept", name, len(differing)
                )
            columns[name] = later.fillna(earlier)
        remarks += notes.remarks
    return Part(parts[0].source, pd.DataFrame(columns, index, copy=False), remarks)
