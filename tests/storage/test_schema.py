from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import text

from db.engine import open_database
from db.readers import create_login, read_only_query
from plant.errors import InputError, ServiceError

PROMISED = {
    "permeability_predictions": "furnace issued_at target_time horizon_h predicted lower upper actual model_id origin",
    "phosphorus_predictions": (
        "converter heat_id tapped_at regime predicted_ppm lower_ppm upper_ppm actual_ppm model_id origin"
    ),
    "operating_windows": "unit regime signal low high effect effect_low effect_high support model_id",
    **dict.fromkeys(["warnings", "shap_summaries", "shap_values", "models", "model_metrics", "drift"], "model_id"),
    "data_quality": "unit",
    "report_deliveries": "recipient",
}


def test_the_promised_views_exist_and_every_column_has_a_comment(connection):
    query = """select relname, attname, col_description(attrelid, attnum) from pg_attribute
               join pg_class on pg_class.oid = attrelid where relnamespace = 'tuyere'::regnamespace"""
    comments = {(view, column): comment for view, column, comment in connection.execute(text(query))}
    assert {(view, column) for view, columns in PROMISED.items() for column in columns.split()} <= comments.keys()
    assert all(comments.values())


def test_two_first_commands_migrate_once(database_url):
    with ThreadPoolExecutor(2) as pool:
        engines = list(pool.map(open_database.__wrapped__, [database_url] * 2))
    with engines[1].connect() as connection:
        assert connection.scalar(text("select count(*) from alembic_version")) == 1


def test_a_database_from_a_newer_release_is_refused(engine, database_url):
    with engine.begin() as connection:
        connection.execute(text("update alembic_version set version_num = '9999'"))
    with pytest.raises(ServiceError, match="newer tuyere"):
        open_database.__wrapped__(database_url)


@pytest.mark.parametrize(
    "query",
    [
        "delete from tuyere.furnace_hours",
        "drop view tuyere.models",
        "commit; delete from tuyere_store.furnace_hours",
        "with gone as (delete from tuyere_store.furnace_hours returning 1) select * from gone",
    ],
)
def test_a_query_cannot_write(works, query):
    engine = open_database(works.url)
    with engine.begin() as connection:
        connection.execute(text("insert into furnace_hours (unit, hour, state) values ('BF1', now(), 'running')"))
    with pytest.raises(InputError), read_only_query(engine, query, "UTC"):
        pass
    with read_only_query(engine, "select count(*) from furnace_hours, (select count(*) from models) m", "UTC") as rows:
        assert rows.fetchall() == [(1,)]


def test_a_query_may_hold_percent_signs_and_colons(migrated):
    engine = open_database(migrated)
    with read_only_query(engine, "select '5% :x' like '5%', '2026-07-01'::timestamptz::text", "Asia/Shanghai") as rows:
        assert rows.fetchall() == [(True, "2026-07-01 00:00:00+08")]


def test_a_reader_sees_the_views_and_changes_nothing(engine, database_url):
    with engine.begin() as connection:
        create_login(connection, 'shift "A"')
        with pytest.raises(InputError, match="not one of tuyere's readers"):
            create_login(connection, "tuyere")
    with psycopg.connect(database_url, user='shift "A"', autocommit=True) as reader:
        assert reader.execute("select count(*) from tuyere.shap_values").fetchall() == [(0,)]
        reader.execute("set default_transaction_read_only = off")
        for statement in ("delete from tuyere.furnace_hours", "select * from tuyere_store.messages"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)


@pytest.mark.parametrize("login", ["user:hun/ter2@", "user:hunter2%zz@", "user:hunter2@/ter2@"])
def test_a_password_with_unescaped_signs_is_never_quoted(tmp_path, login):
    with pytest.raises(ServiceError, match=r"TUYERE_DATABASE_URL.*%40") as error:
        open_database(f"postgresql://{login}/plant?host={tmp_path}")
    assert "ter2" not in str(error.value)
