"""The checks that come before training: sensor faults, data in the wrong unit, and drift."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection

from db.observations import record_quality
from db.predictions import scored_predictions
from db.quarantine import Quarantine, add_quarantine
from db.registry import ModelRecord
from models.common.checks import check_new_data
from models.common.drift import error_drift, measure_drift
from models.common.quality import sensor_faults
from models.common.splits import excluded
from plant.config import Furnace
from tasks.history import AnyUnit, History, raw_signals
from tasks.site import Site

RECENT = timedelta(days=7)
ERROR_REFERENCE = timedelta(days=90)


def record_sensor_faults(connection: Connection, site: Site, unit: AnyUnit, signals: pd.DataFrame) -> None:
    if not signals.empty:
        faults = sensor_faults(signals, signals.index[-1] - RECENT)
        record_quality(connection, unit, faults.assign(source="sensor check"), site.now)


def quarantine_bad_data(
    connection: Connection, site: Site, unit: AnyUnit, history: History, signals: pd.DataFrame, champion: ModelRecord
) -> str:
    """Sets aside new stretches that look like another unit, and describes them. Empty if there are none."""
    problems = check_new_data(signals[~excluded(pd.DatetimeIndex(signals.index), unit)], champion.trained_until)
    raw = raw_signals(history)
    descriptions = []
    for problem in problems:
        # A furnace hour is the mean of the readings up to an hour before its stamp.
        start = problem.start - (timedelta(seconds=3599) if isinstance(unit, Furnace) else timedelta())
        values = raw.reindex(columns=[problem.signal])[problem.signal][
            (raw.index >= start) & (raw.index <= problem.end)
        ]
        if values.notna().any():
            add_quarantine(
                connection, unit, Quarantine(problem.signal, start, problem.end, values.min(), values.max()), site.now
            )
        entry = {"source": "training check", "signal": problem.signal, "problem": "wrong unit", "count": values.count()}
        record_quality(
            connection, unit, pd.DataFrame([entry]).assign(since=problem.start, detail=problem.detail), site.now
        )
        period = f"{site.plant.local(problem.start)} to {site.plant.local(problem.end)}"
        descriptions.append(f"{problem.signal}, {period}: {problem.detail}")
    return " ".join(descriptions)


def measure_all_drift(connection: Connection, site: Site, unit: AnyUnit, signals: pd.DataFrame) -> pd.DataFrame:
    """Of each input and, in the present, of the stored predictions' errors."""
    if signals.empty:
        return pd.DataFrame(columns=["signal", "status"])
    latest = signals.index[-1]
    drift = measure_drift(signals, latest - RECENT)
    if not site.is_present:
        return drift
    scored = scored_predictions(connection, unit, latest - ERROR_REFERENCE).set_index("time")
    if isinstance(unit, Furnace):
        scored = scored[scored["segment"] == "1 h"]
    return pd.concat([drift, error_drift(scored["predicted"] - scored["actual"], latest - RECENT)], ignore_index=True)
