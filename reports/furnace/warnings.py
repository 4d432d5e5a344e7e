"""The month's record of the warnings, beside each rule at the same number of false alarms."""

import numpy as np

from models.permeability.alarms import (
    FALSE_ALARMS_PER_WEEK,
    WARNING_H,
    Excursions,
    Record,
    RuleRecord,
    TradeOff,
    rule_scores,
)
from models.permeability.warnings import SIDES
from reports.document import Block, Row, Table, Text
from reports.furnace.log import FurnaceLog
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import BLANK, fixed, origins, percent


def warning_record(log: FurnaceLog, model: KnownModel) -> Block:
    """Returns how many excursions the warnings caught, and how many each rule would have."""
    if log.issued.empty:
        return Text("No hour of this month was forecast, so warnings have no record.")
    # An excursion counts only while forecasts were being made.
    hours = log.hours.loc[log.issued["issued_at"].min() : log.issued["issued_at"].max()]
    excursions, allowed = Excursions(hours), log.unit.false_alarms_per_week or FALSE_ALARMS_PER_WEEK
    warned = [hours.index.isin(log.warnings["issued_at"][log.warnings["kind"] == kind]) for kind in SIDES]
    raised = excursions.record(np.column_stack(warned))
    records = {"The warnings as they were raised": raised}
    if raised.excursions:
        scores = rule_scores(log.issued.rename(columns={"issued_at": "time"}), hours.index)
        trade_off = TradeOff.of(hours, scores)
        for rule in scores:
            records[say("furnace.rule", rule=rule)] = excursions.record(trade_off.alarm(rule, allowed).warned(scores))
    lows, highs = zip(*(each.caught_interval for each in list(records.values())[-3:]), strict=True)
    title = say("furnace.record_title", raised=raised, distinct=max(lows) > min(highs))
    earlier = list(model.finding(RuleRecord).itertuples())
    note = say("furnace.record_note", ahead_h=WARNING_H, allowed=allowed, earlier=earlier)
    rows = [Row(_cells(name, record), record is raised) for name, record in records.items()]
    return Table(title, rows, f"{note} {origins(log.issued['origin'], 'forecast')}")


def _cells(rule: str, record: Record) -> dict[str, str]:
    return {
        "Rule": rule,
        "Excursions caught": f"{record.caught} of {record.excursions}",
        "90% interval": " to ".join(map(percent, record.caught_interval)) if record.excursions else BLANK,
        "Mean lead time, h": fixed(record.lead_time_h, 1),
        "False alarms a week": fixed(record.false_alarms_per_week, 1),
        "Hours warned": fixed(record.hours_warned),
    }
