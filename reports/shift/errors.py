"""Errors over the shortest trailing period that holds enough predictions to mean something."""

from datetime import timedelta

from reports.accuracy import Outcomes, forecast_outcomes, forecast_table, heat_outcomes, heat_table
from reports.charts.errors import error_distribution, predicted_against_measured
from reports.document import Beside, Block, Text
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from reports.wording import counted

WEEK = timedelta(days=7)
LONGEST_TRAIL = timedelta(days=30)
ENOUGH_HEATS = 50
CHART_HEIGHT_MM = 36


def forecast_errors(shift: FurnaceLog) -> list[Block]:
    week = shift.during(shift.end - WEEK, shift.end)
    outcomes = forecast_outcomes(week)
    if outcomes.rows.empty:
        return [Text("No forecast of the last 7 days can be compared with a measured index.")]
    title = _title("the last 7 days", outcomes, forecast_outcomes(shift), "forecast")
    return [forecast_table(week, title), *_charts(outcomes)]


def heat_errors(shift: HeatLog) -> list[Block]:
    spans = {"this shift": shift} | {
        f"the last {trail.days} days": shift.during(shift.end - trail, shift.end) for trail in (WEEK, LONGEST_TRAIL)
    }
    name = next((name for name, log in spans.items() if len(log.scored) >= ENOUGH_HEATS), list(spans)[-1])
    outcomes = heat_outcomes(spans[name])
    if outcomes.rows.empty:
        return [Text(f"No prediction of {name} can be compared with a lab result.")]
    return [heat_table(spans[name], _title(name, outcomes, heat_outcomes(shift), "heat")), *_charts(outcomes)]


def _title(span: str, outcomes: Outcomes, of_shift: Outcomes, noun: str) -> str:
    title = outcomes.finding(span)
    if 0 < len(of_shift.rows) < len(outcomes.rows):
        title += f" (this shift: {outcomes.amount(of_shift.scores.mae)}, {counted(len(of_shift.rows), noun)})"
    return title


def _charts(outcomes: Outcomes) -> list[Block]:
    if not outcomes.enough:
        return []
    return [Beside([draw(outcomes, CHART_HEIGHT_MM) for draw in (error_distribution, predicted_against_measured)])]
