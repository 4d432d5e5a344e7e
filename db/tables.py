"""The tables of schema `tuyere_store` for SQLAlchemy Core.

Types, keys and indexes stand in the migrations, and a test holds the two together.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ARRAY, JSON, Column, ColumnElement, Connection, Double, MetaData, Table, any_, literal
from sqlalchemy.dialects.postgresql import JSONB, insert
from sqlalchemy.types import TypeEngine

metadata = MetaData()


def declare(name: str, columns: str, /, **typed: TypeEngine[Any]) -> Table:
    """Returns a table with these columns. Only those need a type whose values psycopg cannot take as they are."""
    return Table(name, metadata, *(Column(each, typed.get(each)) for each in [*columns.split(), *typed]))


def among(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """Returns the condition that a column holds one of the values, which travel as one array however many they are."""
    return column == any_(literal(list(values)))


def upsert(connection: Connection, table: Table, **row: Any) -> None:
    """Stores a row in place of any with the same primary key."""
    connection.execute(insert(table).values(row).on_conflict_do_update(f"{table.name}_pkey", set_=row))


# What the plant measured, and how it came in

signals = declare("signals", "unit name position")
furnace_readings = declare("furnace_readings", "unit at version known_at import_number", readings=ARRAY(Double))
heats = declare("heats", "unit heat_id version known_at tapped_at grade readings import_number", categories=JSONB())
lab_results = declare("lab_results", "unit heat_id version known_at p_ppm above lab_at import_number")
waiting_rows = declare("waiting_rows", "id unit plain_number import_number", cells=JSONB())
imports = declare(
    "imports",
    "unit number imported_at files digests signals added changed first_at last_at undone_at",
    settings=JSONB(),
)
import_rows = declare("import_rows", "unit number content")
pulls = declare("pulls", "unit read_again_from", settings=JSONB())
data_quality = declare("data_quality", "unit found_at source signal problem count since detail import_number")
quarantines = declare("quarantines", "unit signal first_at last_at low high found_at accepted_at")

# What follows from that and the plant file

applied_settings = declare("applied_settings", "unit settings_hash")
grades = declare("grades", "unit written grade limit_ppm")
shift_starts = declare("shift_starts", "unit name starts")
heat_details = declare("heat_details", "unit heat_id shift", categories=JSONB(), inputs=JSONB())
furnace_hours = declare(
    "furnace_hours",
    "unit hour state permeability blast_flow_nm3_min pressure_drop_kpa band_low band_high mean_24h",
    signals=JSON(),
)
furnace_episodes = declare("furnace_episodes", "unit kind started_at ended_at hours side depth_pct lost_wind_nm3")

# Models

models = declare(
    "models",
    """id unit purpose created_at format_version search_model_id search_reason trained_from trained_until known_until
       training_rows history_rows data_hash settings_hash seed""",
    recipe=JSONB(),
    state=JSON(none_as_null=True),
    libraries=JSONB(),
)
estimators = declare("estimators", "model_id name format content")
findings = declare("findings", "model_id name content")
champions = declare("champions", "unit model_id pinned")
decisions = declare("decisions", "id unit model_id decided_at action reason")

# Predictions and advice

shap_layouts = declare("shap_layouts", "id names")
permeability_predictions = declare(
    "permeability_predictions",
    """unit issued_at horizon_h origin target_time predicted lower upper baseline band_low band_high chance_low
       chance_high model_id shap_layout shap""",
)
warnings = declare("warnings", "unit issued_at kind origin chance message model_id value reference")
phosphorus_predictions = declare(
    "phosphorus_predictions",
    """unit heat_id origin tapped_at regime predicted_ppm lower_ppm upper_ppm baseline_ppm limit_ppm chance_over_limit
       unfamiliar reasons model_id shap_layout shap expected_ppm quantiles turndown_quantiles""",
)
heat_charges = declare(
    "heat_charges",
    """unit heat_id origin model_id version basis status signals charged advised usual predicted_ppm chance_advised
       chance_charged chance_gap_error""",
)
trial_outcomes = declare(
    "trial_outcomes",
    """unit name outcome starts_at ends_at grades changes effect effect_low effect_high effect_unit rows verdict
       rows_needed text judged_at""",
)
charge_models = declare("charge_models", "model_id unit basis", state=JSON(), charge_table=JSON())

# The service's own work

issued_reports = declare("issued_reports", "kind period_end issued_at path verdict")
messages = declare("messages", "key kind created_at subject body attachment_name attachment")
deliveries = declare("deliveries", "message_key recipient status attempts last_attempt_at detail")
step_outcomes = declare("step_outcomes", "step unit finished_at error failing_since")
