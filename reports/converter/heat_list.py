"""Heats in a table, each against its limit, with the model's reasons."""

from collections.abc import Callable
from datetime import datetime

import pandas as pd

from reports.document import Column, Record, Row, Table
from templates.wording import BLANK, ORIGIN, chance, clipped, fixed, plain, sentence

_COLUMNS = [
    Column("Heat"),
    Column("Grade", width_mm=24),
    Column("Tapped", width_mm=21),
    Column("Lab P", True, 14),
    Column("Limit", True, 12),
    Column("Predicted (90%)", True, 29),
    Column("Chance over", True, 19),
    Column("Result", width_mm=31),
]


def heat_list(heats: pd.DataFrame, title: str, when: Callable[[datetime], str], most_rows: int) -> Table:
    """Returns the heats in the order given. Reasons are printed for misses and for heats at risk."""
    made = set(heats["origin"]) - {""}
    rows = [
        Row(
            [
                clipped(heat["number"], 20),
                clipped(heat["grade"], 14),
                when(heat["tapped_at"]),
                lab_result(heat),
                plain(heat["limit_ppm"]),
                _prediction(heat, mark_replay=len(made) > 1),
                chance(heat["chance_over_limit"]),
                outcome(heat),
            ],
            marked=_worrying(heat),
            detail=why(heat) if _worrying(heat) else "",
        )
        for heat in heats.to_dict("records")
    ]
    note = "P in ppm."
    if len(made) > 1:
        note += " Predictions marked r are replayed; the others are live."
    elif made:
        note += f" Predictions are {ORIGIN[made.pop()]}."
    if heats["unfamiliar"].any():
        note += " ? marks a heat unlike any that the model has seen."
    return Table(title, _COLUMNS, rows, note, most_rows)


def why(heat: Record) -> str:
    """Returns the model's reasons, which explain a miss only as far as it saw the miss coming."""
    if pd.isna(heat["predicted_ppm"]):
        return "It has no prediction, and so no reasons."
    reasons = sentence(heat["reasons"])
    return f"Higher than the recorded inputs explain. {reasons}" if heat["actual_ppm"] > heat["upper_ppm"] else reasons


def p_range(heats: pd.DataFrame) -> str:
    """Returns the span of the heats' results."""
    ends = dict.fromkeys([fixed(heats["actual_ppm"].min()), fixed(heats["actual_ppm"].max())])
    return f"{' to '.join(ends)} ppm"


def _worrying(heat: Record) -> bool:
    return bool(heat["over_limit"] or (heat["pending"] and heat["flagged"]))


def _prediction(heat: Record, *, mark_replay: bool) -> str:
    if pd.isna(heat["predicted_ppm"]):
        return BLANK
    interval = f" ({fixed(heat['lower_ppm'])}–{fixed(heat['upper_ppm'])})" if pd.notna(heat["lower_ppm"]) else ""
    marks = (" r" if mark_replay and heat["origin"] == "replay" else "") + (" ?" if heat["unfamiliar"] else "")
    return f"{fixed(heat['predicted_ppm'])}{interval}{marks}"


def lab_result(heat: Record) -> str:
    """Returns the result in ppm, with ">" where the lab gave only a bound."""
    return "pending" if heat["pending"] else ">" * heat["actual_above"] + plain(heat["actual_ppm"])


def outcome(heat: Record) -> str:
    """Returns how the heat stands against its limit."""
    if heat["actual_above"]:
        return "Over" if heat["over_limit"] else "Above the lab's range"
    if heat["over_limit"]:
        return f"Over by {plain(heat['actual_ppm'] - heat['limit_ppm'], 3)}"
    if heat["pending"]:
        return "At risk" if heat["flagged"] else "Awaiting the lab"
    return "Met" if pd.notna(heat["limit_ppm"]) else "No limit set"
