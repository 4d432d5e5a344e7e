"""The tables of advice on the charge."""

from sqlalchemy import ARRAY, JSON, BigInteger, Double, Integer, Text

from db.tables import declare

heat_charges = declare(
    "heat_charges",
    unit=Text,
    heat_id=Text,
    origin=Text,
    model_id=BigInteger,
    version=Integer,
    basis=Text,
    status=Text,
    signals=ARRAY(Text),
    charged=ARRAY(Double),
    advised=ARRAY(Double),
    usual=ARRAY(Double),
    predicted_ppm=Double,
    chance_advised=Double,
    chance_charged=Double,
    chance_gap_error=Double,
)
charge_models = declare("charge_models", model_id=BigInteger, unit=Text, basis=Text, state=JSON, charge_table=JSON)
