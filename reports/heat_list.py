"""Heats in a table, each against its limit, with the model's reasons."""

from collections.abc import Callable
from datetime import datetime

import pandas as pd

from reports.document import Column, Record, Row, Table
from reports.wording import BLANK, chance, clipped, fixed, plain, sentence

_COLUMNS = [
    Column("Heat, grade", width_mm=25),
    Column("Tapped", width_mm=20),
    Column("Lab", True, 14),
    Column("Limit", True, 11),
    Column("Predicted (90%)", True, 27),
    Column("Chance over", True, 14),
    Column("Result and main reasons"),
]


def heat_list(heats: pd.DataFrame, title: str, when: Callable[[datetime], str], most_rows: int) -> Table:
    """In the order given. Reasons are printed for misses and for heats at risk."""
    rows = [
        Row(
            [
                " ".join(filter(None, [clipped(heat["heat_id"], 18), clipped(heat["grade"], 12)])),
                when(heat["tapped_at"]),
                "pending" if heat["pending"] else plain(heat["actual_ppm"]),
                plain(heat["limit_ppm"]),
                _prediction(heat),
                chance(heat["chance_over_limit"]),
                _result(heat),
            ],
            heat["off_limit"],
        )
        for heat in heats.to_dict("records")
    ]
    replayed = (heats["origin"].head(most_rows) == "replay").any()
    note = "P in ppm. The limit is the specification less the reversion allowance."
    note += " Predictions marked r are replayed; the others are live." if replayed else ""
    note += " Predictions are live." if not replayed and heats["predicted_ppm"].head(most_rows).notna().any() else ""
    return Table(title, _COLUMNS, rows, note, most_rows)


def why(heat: Record) -> str:
    """The model's reasons explain a miss only as far as it saw the miss coming."""
    if pd.isna(heat["predicted_ppm"]):
        return "No prediction."
    if heat["actual_ppm"] > heat["upper_ppm"]:
        return f"Above the predicted interval: the recorded inputs do not explain it. {sentence(heat['reasons'])}"
    return sentence(heat["reasons"])


def _prediction(heat: Record) -> str:
    if pd.isna(heat["predicted_ppm"]):
        return BLANK
    interval = f" ({fixed(heat['lower_ppm'])}–{fixed(heat['upper_ppm'])})" if pd.notna(heat["lower_ppm"]) else ""
    return f"{fixed(heat['predicted_ppm'])}{interval}{' r' * (heat['origin'] == 'replay')}"


def _result(heat: Record) -> str:
    if heat["off_limit"]:
        result = f"Over by {plain(heat['actual_ppm'] - heat['limit_ppm'])}. {why(heat)}"
    elif heat["pending"]:
        result = f"At risk. {why(heat)}" if heat["flagged"] else "Awaiting the lab."
    else:
        result = "Met." if pd.notna(heat["limit_ppm"]) else "No limit set."
    return clipped("Unlike any heat seen before. " * heat["unfamiliar"] + result, 150)
