"""What changed in the month: the unit, its signals and its model."""

import pandas as pd

from reports.document import Block, Concern, Item, Row, Table, Text
from reports.log import Log
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import BLANK, Clock, clipped, counted, fixed, listed


def event_table(log: Log) -> Table:
    """Returns the dated events of the log's period."""
    events = [event for event in log.events if log.start <= event.at < log.end]
    rows = [
        Row({"When": log.clock.day_time(each.at), "Event": each.kind, "Note": clipped(each.note, 200)})
        for each in events
    ]
    return Table(f"{counted(len(rows), 'dated event')}, marked on the charts", rows, most_rows=10)


def drift_items(model: KnownModel) -> list[Item]:
    """Returns a line for page one if a signal has drifted."""
    names = [_label(model, signal) for signal in model.drift["signal"][model.drift["status"] == "drifted"]]
    return [Item(Concern.WATCH, f"Drifted from earlier running: {listed(names)}.")] if names else []


def drift_block(model: KnownModel) -> Block:
    """Returns the signals that drifted or could not be judged, with the reason. Stable ones are counted."""
    drift, rows = model.drift, []
    drifted, stable = (drift["status"] == "drifted"), (drift["status"] == "stable")
    if stable.all():
        return Text(say("month.no_drift", checked=len(drift)))
    for row in drift[drifted].to_dict("records"):
        cells = {"Signal": _label(model, row["signal"]), "Status": row["status"]}
        cells |= {"Shift": fixed(row["shift"], 1, signed=True), "Limit": f"±{fixed(row['limit'], 1)}"}
        rows.append(Row(cells | {"Reason": clipped(row["detail"] or "", 160)}, marked=True))
    for status, alike in drift[~drifted & ~stable].groupby("status"):
        names = listed((_label(model, signal) for signal in alike["signal"]), 5)
        reason = clipped(f"{'The first: ' if len(alike) > 1 else ''}{alike['detail'].iloc[0] or ''}", 160)
        rows.append(Row({"Signal": names, "Status": str(status), "Shift": BLANK, "Limit": BLANK, "Reason": reason}))
    title = say("month.drift_title", drifted=drifted.sum(), stable=stable.sum(), checked=len(drift))
    note = "Shifts and limits are in standard deviations of the earlier values." if drifted.any() else ""
    return Table(title, rows, note, 20)


def decision_block(decisions: pd.DataFrame, clock: Clock) -> Block:
    """Returns the decisions on models, the latest first. Nightly refits of an unchanged recipe are only counted."""
    routine, rows = (decisions["action"] == "promoted") & ~decisions["searched"], []
    for row in decisions[~routine][::-1].to_dict("records"):
        cells = {"When": clock.day_time(row["decided_at"]), "Model": str(row["model_id"]), "Decision": row["action"]}
        cells |= {"Recipe": clipped(row["summary"] or "", 80), "Reason": clipped(row["reason"], 240)}
        rows.append(Row(cells, row["action"] != "promoted"))
    words = say("month.decisions", listed=len(rows), refits=routine.sum())
    return Table(words, rows, most_rows=12) if rows else Text(words)


def _label(model: KnownModel, signal: str) -> str:
    return "The model's error" if signal == "error" else clipped(model.signal(signal).label, 30)
