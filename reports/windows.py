"""Operating windows in the reports, and whether heats and hours kept to them."""

from datetime import datetime
from math import nan

import pandas as pd
from sqlalchemy import Connection

from db.model_store import load_table
from db.registry import model_known_at
from models.windows.adherence import furnace_departures, heat_departures
from plant.config import Unit
from reports.document import Block, Column, Concern, Item, Record, Row, Table, Text
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from reports.wording import clipped, counted, fixed, listed, percent, plain, sentence

KEY = ["regime", "signal"]


def windows_in_force(connection: Connection, unit: Unit, moment: datetime) -> pd.DataFrame:
    """The most urgent first."""
    model = model_known_at(connection, unit.name, moment)
    return load_table(connection, "windows", model.id if model else None).sort_values("priority")


def adherence(windows: pd.DataFrame, log: FurnaceLog | HeatLog) -> pd.DataFrame:
    """A row for each heat or hour of the log and each window that applied, as `models.windows.adherence` gives it."""
    if isinstance(log, HeatLog):
        return heat_departures(windows, log.inputs, log.heats["regime"], log.unit)
    checks = furnace_departures(windows, log.history, pd.DatetimeIndex(log.warnings["issued_at"]))
    return checks[checks["row"].isin(log.hours.index)]


def _departures(windows: pd.DataFrame, log: FurnaceLog | HeatLog) -> list[tuple[Record, pd.DataFrame]]:
    """Each window that was left, with all its checks."""
    checks = dict(list(adherence(windows, log).groupby(KEY)))
    pairs = [(window, checks.get((window["regime"], window["signal"]))) for window in windows.to_dict("records")]
    return [(window, rows) for window, rows in pairs if rows is not None and not rows["inside"].all()]


def departure_items(windows: pd.DataFrame, log: FurnaceLog | HeatLog) -> list[Item]:
    """Page one names only departures from advice; of heats, only in those that missed their limit."""
    names = []
    for window, checks in _departures(windows[windows["is_advice"].astype(bool)], log):
        outside = checks[~checks["inside"]]
        if isinstance(log, FurnaceLog):
            names.append(f"{_name(window)} ({_range(window)}) for {len(outside)} h")
        elif outside["row"].isin(log.misses.index).any():
            names.append(f"{_name(window)} ({_range(window)})")
    opening = "Outside a window" if isinstance(log, FurnaceLog) else "Outside a window in heats that missed"
    return [Item(Concern.WATCH, f"{opening}: {listed(names, 2)}.")] if names else []


def departure_block(windows: pd.DataFrame, log: FurnaceLog | HeatLog) -> Block:
    """Advice before observations."""
    if windows.empty:
        return Text("No operating window was in force.")
    departures = _departures(windows.sort_values("is_advice", ascending=False, kind="stable"), log)
    if not departures:
        checked = adherence(windows, log)["row"].nunique()
        if not checked:
            return Text(f"The operating windows applied to no {_noun(log)} of this shift.")
        return Text(f"No departure from the windows in force, in the {counted(checked, _noun(log))} that they covered.")
    rows = []
    for window, checks in departures:
        cells = [
            _name(window) + _standing(window, windows),
            _range(window),
            _furthest(window, checks["value"]),
            f"{(~checks['inside']).sum()} of {len(checks)}",
            fixed(window["effect"], 1, signed=True),
            clipped(window["cost"], 60),
        ]
        rows.append(Row(cells))
    columns = [
        Column("Control"),
        Column("Window", True, 31),
        Column("Ran", True, 30),
        Column("Hours outside" if isinstance(log, FurnaceLog) else "Heats outside", True, 15),
        Column("Effect inside", True, 12),
        Column("Cost not modelled", width_mm=52),
    ]
    note = f"Effects are in {windows['effect_unit'].iloc[0]}. Windows come from observation, and want a plant trial. "
    note += "" if windows["is_advice"].any() else "None is advice: no plant limit guards their controls. "
    note += _all_provisional(windows)
    if isinstance(log, FurnaceLog):
        note += " They do not apply in a wind cut, out of band or while a warning stands."
    return Table(f"Departures from {len(rows)} of {counted(len(windows), 'window')} in force", columns, rows, note, 5)


def window_blocks(windows: pd.DataFrame, month: FurnaceLog | HeatLog, before: FurnaceLog | HeatLog) -> list[Block]:
    """A table a regime, the most threatened first."""
    if windows.empty:
        return [Text("There is no window: no range of a control has held on later data that did not choose it.")]
    shares = [adherence(windows, log).groupby(KEY)["inside"].mean().to_dict() for log in (month, before)]
    columns = [
        Column("Control"),
        Column("Window", True, 36),
        Column(f"Effect, {windows['effect_unit'].iloc[0]} (interval)", True, 36),
        Column(f"Support, {_noun(month)}s", True, 20),
        Column("Inside this month", True, 18),
        Column("Inside last month", True, 18),
    ]
    unguarded = "the plant file sets no limit that guards the control"
    opening = f"These are observations and not advice, since {unguarded}."
    if windows["is_advice"].any():
        opening = f"Shaded rows are advice. Any other is only an observation, since {unguarded}."
    opening += f" Both months are judged by these windows. {_all_provisional(windows)}"
    if isinstance(month, FurnaceLog):
        opening += " They hold for steady running on full wind: set them aside while a warning stands."
    blocks: list[Block] = [Text(opening)]
    for regime, own in windows.groupby("regime", sort=False):
        rows = []
        for window in own.sort_values("is_advice", ascending=False, kind="stable").to_dict("records"):
            inside = [percent(share.get((regime, window["signal"]), nan)) for share in shares]
            name = clipped(window["label"], 34) + _standing(window, windows)
            words = f"{window['text']} {sentence(window['condition'])} Cost not modelled: {window['cost']}."
            cells = [name, _range(window), _effect(window), f"{window['support']:,}", *inside]
            rows.append(Row(cells, window["is_advice"], clipped(words, 480)))
        title = counted(len(rows), "window") + ("" if regime == "all" else f" for {regime} heats")
        blocks.append(Table(title, columns, rows, most_rows=12))
    return blocks


def window_items(windows: pd.DataFrame, month: FurnaceLog | HeatLog) -> list[Item]:
    """The most urgent piece of advice that the month did not already follow."""
    for window, checks in _departures(windows[windows["is_advice"].astype(bool)], month):
        if (share := checks["inside"].mean()) < 0.8:
            setting = f"{_name(window)} at {_range(window)}{' (provisional)' if window['provisional'] else ''}"
            effect = f"{_effect(window)} {window['effect_unit']}"
            text = f"{setting}: {effect}. {percent(share)} of {_noun(month)}s ran there. Mind: {window['cost']}."
            return [Item(Concern.TRY, text)]
    return []


def _noun(log: FurnaceLog | HeatLog) -> str:
    return "steady hour" if isinstance(log, FurnaceLog) else "heat"


def _name(window: Record) -> str:
    label = clipped(window["label"], 34)
    return label if window["regime"] == "all" else f"{label} for {window['regime']}"


def _all_provisional(windows: pd.DataFrame) -> str:
    return "All are provisional, after a recent change to the unit." if windows["provisional"].all() else ""


def _standing(window: Record, windows: pd.DataFrame) -> str:
    """What sets this window apart from the others."""
    remarks = []
    if not window["is_advice"] and windows["is_advice"].any():
        remarks.append("observation")
    if window["provisional"] and not windows["provisional"].all():
        remarks.append("provisional")
    return f" ({', '.join(remarks)})" if remarks else ""


def _range(window: Record) -> str:
    return f"{plain(window['low'])} to {plain(window['high'])} {clipped(window['signal_unit'] or '', 12)}".strip()


def _furthest(window: Record, values: "pd.Series[float]") -> str:
    below = [f"down to {plain(values.min(), 4)}"] if values.min() < window["low"] else []
    above = [f"up to {plain(values.max(), 4)}"] if values.max() > window["high"] else []
    return ", ".join(below + above)


def _effect(window: Record) -> str:
    effect, low, high = (fixed(window[name], 1, signed=True) for name in ("effect", "effect_low", "effect_high"))
    return f"{effect} ({low} to {high})"
