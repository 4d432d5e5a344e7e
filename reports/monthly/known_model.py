"""The model known at the report's moment, with the tables that describe it. Any of them may be empty."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.model_store import load_finding, load_table
from db.registry import ModelRecord, model_known_at
from models.common.findings import Finding
from plant.catalogue import Signal
from plant.config import Unit


@dataclass(frozen=True)
class KnownModel:
    record: ModelRecord | None
    candidates: pd.DataFrame
    """The search's scores on forward folds."""
    shap_summary: pd.DataFrame
    windows: pd.DataFrame
    drift: pd.DataFrame
    connection: Connection
    signals: dict[str, Signal]

    def finding(self, finding: type[Finding]) -> pd.DataFrame:
        """Returns the model's table of these rows, which is empty if it has none."""
        stored = load_finding(self.connection, self.record, finding) if self.record else None
        return pd.DataFrame(columns=finding.columns()) if stored is None else stored

    def signal(self, name: str) -> Signal:
        """Returns the signal of this name, or else one that has the name as its label."""
        return self.signals.get(name) or Signal(name, name)


def read_known_model(connection: Connection, unit: Unit, as_of: datetime, signals: dict[str, Signal]) -> KnownModel:
    """Returns the model that had seen nothing after `as_of`. `signals` names what it may use."""
    record = model_known_at(connection, unit.name, as_of)
    model_id = record.id if record else None
    metrics = load_table(connection, "model_metrics", record.search_model_id if record else None)
    summary = load_table(connection, "shap_summaries", model_id).sort_values("mean_abs_shap", ascending=False)
    windows = load_table(connection, "windows", model_id).sort_values("priority")
    drift = load_table(connection, "drift", model_id)
    # A model may know a signal that the plant file has since dropped, or a contribution that is no signal.
    stored = {name: Signal(name, label) for name, label in zip(summary["signal"], summary["label"], strict=True)}
    return KnownModel(
        record, metrics[metrics["stage"] == "search"], summary, windows, drift, connection, stored | signals
    )
