"""A furnace's forecast as the PDF, the shell and the plant page show it."""

import pandas as pd

from reports.document import Record
from templates.wording import Clock, between, chance, figure


def forecast_cells(rows: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    """Returns forecast rows as a person reads them."""
    return pd.DataFrame(forecast_row(row, clock) for row in rows.to_dict("records"))


def forecast_row(row: Record, clock: Clock) -> dict[str, str]:
    """Returns one forecast's cells by header."""
    return {
        "For": f"{clock.time(row['target_time'])} (+{row['horizon_h']} h)",
        "Index": figure(row["predicted"], 4),
        "90% interval": between(row["lower"], row["upper"], 4),
        "Band": between(row["band_low"], row["band_high"], 4),
        "Chance tight": chance(row["chance_low"]),
        "Chance above band": chance(row["chance_high"]),
    }
