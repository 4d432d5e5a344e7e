"""What is forecast for a furnace at one moment, and which warnings stand then."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd

from models.common.contracts import INSTANT
from models.permeability.hours import HOUR
from models.permeability.warnings import Kind, WarningEpisode, standing, warning_episodes
from plant.config import Furnace

HEADLINE_HORIZON_H = 4


@dataclass(frozen=True)
class Outlook:
    rows: pd.DataFrame
    """A row a horizon. Empty if the forecast is stale, a later hour was refused one, or the furnace has stopped."""
    standing: list[WarningEpisode]

    @classmethod
    def at(
        cls, moment: datetime, unit: Furnace, hours: pd.DataFrame, forecasts: pd.DataFrame, warnings: pd.DataFrame
    ) -> Outlook:
        """Returns the outlook from stored hours, forecasts and warnings, of which later ones are ignored."""
        issued = forecasts[(forecasts["horizon_h"] > 0) & (forecasts["issued_at"] <= moment)]
        warnings, latest = warnings[warnings["issued_at"] <= moment], issued["issued_at"].max()
        holds = (
            len(issued) > 0
            and moment - latest < unit.stale_after_h * HOUR
            and not (warnings["issued_at"][warnings["kind"] == Kind.NO_FORECAST] > latest).any()
            and hours["state"][(hours.index > latest) & (hours.index <= moment)].isin(["running", "missing"]).all()
        )
        rows = issued[issued["issued_at"] == latest] if holds else issued.iloc[:0]
        return cls(rows, standing(warning_episodes(warnings), latest if holds else moment - HOUR + INSTANT))

    @property
    def headline(self) -> pd.Series[Any] | None:
        """Returns the row that stands for the whole forecast, if there is one."""
        if self.rows.empty:
            return None
        return self.rows.iloc[int((self.rows["horizon_h"] - HEADLINE_HORIZON_H).abs().argmin())]
