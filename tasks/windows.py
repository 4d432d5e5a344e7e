"""Stores a model's operating windows with their sentences, and derives them again when a limit changes."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.engine import lock_until_commit
from db.model_store import load_finding, load_table, save_findings, save_table
from db.registry import ModelRecord
from db.windows import set_aside
from models.advice.windows.facts import FINDINGS, Window, WindowSettings
from models.common.findings import Findings
from plant.config import Unit
from plant.errors import NotEnoughData, UnloadableModel
from tasks.history import training_history
from tasks.serving import open_model
from tasks.site import Site, log
from tasks.units import AnyKind
from templates.sentences import say

STORED_FACTS = [
    *("regime", "signal", "low", "high", "effect", "effect_low", "effect_high"),
    *("support", "share_inside", "is_advice", "provisional"),
    *("si_low_pct", "si_high_pct", "avoidable_misses", "trial_rows", "lowest", "highest"),
]


def load_windows(connection: Connection, record: ModelRecord | None) -> Findings:
    """Returns a model's windows with their evidence. One of format 1 has only the rows of the table `windows`."""
    if record is None:
        return {}
    found: Findings = {kind: rows for kind in FINDINGS if (rows := load_finding(connection, record, kind)) is not None}
    return found if Window in found else {Window: load_table(connection, "windows", record.id)}


def follow_limits(connection: Connection, site: Site, kind: AnyKind, moment: datetime) -> None:
    """Derives the windows of the model known at `moment` again, unless they obey the plant file as it is now."""
    unit = kind.unit
    if (record := registry.model_known_at(connection, unit.name, moment)) is None:
        return
    lock_until_commit(connection, f"windows {unit.name}")
    followed = load_finding(connection, record, WindowSettings)
    if followed is not None and WindowSettings.of(unit).digest in set(followed["digest"]):
        return
    previous = load_windows(connection, record)
    set_aside(connection, record.id, site.now)
    try:
        model, history = open_model(connection, kind, record), training_history(connection, kind, record.known_until)
    except UnloadableModel, NotEnoughData:
        # No window is safer than one under other limits. The next fit brings new ones.
        return
    log.info("%s: deriving the operating windows under the plant file's present limits", unit.name)
    findings = kind.advise(model, history, previous)
    save_table(connection, "windows", record.id, worded(findings[Window], unit).assign(derived_at=site.now))
    save_findings(connection, record.id, findings)


def worded(windows: pd.DataFrame, unit: Unit) -> pd.DataFrame:
    """Returns the rows of the table `windows`. This is the one place where a window is put into words."""
    rows = []
    for priority, window in enumerate(windows.to_dict("records"), 1):
        signal, condition = unit.measured[window["signal"]], say("windows.condition", window=window)
        words = {
            "label": signal.label,
            "signal_unit": signal.unit,
            "effect_unit": say("windows.effect_unit", outcome=window["outcome"]),
            "condition": condition[:1].upper() + condition[1:],
            "text": say("windows.text", window=window, signal=signal),
            "cost": say("windows.cost", signal=signal),
        }
        rows.append({name: window[name] for name in STORED_FACTS} | words | {"priority": priority})
    return pd.DataFrame(rows)
