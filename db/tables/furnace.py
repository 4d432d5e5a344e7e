"""A furnace's hours, episodes, forecasts and warnings."""

from sqlalchemy import JSON, BigInteger, Double, Integer, Text, Uuid
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables import Time, declare

furnace_hours = declare(
    "furnace_hours",
    unit=Text,
    hour=Time,
    state=Text,
    **dict.fromkeys(["permeability", "blast_flow_nm3_min", "pressure_drop_kpa"], Double),
    **dict.fromkeys(["band_low", "band_high", "mean_24h"], Double),
    signals=JSON,
)
furnace_episodes = declare(
    "furnace_episodes",
    unit=Text,
    kind=Text,
    started_at=Time,
    ended_at=Time,
    hours=Integer,
    side=Text,
    depth_pct=Double,
    lost_wind_nm3=Double,
)
permeability_predictions = declare(
    "permeability_predictions",
    unit=Text,
    issued_at=Time,
    horizon_h=Integer,
    origin=Text,
    target_time=Time,
    **dict.fromkeys(["predicted", "lower", "upper", "baseline"], Double),
    **dict.fromkeys(["band_low", "band_high", "chance_low", "chance_high"], Double),
    model_id=BigInteger,
    shap_layout=Uuid,
    shap=ARRAY(Double),
)
warnings = declare(
    "warnings",
    unit=Text,
    issued_at=Time,
    kind=Text,
    origin=Text,
    chance=Double,
    message=Text,
    model_id=BigInteger,
    value=Double,
    reference=Double,
)
