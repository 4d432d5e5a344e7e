"""A furnace's forecasts and warnings."""

from sqlalchemy import BigInteger, Double, Integer, Text, Uuid
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables import Time, declare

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
    "warnings", unit=Text, issued_at=Time, kind=Text, origin=Text, chance=Double, message=Text, model_id=BigInteger
)
