"""What changed in the month: the unit, its signals and its model."""

import pandas as pd

from plant.entries import Event
from reports.document import Block, Column, Concern, Item, Row, Table, Text
from reports.monthly.known_model import KnownModel
from templates.wording import BLANK, Clock, clipped, counted, fixed, listed


def event_blocks(events: list[Event], clock: Clock) -> list[Block]:
    columns = [Column("When", width_mm=28), Column("Event", width_mm=30), Column("Note")]
    rows = [Row([clock.day_time(event.at), event.kind, clipped(event.note, 200)]) for event in events]
    return (
        [Table(f"{counted(len(rows), 'dated event')}, marked on the charts", columns, rows, most_rows=10)]
        if rows
        else []
    )


def drift_items(model: KnownModel) -> list[Item]:
    names = [_label(model, signal) for signal in model.drift["signal"][model.drift["status"] == "drifted"]]
    return [Item(Concern.WATCH, f"Drifted from earlier running: {listed(names)}.")] if names else []


def drift_blocks(model: KnownModel) -> list[Block]:
    """Stable signals are counted. The others are listed, each with its reason."""
    drift = model.drift
    if drift.empty:
        return [Text("Drift has not been checked yet.")]
    drifted, stable = (drift["status"] == "drifted"), (drift["status"] == "stable")
    if stable.all():
        return [Text(f"Nothing had drifted at the latest retrain, of {counted(len(drift), 'signal')} checked.")]
    rows = [
        Row(
            [
                _label(model, row["signal"]),
                row["status"],
                fixed(row["shift"], 1, signed=True),
                f"±{fixed(row['limit'], 1)}",
                clipped(row["detail"] or "", 160),
            ],
            marked=True,
        )
        for row in drift[drifted].to_dict("records")
    ]
    for status, alike in drift[~drifted & ~stable].groupby("status"):
        names = listed((_label(model, signal) for signal in alike["signal"]), 5)
        reason = f"{'The first: ' if len(alike) > 1 else ''}{alike['detail'].iloc[0] or ''}"
        rows.append(Row([names, str(status), BLANK, BLANK, clipped(reason, 160)]))
    columns = [
        Column("Signal", width_mm=50),
        Column("Status", width_mm=20),
        Column("Shift", True, 12),
        Column("Limit", True, 12),
        Column("Reason"),
    ]
    title = f"Drift at the latest retrain: {drifted.sum()} drifted, {stable.sum()} stable"
    title += f", {unjudged} not judged" if (unjudged := (~drifted & ~stable).sum()) else ""
    note = "Shifts and limits are in standard deviations of the earlier values." if drifted.any() else ""
    return [Table(title, columns, rows, note, 20)]


def change_blocks(decisions: pd.DataFrame, clock: Clock) -> list[Block]:
    """Nightly refits of an unchanged recipe are counted, and not listed."""
    routine = (decisions["action"] == "promoted") & ~decisions["searched"]
    if routine.all():
        refits = f"the same recipe was refitted {counted(len(decisions), 'time')}"
        return [Text(f"Since the month began, {refits if len(decisions) else 'no model was promoted or rejected'}.")]
    rows = [
        Row(
            [
                clock.day_time(row["decided_at"]),
                str(row["model_id"]),
                row["action"],
                clipped(row["summary"] or "", 80),
                clipped(row["reason"], 240),
            ],
            row["action"] != "promoted",
        )
        for row in decisions[~routine][::-1].to_dict("records")
    ]
    columns = [
        Column("When", width_mm=22),
        Column("Model", True, 12),
        Column("Decision", width_mm=19),
        Column("Recipe", width_mm=48),
        Column("Reason"),
    ]
    title = f"{counted(len(rows), 'model decision')} since the month began"
    title += f", besides {counted(int(routine.sum()), 'routine refit')}" if routine.any() else ""
    return [Table(title, columns, rows, most_rows=12)]


def _label(model: KnownModel, signal: str) -> str:
    return "The model's error" if signal == "error" else clipped(model.signal(signal).label, 30)
