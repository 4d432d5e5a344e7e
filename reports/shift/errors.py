"""Errors over the shortest trailing period that holds enough predictions to mean something."""

from dataclasses import replace
from datetime import timedelta

from reports.accuracy import Outcomes, forecast_outcomes, forecast_table, heat_outcomes, heat_table
from reports.charts.errors import error_distribution, predicted_against_measured
from reports.document import Beside, Block, Table, Text
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from templates.wording import counted

WEEK = timedelta(days=7)
LONGEST_TRAIL = timedelta(days=30)
ENOUGH_HEATS = 50
CHART_HEIGHT_MM = 38


def forecast_errors(shift: FurnaceLog) -> list[Block]:
    week = shift.during(shift.end - WEEK, shift.end)
    outcomes = forecast_outcomes(week)
    if outcomes.rows.empty:
        return [Text("No forecast of the last 7 days can be compared with a measured index.")]
    return _blocks(forecast_table(week, outcomes.finding("over 7 days")), outcomes, forecast_outcomes(shift))


def heat_errors(shift: HeatLog) -> list[Block]:
    trails = {f"over {trail.days} days": shift.during(shift.end - trail, shift.end) for trail in (WEEK, LONGEST_TRAIL)}
    spans = {"in this shift": shift, **trails}
    span = next((span for span, log in spans.items() if len(log.scored) >= ENOUGH_HEATS), list(spans)[-1])
    outcomes = heat_outcomes(spans[span])
    if outcomes.rows.empty:
        return [Text(f"No prediction of the last {LONGEST_TRAIL.days} days can be compared with a lab result.")]
    return _blocks(heat_table(spans[span], outcomes.finding(span)), outcomes, heat_outcomes(shift))


def _blocks(table: Table, outcomes: Outcomes, of_shift: Outcomes) -> list[Block]:
    if 0 < len(of_shift.rows) < len(outcomes.rows):
        alone = f"{of_shift.amount(of_shift.scores.mae)} over {counted(len(of_shift.rows), 'prediction')}"
        table = replace(table, note=f"{table.note} In this shift alone, {outcomes.subject.lower()}: MAE {alone}.")
    if not outcomes.enough:
        return [table]
    charts = [error_distribution(outcomes, CHART_HEIGHT_MM), predicted_against_measured(outcomes, CHART_HEIGHT_MM)]
    return [table, Beside(charts)]
