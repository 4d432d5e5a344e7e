"""Errors of a furnace's stored forecasts."""

from dataclasses import replace

from models.permeability.outlook import HEADLINE_HORIZON_H
from reports.accuracy import Outcomes, Predictand
from reports.document import Row, Table
from reports.furnace.log import FurnaceLog
from templates.sentences import say
from templates.wording import origins

PERMEABILITY = Predictand("index", "index units", "the forecast", "Hours")


def forecast_outcomes(log: FurnaceLog, horizon_h: int = HEADLINE_HORIZON_H) -> Outcomes:
    """Returns one horizon's forecasts beside the measured index."""
    rows = log.scored[log.scored["horizon_h"] == horizon_h].rename(columns={"target_time": "time"})
    subject = f"{horizon_h} h ahead" if horizon_h else "Same hour"
    return Outcomes(subject, f"Forecasts {subject}", PERMEABILITY, rows)


def forecast_table(log: FurnaceLog, title: str, horizons_h: tuple[int, ...] = (1, 2, 4, 8, 0)) -> Table:
    """Returns the errors by horizon. The same-hour estimate comes last, since it is nearly arithmetic."""
    shown = {horizon_h: each for horizon_h in horizons_h if len((each := forecast_outcomes(log, horizon_h)).rows)}
    # Where the index is derived from flow and pressure drop, its estimate is the same division.
    if 0 in shown and shown[0].scores.mae < 0.001 * shown[0].naive.mae:
        del shown[0]
    made = origins(log.scored["origin"][log.scored["horizon_h"].isin(shown)], "prediction")
    note = say("pages.forecast_errors_note", rival=against_daily_mean(log), made=made, same_hour=0 in shown)
    return Table(title, [Row(each.cells("Horizon")) for each in shown.values()], note)


def against_daily_mean(log: FurnaceLog) -> Outcomes | None:
    """Returns the headline forecasts beside the mean of the last 24 h, where that beats the last value."""
    outcomes = forecast_outcomes(log)
    means = log.history["mean_24h"].reindex(outcomes.rows["issued_at"]).to_numpy(float)
    rival = replace(outcomes, rows=outcomes.rows.assign(baseline=means))
    return rival if rival.enough and rival.naive.mae < outcomes.naive.mae else None
