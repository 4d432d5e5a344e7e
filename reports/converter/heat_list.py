"""Heats in a table, each against its limit, with the model's reasons."""

from collections.abc import Callable
from datetime import datetime

import pandas as pd

from reports.document import Record, Row, Table
from templates.sentences import say
from templates.wording import BLANK, ORIGIN, chance, clipped, fixed, plain, sentence


def heat_list(heats: pd.DataFrame, title: str, when: Callable[[datetime], str], most_rows: int) -> Table:
    """Returns the heats in the order given. Reasons are printed for misses and for heats at risk."""
    made, rows = sorted(set(heats["origin"]) - {""}), []
    for heat in heats.to_dict("records"):
        cells = {
            "Heat": clipped(heat["number"], 20),
            "Grade": clipped(heat["grade"], 14),
            "Tapped": when(heat["tapped_at"]),
            "Lab P": lab_result(heat),
            "Limit": plain(heat["limit_ppm"]),
            "Predicted (90%)": _prediction(heat, mark_replay=len(made) > 1),
            "Chance over": chance(heat["chance_over_limit"]),
            "Result": outcome(heat),
        }
        worrying = heat["over_limit"] or (heat["pending"] and heat["flagged"])
        rows.append(Row(cells, worrying, why(heat) if worrying else ""))
    note = say("pages.heats_note", made=[ORIGIN[each] for each in made], unfamiliar=heats["unfamiliar"].any())
    return Table(title, rows, note, most_rows)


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
