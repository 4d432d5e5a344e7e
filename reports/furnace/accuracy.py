"""Errors of a furnace's stored forecasts."""

from dataclasses import replace

from models.permeability.outlook import HEADLINE_HORIZON_H
from reports.accuracy import Outcomes, Predictand, score_cells, score_columns
from reports.document import Block, Row, Table, Text
from reports.furnace.log import FurnaceLog
from reports.shift.errors import WEEK, error_blocks
from templates.wording import origins

PERMEABILITY = Predictand("index", "index units", "the forecast")


def forecast_outcomes(log: FurnaceLog, horizon_h: int = HEADLINE_HORIZON_H) -> Outcomes:
    """Returns one horizon's forecasts beside the measured index."""
    rows = log.scored
    rows = rows[rows["horizon_h"] == horizon_h].rename(columns={"target_time": "time"})
    subject = f"{horizon_h} h ahead" if horizon_h else "Same hour"
    return Outcomes(subject, f"Forecasts {subject}", PERMEABILITY, rows)


def forecast_table(log: FurnaceLog, title: str, wanted: tuple[int, ...] = (1, 2, 4, 8, 0)) -> Table:
    """Returns the errors by horizon. The same-hour estimate comes last, since it is nearly arithmetic."""
    horizons = [horizon_h for horizon_h in wanted if (log.scored["horizon_h"] == horizon_h).any()]
    # Where the index is derived from flow and pressure drop, its estimate is the same division.
    same_hour = forecast_outcomes(log, 0)
    if 0 in horizons and same_hour.scores.mae < 0.001 * same_hour.naive.mae:
        horizons.remove(0)
    rows = [score_cells(forecast_outcomes(log, horizon_h)) for horizon_h in horizons]
    shown = log.scored[log.scored["horizon_h"].isin(horizons)]
    note = "In index units. The naive guess repeats the last value."
    if rival := against_daily_mean(log):
        note += (
            f" The mean of the last 24 h is harder to beat: its MAE {rival.subject} is {rival.number(rival.naive.mae)}."
        )
    note += f" {origins(shown['origin'], 'prediction')}"
    if 0 in horizons:
        note += " The same-hour estimate only cross-checks the instruments."
    return Table(title, score_columns("Horizon", "Hours"), [Row(cells) for cells in rows], note)


def against_daily_mean(log: FurnaceLog) -> Outcomes | None:
    """Returns the headline forecasts beside the mean of the last 24 h, where that beats the last value."""
    outcomes = forecast_outcomes(log)
    means = log.history["mean_24h"].reindex(outcomes.rows["issued_at"]).to_numpy(float)
    rival = replace(outcomes, rows=outcomes.rows.assign(baseline=means))
    return rival if rival.enough and rival.naive.mae < outcomes.naive.mae else None


def forecast_errors(shift: FurnaceLog) -> list[Block]:
    """Returns the errors of the week up to the shift's end."""
    week = shift.during(shift.end - WEEK, shift.end)
    outcomes = forecast_outcomes(week)
    if outcomes.rows.empty:
        return [Text("No forecast of the last 7 days can be compared with a measured index.")]
    return error_blocks(
        forecast_table(week, outcomes.finding("over 7 days"), (1, HEADLINE_HORIZON_H)),
        outcomes,
        forecast_outcomes(shift),
    )
