"""The tables of what the plant measured, and of how it came in."""

from sqlalchemy import ARRAY, BigInteger, Boolean, Double, Integer, LargeBinary, Text, types
from sqlalchemy.dialects.postgresql import JSONB

from db.tables import Time, declare

signals = declare("signals", unit=Text, name=Text, position=Integer)
furnace_readings = declare(
    "furnace_readings",
    unit=Text,
    at=Time,
    version=Integer,
    known_at=Time,
    readings=ARRAY(Double),
    import_number=Integer,
)
heats = declare(
    "heats",
    unit=Text,
    heat_id=Text,
    version=Integer,
    known_at=Time,
    tapped_at=Time,
    grade=Text,
    readings=ARRAY(Double),
    import_number=Integer,
    categories=JSONB,
)
lab_results = declare(
    "lab_results",
    unit=Text,
    heat_id=Text,
    version=Integer,
    known_at=Time,
    p_ppm=Double,
    above=Boolean,
    lab_at=Time,
    import_number=Integer,
)
waiting_rows = declare("waiting_rows", id=BigInteger, unit=Text, plain_number=Text, import_number=Integer, cells=JSONB)
grades = declare("grades", unit=Text, written=Text, grade=Text, limit_ppm=Double)
shift_starts = declare("shift_starts", unit=Text, name=Text, starts=types.Time)
heat_details = declare("heat_details", unit=Text, heat_id=Text, shift=Text, categories=JSONB, inputs=JSONB)
imports = declare(
    "imports",
    unit=Text,
    number=Integer,
    imported_at=Time,
    files=ARRAY(Text),
    digests=ARRAY(Text),
    settings=JSONB,
    signals=ARRAY(Text),
    added=Integer,
    changed=Integer,
    first_at=Time,
    last_at=Time,
    undone_at=Time,
)
import_rows = declare("import_rows", unit=Text, number=Integer, content=LargeBinary)
pulls = declare("pulls", unit=Text, settings=JSONB, read_again_from=Time)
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
    import_number=Integer,
)
quarantines = declare(
    "quarantines",
    unit=Text,
    signal=Text,
    first_at=Time,
    last_at=Time,
    low=Double,
    high=Double,
    found_at=Time,
    accepted_at=Time,
)
