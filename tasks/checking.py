"""The checks that come before training: sensor faults, and data in the wrong unit."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.observations import record_quality
from db.quarantine import Quarantine, add_quarantine
from db.registry import ModelRecord
from models.common.checks import check_new_data
from models.common.quality import sensor_faults
from models.common.splits import excluded
from tasks.mail import note_outcome
from tasks.site import Site
from tasks.units import AnyKind

RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Blocked:
    """The new data failed its checks, so the champion stays."""

    sentence: str


def check_data(
    connection: Connection, site: Site, kind: AnyKind, history: Any, signals: pd.DataFrame, champion: ModelRecord | None
) -> Blocked | None:
    """Records sensor faults, sets aside what is in the wrong unit, and returns whether that blocks the retrain."""
    unit = kind.unit
    if not signals.empty:
        faults = sensor_faults(signals, signals.index[-1] - RECENT)
        record_quality(connection, unit, faults.assign(source="sensor check"), site.now)
    if champion is None:
        return None
    problems = _quarantine_bad_data(connection, site, kind, history, signals, champion)
    reason = problems and (
        f"the new data failed its checks, so model {champion.id} stays. {problems} Later retrains leave these values "
        "out. Correct them at the source, or declare the unit in the plant file."
    )
    note_outcome(connection, site, "data checks", unit.name, reason or None)
    if not reason:
        return None
    registry.decide(connection, unit.name, champion.id, "kept", reason, site.now)
    return Blocked(reason)


def _quarantine_bad_data(
    connection: Connection, site: Site, kind: AnyKind, history: Any, signals: pd.DataFrame, champion: ModelRecord
) -> str:
    unit = kind.unit
    problems = check_new_data(signals[~excluded(pd.DatetimeIndex(signals.index), unit)], champion.trained_until)
    raw = kind.raw_signals(history)
    descriptions = []
    for problem in problems:
        start = problem.start - kind.row_span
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
