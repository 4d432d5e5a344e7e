"""The tables of what the plant measured."""

from sqlalchemy import ARRAY, Double, Integer, Text

from db.tables import Time, declare

signals = declare("signals", unit=Text, name=Text, position=Integer)
furnace_readings = declare(
    "furnace_readings", unit=Text, at=Time, version=Integer, known_at=Time, readings=ARRAY(Double)
)
heats = declare(
    "heats", unit=Text, heat_id=Text, version=Integer, known_at=Time, tapped_at=Time, grade=Text, readings=ARRAY(Double)
)
lab_results = declare("lab_results", unit=Text, heat_id=Text, version=Integer, known_at=Time, p_ppm=Double)
data_quality = declare(
    "data_quality",
    unit=Text,
    found_at=Time,
    source=Text,
    signal=Text,
    problem=Text,
    count=Integer,
    since=Time,
    detail=Text,
)
quarantines = declare(
    "quarantines", unit=Text, signal=Text, first_at=Time, last_at=Time, low=Double, high=Double, found_at=Time
)
