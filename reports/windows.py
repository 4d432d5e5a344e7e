"""Operating windows in the reports, and whether heats and hours kept to them."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.model_store import load_table
from db.registry import model_known_at
from plant.config import Unit
from reports.document import Block, Concern, Item, Record, Row, Table, Text
from reports.log import Log
from templates.sentences import say
from templates.wording import BLANK, clipped, counted, fixed, in_sentence, listed, percent, plain

FEWEST_FOR_A_SHARE = 10
KEPT_TO = 0.8
"""A window that this share of the month ran in is already the plant's practice."""


def windows_in_force(connection: Connection, unit: Unit, moment: datetime) -> pd.DataFrame:
    """Returns the windows of the model known at that moment, the most urgent first."""
    model = model_known_at(connection, unit.name, moment)
    return load_table(connection, "windows", model.id if model else None).sort_values("priority")


def with_checks(windows: pd.DataFrame, checked: pd.DataFrame) -> list[tuple[Record, pd.DataFrame]]:
    """Returns each window with the checks of the rows to which it applied."""
    return [(window, checked[checked["window"] == label]) for label, window in windows.to_dict("index").items()]


def _departures(windows: pd.DataFrame, checked: pd.DataFrame) -> list[tuple[Record, pd.DataFrame]]:
    """The windows that were left, advice before observations."""
    ranked = windows.sort_values("is_advice", ascending=False, kind="stable")
    return [(window, checks) for window, checks in with_checks(ranked, checked) if not checks["inside"].all()]


def left_windows(windows: pd.DataFrame, checked: pd.DataFrame, noun: str) -> list[Item]:
    """Returns what page one says of the advice that these checked rows did not keep to."""
    names = [
        f"{_name(window, in_sentence(window['label']))} ({window_range(window)}) "
        f"in {counted(sum(~checks['inside']), noun)}"
        for window, checks in _departures(windows[windows["is_advice"].astype(bool)], checked)
    ]
    return [Item(Concern.WATCH, f"Outside a window: {listed(names, 2)}.")] if names else []


def departure_block(windows: pd.DataFrame, checked: pd.DataFrame, log: Log) -> Block:
    """Returns the table of the windows that a shift left, advice before observations."""
    rows = [
        Row(
            {
                "Control": _name(window, window["label"]) + standing(window, windows),
                "Window": window_range(window),
                "Ran": say("shift.furthest", window=window, least=checks["value"].min(), most=checks["value"].max()),
                "Outside": f"{(~checks['inside']).sum()} of {len(checks)}",
                "Effect inside": fixed(window["effect"], 1, signed=True),
                "Cost not modelled": clipped(window["cost"], 60),
            }
        )
        for window, checks in _departures(windows, checked)
    ]
    if not rows:
        return Text(
            say("shift.no_departure", windows=len(windows), covered=checked["row"].nunique(), noun=log.row_noun)
        )
    title = (
        f"Departures from {len(rows)} of the {counted(checked['window'].nunique(), 'operating window')} that applied"
    )
    return Table(title, rows, say("windows.how_to_read", windows=windows.to_dict("records")), 8)


def window_items(windows: pd.DataFrame, checked: pd.DataFrame) -> list[Item]:
    """Returns the most urgent window that the month did not keep to. An observation stands in for want of advice."""
    for window, checks in _departures(windows, checked):
        if len(checks) >= FEWEST_FOR_A_SHARE and checks["inside"].mean() < KEPT_TO:
            text = say("windows.on_page_one", window=window, share=share_inside(checks))
            return [Item(Concern.TRY if window["is_advice"] else Concern.NONE, text)]
    return []


def share_inside(checks: pd.DataFrame) -> str:
    """Returns the share of the checks that were inside, or counts where a percentage would hide how few they are."""
    if (inside := checks["inside"]).empty:
        return BLANK
    return percent(inside.mean()) if len(inside) >= FEWEST_FOR_A_SHARE else f"{inside.sum()} of {len(inside)}"


def _name(window: Record, label: str) -> str:
    label = clipped(label, 34)
    label += "" if window["regime"] == "all" else f" for {window['regime']}"
    return f"{label} at Si {silicon_class(window)}%" if silicon_class(window) else label


def silicon_class(window: Record) -> str:
    """Returns the hot-metal silicon for which a flux window holds, and no text for another window."""
    return (
        say("windows.span", low=window["si_low_pct"], high=window["si_high_pct"]) if window["si_high_pct"] > 0 else ""
    )


def standing(window: Record, windows: pd.DataFrame) -> str:
    """Returns what sets this window apart from the others, in brackets."""
    remarks = []
    if not window["is_advice"] and windows["is_advice"].any():
        remarks.append("not\N{NO-BREAK SPACE}advice")
    if window["provisional"] and not windows["provisional"].all():
        remarks.append("provisional")
    return f" ({', '.join(remarks)})" if remarks else ""


def window_range(window: Record) -> str:
    """Returns the range with its unit."""
    return f"{plain(window['low'])} to {plain(window['high'])} {clipped(window['signal_unit'] or '', 12)}".strip()
