"""Operating windows in the reports, and whether heats and hours kept to them."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.model_store import load_table
from db.registry import model_known_at
from models.windows.adherence import furnace_departures, heat_departures
from plant.config import Unit
from reports.document import Block, Column, Concern, Item, Record, Row, Table, Text
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from reports.wording import between, clipped, counted, fixed, listed, percent, plain, sentence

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
            names.append(f"{_name(window)} for {len(outside)} h (window {_range(window)})")
        elif outside["row"].isin(log.misses.index).any():
            names.append(f"{_name(window)} (window {_range(window)})")
    opening = "Outside a window" if isinstance(log, FurnaceLog) else "Missed heats were outside a window"
    return [Item(Concern.WATCH, f"{opening}: {listed(names, 2)}.")] if names else []


def departure_block(windows: pd.DataFrame, log: FurnaceLog | HeatLog) -> Block:
    if windows.empty:
        return Text("No operating window was in force.")
    noun = "steady hour" if isinstance(log, FurnaceLog) else "heat"
    departures = _departures(windows, log)
    if not departures:
        checked = adherence(windows, log)["row"].nunique()
        return Text(f"No departure from the windows in force, in the {counted(checked, noun)} to which they applied.")
    rows = []
    for window, checks in departures:
        values = checks["value"][~checks["inside"]]
        cells = [
            _name(window) + _standing(window),
            _range(window),
            f"{len(values)} of {counted(len(checks), noun.split()[-1])}",
            between(values.min(), values.max(), 4) if values.nunique() > 1 else plain(values.min(), 4),
            f"{_effect(window)} {window['effect_unit']}",
            clipped(window["cost"], 48),
        ]
        rows.append(Row(cells))
    columns = [
        Column("Control"),
        Column("Window", True, 30),
        Column("Outside", True, 20),
        Column("Ran at", True, 25),
        Column("Effect of being inside", True, 36),
        Column("Cost not modelled", width_mm=34),
    ]
    note = "Windows do not apply in a wind cut, out of band or while a warning stands." * isinstance(log, FurnaceLog)
    return Table(
        f"Departures from {len(rows)} of the {counted(len(windows), 'window')} in force", columns, rows, note, 4
    )


def window_block(windows: pd.DataFrame, month: FurnaceLog | HeatLog, before: FurnaceLog | HeatLog) -> Block:
    if windows.empty:
        return Text("There is no window: no range of a control has held on later data that did not choose it.")
    shares = [adherence(windows, log).groupby(KEY)["inside"].mean().to_dict() for log in (month, before)]
    rows = []
    for window in windows.to_dict("records"):
        words = [window["text"], sentence(window["condition"]), f"Cost not modelled: {window['cost']}."]
        inside = [percent(share.get((window["regime"], window["signal"]), float("nan"))) for share in shares]
        cells = [_name(window) + _standing(window), clipped(" ".join(words), 480), _effect(window)]
        rows.append(Row([*cells, f"{window['support']:,}", *inside], window["is_advice"]))
    noun = "hours" if isinstance(month, FurnaceLog) else "heats"
    columns = [
        Column("Control", width_mm=27),
        Column("What the data show"),
        Column(f"Effect, {windows['effect_unit'].iloc[0]} (interval)", True, 27),
        Column(f"Support, {noun}", True, 15),
        Column("Inside this month", True, 13),
        Column("Inside last month", True, 13),
    ]
    note = (
        "Both months are judged by these windows. Shaded rows are advice. An observation is not: "
        "the plant file sets no limit that guards its control."
    )
    return Table(f"{counted(len(rows), 'window')}, the most urgent first", columns, rows, note, 15)


def window_items(windows: pd.DataFrame, month: FurnaceLog | HeatLog) -> list[Item]:
    """The most urgent piece of advice that the month did not already follow."""
    for window, checks in _departures(windows[windows["is_advice"].astype(bool)], month):
        if (share := checks["inside"].mean()) < 0.8:
            noun = "steady hours" if isinstance(month, FurnaceLog) else "heats"
            text = f"Worth a trial: {_name(window)} at {_range(window)}, where only {percent(share)} of {noun} ran."
            return [Item(Concern.WATCH, f"{text} Effect: {_effect(window)} {window['effect_unit']}.")]
    return []


def _name(window: Record) -> str:
    label = clipped(window["label"], 30)
    return label if window["regime"] == "all" else f"{label} in {window['regime']}"


def _standing(window: Record) -> str:
    remarks = ["observation"] * (not window["is_advice"]) + ["provisional"] * bool(window["provisional"])
    return f" ({', '.join(remarks)})" if remarks else ""


def _range(window: Record) -> str:
    return f"{plain(window['low'])} to {plain(window['high'])} {clipped(window['signal_unit'] or '', 12)}".strip()


def _effect(window: Record) -> str:
    effect, low, high = (fixed(window[name], 1, signed=True) for name in ("effect", "effect_low", "effect_high"))
    return f"{effect} ({low} to {high})"
