"""A converter's predictions."""

from sqlalchemy import BigInteger, Boolean, Double, SmallInteger, Text, Uuid
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables import Time, declare

phosphorus_predictions = declare(
    "phosphorus_predictions",
    unit=Text,
    heat_id=Text,
    origin=Text,
    tapped_at=Time,
    regime=Text,
    **dict.fromkeys(["predicted_ppm", "lower_ppm", "upper_ppm", "baseline_ppm"], Double),
    limit_ppm=Double,
    chance_over_limit=Double,
    unfamiliar=Boolean,
    reasons=Text,
    model_id=BigInteger,
    shap_layout=Uuid,
    shap=ARRAY(Double),
    expected_ppm=Double,
    quantiles=ARRAY(SmallInteger),
    turndown_quantiles=ARRAY(SmallInteger),
)
