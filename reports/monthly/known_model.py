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
        connection,
        signals,
    )
