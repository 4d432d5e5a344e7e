"""Models, the tables that describe them, and the decisions about them."""

from sqlalchemy import JSON, BigInteger, Boolean, Double, Integer, LargeBinary, Text, Uuid
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from db.tables import Time, declare

models = declare(
    "models",
    id=BigInteger,
    unit=Text,
    purpose=Text,
    created_at=Time,
    format_version=Integer,
    recipe=JSONB,
    state=JSON(none_as_null=True),
    search_model_id=BigInteger,
    search_reason=Text,
    trained_from=Time,
    trained_until=Time,
    known_until=Time,
    training_rows=Integer,
    history_rows=Integer,
    data_hash=Text,
    settings_hash=Text,
    seed=Integer,
    libraries=JSONB,
)
estimators = declare("estimators", model_id=BigInteger, name=Text, format=Text, content=LargeBinary)
findings = declare("findings", model_id=BigInteger, name=Text, content=LargeBinary)
champions = declare("champions", unit=Text, model_id=BigInteger, pinned=Boolean)
decisions = declare(
    "decisions", id=BigInteger, unit=Text, model_id=BigInteger, decided_at=Time, action=Text, reason=Text
)
model_metrics = declare(
    "model_metrics",
    model_id=BigInteger,
    stage=Text,
    segment=Text,
    candidate=Text,
    served=Boolean,
    rows=Integer,
    **dict.fromkeys(["rmse", "mae", "r2", "bias", "hit_rate", "coverage"], Double),
)
shap_summaries = declare(
    "shap_summaries",
    model_id=BigInteger,
    **dict.fromkeys(["segment", "signal", "label", "note"], Text),
    mean_abs_shap=Double,
    direction=Double,
    expected_direction=Integer,
)
drift = declare("drift", model_id=BigInteger, signal=Text, status=Text, shift=Double, limit=Double, detail=Text)
shap_layouts = declare("shap_layouts", id=Uuid, names=ARRAY(Text))
applied_settings = declare("applied_settings", unit=Text, settings_hash=Text)
