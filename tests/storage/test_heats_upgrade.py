"""Heats and lab results as version 0.1 stored them."""

from datetime import UTC, datetime

import pandas as pd
import psycopg
from sqlalchemy import text

from db.applied_settings import with_stored_numbers
from db.engine import MIGRATIONS, open_database
from db.frames import read_frame
from db.observations import refresh_heats, store_batch
from plant.config import Converter, Plant
from plant.entries import Grade
from plant.loading import parse_plant
from plant.records import Batch

STORED = """
    create table alembic_version as select '0001'::varchar(32) as version_num;
    insert into signals values ('BOF1', 'lime_kg', 1), ('BOF1', 'crew', 2);
    insert into heats values ('BOF1', '000123', 1, '2024-05-01 10:00Z', '2024-05-01 10:00Z', 'x70', '{5000, 3}'),
                             ('BOF1', 'Ж124', 1, '2024-05-01 11:00Z', '2024-05-01 11:00Z', 'X70', '{5100}');
    insert into lab_results values ('BOF1', '123', 1, null, 95), ('BOF1', '125', 1, null, 70);
"""


def test_an_upgrade_joins_numbers_and_grades_that_were_spelt_apart(database_url):
    with psycopg.connect(database_url, client_encoding="utf8") as connection:
        connection.execute("create schema tuyere_store; set search_path = tuyere_store")
        connection.execute((MIGRATIONS / "versions" / "0001_tables.sql").read_text(encoding="utf-8") + STORED)
    unit, engine = Converter(name="BOF1", grades={"X70": Grade(p_max_pct=0.009)}), open_database(database_url)
    taps = pd.date_range("2024-05-01 10:00", periods=3, freq="h", tz="UTC")
    with engine.begin() as connection:
        refresh_heats(connection, Plant(name="", timezone="UTC"), unit)
        again = Batch(pd.DataFrame({"heat_id": ["123", "Ж124", "0125"], "tapped_at": taps}))
        changes = store_batch(connection, unit, again, datetime(2024, 6, 1, tzinfo=UTC))
        heats = read_frame(
            connection, "select heat_id, grade, crew, actual_ppm, limit_ppm from tuyere.heats order by tapped_at"
        )
    engine.dispose()
    assert (changes.added, changes.unchanged) == (1, 2)
    assert heats.astype(object).fillna(0).to_numpy().tolist() == [
        ["000123", "X70", "3", 95, 90],
        ["Ж124", "X70", 0, 0, 90],
        ["0125", "", 0, 70, 0],
    ]


def test_a_listed_signal_that_was_stored_as_a_number_does_not_become_a_category(engine):
    with engine.begin() as connection:
        connection.execute(text("insert into signals values ('BOF1', 'lance', 1), ('BOF1', 'vessel', 2)"))
    entries = 'signals = { lance = "Height", crew = "Team", vessel = { column = "LD", category = true } }'
    units = f"[converters.BOF1]\n{entries}\n[converters.BOF2]\n{entries}"
    older, newer = with_stored_numbers(engine, parse_plant(f'name = ""\ntimezone = "UTC"\n{units}')).converters.values()
    assert (older.categories, "lance" in older.measured) == (("crew", "vessel"), True)
    assert (newer.categories, "lance" in newer.measured) == (("crew", "vessel", "lance"), False)
