"""Errors over the shortest trailing period that holds enough predictions to mean something."""

from dataclasses import replace
from datetime import timedelta

from reports.accuracy import Outcomes
from reports.charts.canvas import FULL_MM
from reports.charts.errors import error_distribution
from reports.document import Beside, Block, Table
from templates.wording import counted

WEEK = timedelta(days=7)
CHART_HEIGHT_MM = 26


def error_blocks(table: Table, outcomes: Outcomes, of_shift: Outcomes) -> list[Block]:
    """Returns the table, with the shift's own error in its note, and the errors' distribution."""
    if 0 < len(of_shift.rows) < len(outcomes.rows):
        alone = f"{of_shift.amount(of_shift.scores.mae)} over {counted(len(of_shift.rows), 'prediction')}"
        table = replace(table, note=f"{table.note} In this shift alone, {outcomes.subject.lower()}: MAE {alone}.")
    if not outcomes.enough:
        return [table]
    return [table, Beside([error_distribution(outcomes, CHART_HEIGHT_MM, FULL_MM)])]
