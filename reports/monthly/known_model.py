"""The model known at the report's moment, with the tables that describe it. Any of them may be empty."""

from dataclasses import dataclass
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.model_store import load_findings, load_table
from db.registry import ModelRecord, model_known_at
from models.common.contracts import Findings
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
    findings: Findings
    signals: dict[str, Signal]

    def finding(self, name: str) -> pd.DataFrame:
        return self.findings.get(name, pd.DataFrame())

    def signal(self, name: str) -> Signal:
        """A model may know a signal that the plant file has since dropped, or a contribution that is no signal."""
        stored = self.shap_summary["label"][self.shap_summary["signal"] == name]
        return self.signals.get(name) or Signal(name, next(iter(stored), name))


def read_known_model(connection: Connection, unit: Unit, as_of: datetime, signals: dict[str, Signal]) -> KnownModel:
    record = model_known_at(connection, unit.name, as_of)
    model_id = record.id if record else None
    metrics = load_table(connection, "model_metrics", record.search_model_id if record else None)
    return KnownModel(
        record,
        metrics[metrics["stage"] == "search"],
        load_table(connection, "shap_summaries", model_id).sort_values("mean_abs_shap", ascending=False),
        load_table(connection, "windows", model_id).sort_values("priority"),
        load_table(connection, "drift", model_id),
        load_findings(connection, record) if record else {},
        signals,
    )
