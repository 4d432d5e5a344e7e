"""The forecast that the next shift takes over."""

from typing import Any

import pandas as pd

from models.permeability.hours import HOUR
from reports.document import Block, Column, Row, Table
from reports.furnace.accuracy import HEADLINE_HORIZON_H
from reports.furnace.log import FurnaceLog
from templates.wording import ORIGIN, Clock, between, chance, figure

NO_FORECAST = {
    "stopped": "the furnace is off blast",
    "restart": "the furnace is coming back on wind",
    "missing": "readings are missing",
    "running": "the latest hours were not scored",
}
"""Why, by the state of the last hour."""


def latest_outlook(log: FurnaceLog) -> pd.DataFrame:
    """A row a horizon. Empty if the forecast is stale, a later hour was refused one, or the furnace has stopped."""
    issued = log.issued
    if issued.empty:
        return issued
    latest: pd.Timestamp = issued["issued_at"].max()
    stale = log.end - latest >= log.unit.stale_after_h * HOUR
    refused = (log.warnings.query("kind == 'no_forecast'")["issued_at"] > latest).any()
    stopped = log.history["state"][log.history.index > latest].isin(["stopped", "restart"]).any()
    return issued.iloc[:0] if stale or refused or stopped else issued[issued["issued_at"] == latest]


def headline_forecast(outlook: pd.DataFrame) -> "pd.Series[Any]":
    return outlook.iloc[int((outlook["horizon_h"] - HEADLINE_HORIZON_H).abs().argmin())]


def outlook_table(outlook: pd.DataFrame, clock: Clock) -> list[Block]:
    if outlook.empty:
        return []
    rows = [
        Row(
            [
                f"{clock.time(row['target_time'])} (+{row['horizon_h']} h)",
                figure(row["predicted"], 4),
                between(row["lower"], row["upper"], 4),
                between(row["band_low"], row["band_high"], 4),
                chance(row["chance_low"]),
                chance(row["chance_high"]),
            ]
        )
        for row in outlook.to_dict("records")
    ]
    figures = ["Index", "90% interval", "Band", "Chance tight", "Chance above band"]
    first = outlook.iloc[0]
    title = f"Forecast from the readings up to {clock.time(first['issued_at'])}, {ORIGIN[first['origin']]}"
    return [Table(title, [Column("For"), *(Column(name, True) for name in figures)], rows)]
