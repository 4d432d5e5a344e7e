from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import psycopg
import pytest

from cli.init import init
from db.engine import open_database
from db.latest import latest_time
from db.observations import store_batch
from db.readings import load_readings
from models.permeability.hours import hourly
from plant import zones
from plant.errors import InputError
from plant.identity import DATED
from plant.loading import load_plant, parse_plant
from plant.sources import tables as source_tables
from plant.sources.pulling import pull

NOW = datetime(2024, 3, 10, 12, 5, tzinfo=UTC)
HOURS = "generate_series(timestamp '2024-01-01', '2024-03-10 12:00', '1 hour') as hours(t)"
WIDE = f"create table bf as select t as time, 17.125::float8 as permeability, 0.41 as press from {HOURS}"
PRESSURE = 'blast_pressure_kpa = { column = "press", unit = "MPa" }'
HEATS = """
    create table heats (heat_id int, tapped_at timestamptz, grade char(8), lime_kg real, reblow boolean);
    insert into heats values (1, '2024-01-05 10:00Z', 'X52', 6000, true), (2, '2024-03-10 09:00Z', null, 6100, false),
        (3, '2024-03-10 11:50Z', 'X70', 6200, false), (4, null, 'X70', 10, null),
        (5, '2024-03-10 12:30Z', 'X70', 0, null);
    create table lab (heat_id text, lab_at timestamptz, p_pct text);
    insert into lab values ('1', '2024-03-10 08:00Z', '0,011'), ('2 ', '2024-03-10 09:20Z', '<0.002'),
        ('3', '2024-03-10 12:20Z', '0.013'), ('4', '2024-03-10 12:00Z', '0.05'), ('5', '2024-03-10 12:01Z', '0.05')
"""


def unit(settings='table = "public.bf"', signals="", kind="furnace", zone="UTC"):
    toml = f'name = "Test"\ntimezone = "{zone}"\n[{kind}s.U1]\n{settings}\n[{kind}s.U1.signals]\n{signals}'
    return parse_plant(toml).unit("U1")


@pytest.fixture(scope="module")
def database_url(new_database):
    yield (url := new_database())
    open_database(url).dispose()


@pytest.fixture
def execute(database_url):
    """What a test creates in the schema `public` is dropped after it."""
    with psycopg.connect(database_url, autocommit=True, options="-c search_path=public") as connection:
        yield connection.execute
        connection.execute("drop schema public cascade; create schema public")


@pytest.mark.parametrize(
    ("latest", "deep", "first"),
    [
        (None, False, "2024-01-01"),
        (NOW, False, "2024-03-08"),
        (NOW, True, "2024-01-08"),
        (NOW.replace(year=2030), False, "2024-03-08"),
    ],
)
def test_a_pull_reaches_back_over_its_overlap(database_url, execute, latest, deep, first):
    execute(WIDE)
    rows = pull(database_url, unit(signals=PRESSURE), latest, NOW, deep=deep).rows
    assert rows.index.equals(pd.date_range(first, "2024-03-10 12:00", freq="h", tz="UTC"))
    assert rows.drop_duplicates().to_dict("records") == [{"permeability": 17.125, "blast_pressure_kpa": 410}]


TIME_COLUMNS = {
    "with a zone": "t at time zone 'Asia/Kolkata' as time",
    "without": "t as time",
    "ISO text": "t::text as time",
    "other text": "to_char(t, 'DD.MM.YYYY HH24:MI') as time",
    "date and time apart": "t::date as date, t::time as time",
}


@pytest.mark.parametrize("columns", TIME_COLUMNS.values(), ids=TIME_COLUMNS)
def test_times_of_any_type_in_a_view(database_url, execute, columns):
    execute(f"create view bf as select {columns}, 17 as permeability from {HOURS}")
    rows = pull(database_url, unit(zone="Asia/Kolkata"), NOW, NOW, deep=False).rows
    assert rows.index[-1] == pd.Timestamp("2024-03-10 06:30Z")


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_a_historian_table_keeps_both_autumn_hours(database_url, execute, kind):
    execute(f"""
        set timezone = 'Europe/Berlin';
        create table bf (id serial primary key, ts {kind}, point text, val text);
        insert into bf (ts, point, val)
        select timestamptz '2023-10-28 22:00Z' + n * interval '30 min', point, 10 + n
        from generate_series(0, 10) n, unnest(array['K''%', 'TT1', 'other']) point order by n;
        update bf set val = 'Bad Input' where val = '14' and point <> 'TT1'
    """)
    signals = 'time = "ts"\npermeability = "K\'%"\ntop_temp_c = "TT1"\nflame_temp_c = "gone"'
    furnace = unit('table = "bf"\ntag_column = "point"\nvalue_column = "val"', signals, zone="Europe/Berlin")
    batch = pull(database_url, furnace, None, NOW, deep=False)
    assert batch.rows.index.equals(pd.date_range("2023-10-28 22:00Z", periods=11, freq="30min"))
    np.testing.assert_array_equal(batch.rows["permeability"], [10, 11, 12, 13, np.nan, *range(15, 21)])
    assert [(each.signal, each.count) for each in batch.remarks if each.signal] == [
        ("permeability", 1),
        ("flame_temp_c", 1),
    ]
    assert pull(database_url, furnace, NOW, NOW, deep=False).rows.empty


@pytest.mark.parametrize(
    ("feed_ends", "minutes_later", "last"), [("12:04", 0, "12:00"), ("11:40", 0, "11:00"), ("11:40", 60, "11:40")]
)
def test_an_incomplete_hour_waits(database_url, execute, feed_ends, minutes_later, last):
    minutes = f"generate_series(timestamptz '2024-03-10 09:00Z', '2024-03-10 {feed_ends}Z', '1 min')"
    execute(f"create table bf as select {minutes} as time, 17 as permeability")
    rows = pull(database_url, unit(), None, NOW + timedelta(minutes=minutes_later), deep=False).rows
    assert f"{rows.index[-1]:%H:%M}" == last


def test_a_stopped_furnace_is_not_a_wrong_unit_but_a_running_one_can_be(database_url, execute):
    execute(f"""create table bf as select t as time, 1 as permeability, 30.0 as blast_flow_nm3_min,
                0.4 + extract(hour from t) / 1000 as blast_pressure_kpa from {HOURS}""")
    assert pull(database_url, unit(), NOW, NOW, deep=False).rows["blast_pressure_kpa"].min() == 0.4
    execute("update bf set blast_flow_nm3_min = 5200")
    batch = pull(database_url, unit(), NOW, NOW, deep=False)
    assert list(batch.rows) == ["permeability", "blast_flow_nm3_min"]
    assert ['unit = "MPa"' in each.reason for each in batch.remarks if each.column_set_aside] == [True]


def test_finished_heats_come_with_their_lab_results_however_late(database_url, execute):
    execute(HEATS)
    converter = unit('table = "public.heats"\nlab_table = "public.lab"', kind="converter")
    for latest in (None, NOW):
        heats = pull(database_url, converter, latest, NOW, deep=False).rows.groupby("heat_id").first()
        assert heats[["grade", "p_pct", "reblow"]].to_numpy().tolist() == [
            ["X52", 0.011, 1],
            ["", 0.002, 0],
            ["X70", 0.013, 0],
        ]
    execute("truncate heats")
    assert pull(database_url, converter, NOW, NOW, deep=False).rows.empty


CHANGES = {
    "dropped index": ("alter table bf drop permeability", "no column 'permeability'"),
    "dropped time": ("alter table bf drop time", "no column 'time'"),
    "renamed table": ("alter table bf rename to bf_1", "no table or view 'public.bf'.*'public.bf_1'"),
}


@pytest.mark.parametrize(("change", "message"), CHANGES.values(), ids=CHANGES)
def test_a_changed_table_is_named(database_url, execute, change, message):
    execute(f"{WIDE}; {change}")
    with pytest.raises(InputError, match=message):
        pull(database_url, unit(signals=PRESSURE), None, NOW, deep=False)


FAULTS = {
    "renamed column": ("alter table bf rename press to press2", "Did you mean 'press2'"),
    "unclear decimal mark": ("alter table bf alter press type text using '1,234'", 'decimal = "," under [furnaces.U1]'),
    "dropped further table": ("drop table casts", "no table or view 'casts'"),
    "unknown code": (
        "alter table bf add status int default 0; update bf set status = 2 where time = '2024-03-09'",
        "quality = {",
    ),
}


@pytest.mark.parametrize(("change", "message"), FAULTS.values(), ids=FAULTS)
def test_one_bad_column_is_named_and_the_feed_goes_on(database_url, execute, change, message):
    execute(f"{WIDE}; create table casts as select timestamp '2024-03-10 11:17' as sampled, 0.45 as hot_metal_si_pct")
    furnace = unit('table = "bf"\nfurther_tables = "casts"', 'own = "press"')
    assert pull(database_url, furnace, NOW, NOW, deep=False).rows["hot_metal_si_pct"].count() == 1
    execute(change)
    batch = pull(database_url, furnace, NOW, NOW, deep=False)
    assert batch.rows["permeability"].count() >= 60
    assert [message in each.reason for each in batch.remarks if each.column_set_aside] == [True]


def test_an_unclear_date_order_is_settled_by_the_key_that_the_error_names(database_url, execute):
    execute("create table bf as select '01/02/2024 10:00' as time, 17 as permeability")
    with pytest.raises(InputError, match=r'date_order = "mdy" under \[furnaces.U1\]'):
        pull(database_url, unit(), None, NOW, deep=False)
    execute("insert into bf values ('13/02/2024 10:00', 18), ('01/03/2036 10:00', 19)")
    batch = pull(database_url, unit('table = "bf"\ndate_order = "mdy"'), None, NOW, deep=False)
    assert batch.rows.index.tolist() == [pd.Timestamp("2024-01-02 10:00Z")]
    assert [each.reason.split(":")[0] for each in batch.remarks] == ["not a time", "a time in the future"]


def test_the_repeated_hour_of_a_table_without_a_key_stays_as_it_was_first_read(database_url, execute):
    instants = pd.date_range("2023-10-28 22:00Z", "2023-10-29 04:00Z", freq="7min")
    execute(f"""set timezone = 'Europe/Berlin'; create table bf as select t::timestamp as time, 17 as permeability
        from generate_series(timestamptz '{instants[0]}', '{instants[-1]}', '7 min') t; create index on bf (time)""")
    furnace, latest = unit(zone="Europe/Berlin"), instants[-1].to_pydatetime()
    assert pull(database_url, furnace, latest, NOW, deep=False).rows.index.equals(instants)
    execute("cluster bf using bf_time_idx")
    again = pull(database_url, furnace, latest, NOW, deep=False, stored_times=lambda start, end: instants)
    assert again.rows.index.equals(instants)


def test_a_lab_table_joins_whatever_the_zeros_and_brings_last_years_heat_along(database_url, execute):
    execute("""create table heats as select * from (values ('000123', timestamptz '2023-03-09 10:00Z'),
                   ('000123', '2024-03-10 09:00Z'), ('000099', '2023-03-01 10:00Z')) h(heat_id, tapped_at);
               create table lab as select 123 as heat_id, date '2023-03-09' as sampled, 0.011 as p_pct""")
    rows = pull(database_url, unit('table = "heats"\nlab_table = "lab"', kind="converter"), NOW, NOW, deep=False).rows
    assert rows["tapped_at"].dropna().dt.year.tolist() == [2023, 2024]
    assert rows.dropna(subset="p_pct")[DATED].tolist() == [pd.Timestamp("2023-03-09 00:00Z")]


@pytest.mark.parametrize(("zone", "other"), [("Asia/Calcutta", "Asia/Kolkata"), ("Europe/Kyiv", "Europe/Kiev")])
def test_a_zone_is_set_under_whichever_name_the_server_knows(database_url, monkeypatch, zone, other):
    assert other in zones.zone_names(zone)
    monkeypatch.setattr(zones, "zone_names", lambda name: ["No/Such_zone", "UTC"])
    with source_tables.open_source(database_url) as source:
        assert (
            zones.set_session_zone(source, zone, for_transaction=True) == source.execute("show timezone").fetchone()[0]
        )


def test_a_pull_leaves_no_prepared_statement_for_a_pooler_to_hand_on(database_url):
    with source_tables.open_source(database_url) as source:
        assert {source.execute("select count(*) from pg_prepared_statements").fetchone() for _ in range(9)} == {(0,)}


def test_names_stay_names(database_url, execute):
    execute(
        f'create schema "My Plant"; create table "My Plant"."a;""b" as select t as "T %s", 17 as "k"" --" from {HOURS}'
    )
    furnace = unit("table = 'My Plant.a;\"b'", "time = 'T %s'\npermeability = 'k\" --'")
    assert set(pull(database_url, furnace, NOW, NOW, deep=False).rows["permeability"]) == {17}


@pytest.mark.parametrize(("value", "message"), [("nextval('counter')", "read-only"), ("pg_sleep(5)::text", "too long")])
def test_a_pull_can_neither_write_nor_hang(database_url, execute, monkeypatch, value, message):
    monkeypatch.setattr(source_tables, "STATEMENT_TIMEOUT_S", 0.5)
    execute(f"create sequence counter; create view bf as select now() as time, {value} as permeability")
    with pytest.raises(InputError, match=message):
        pull(database_url, unit(), None, NOW, deep=False)


def test_the_documented_grants_are_enough(database_url, execute):
    execute(f"create schema plant; set search_path = plant; {WIDE}; create role puller login")
    url, furnace = database_url.replace("//tuyere@", "//puller@"), unit('table = "plant.bf"')
    with pytest.raises(InputError, match="Grant the role"):
        pull(url, furnace, NOW, NOW, deep=False)
    execute("grant usage on schema plant to puller; grant select on plant.bf to puller")
    assert len(pull(url, furnace, NOW, NOW, deep=False).rows) == 61


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz"])
def test_a_failed_connection_keeps_the_password_out(tmp_path, password):
    with pytest.raises(InputError, match="TUYERE_SOURCE_URL") as error:
        pull(f"postgresql://reader:{password}@/plant?host={tmp_path}", unit(), None, NOW, deep=False)
    assert "hunter2" not in str(error.value)


def test_a_draft_from_tables_pulls_unedited(database_url, execute, tmp_path, monkeypatch):
    execute(f"""{HEATS}; create table historian as select t as ts, tag, value from {HOURS},
                (values ('BF1.Permeability', 17), ('BF1.BlastPressure', 4.1)) tags(tag, value)""")
    monkeypatch.setenv("TUYERE_HOME", str(tmp_path))
    monkeypatch.setenv("TUYERE_SOURCE_URL", database_url)
    init(table=["public.lab", "public.historian", "public.heats"])
    plant = load_plant(tmp_path / "plant.toml")
    assert set(pull(database_url, plant.unit("BF1"), NOW, NOW, deep=False).rows["blast_pressure_kpa"]) == {410}
    assert pull(database_url, plant.unit("BOF1"), None, NOW, deep=False).rows["p_pct"].count() == 3


FEEDS_OFF_THE_HOUR = {
    "minutes, some seconds late": ("09:00:20", "12:04:20", "1 min"),
    "ten minutes, at five past": ("09:05", "11:55", "10 min"),
    "hours, at half past": ("09:30", "11:30", "1 hour"),
}


@pytest.mark.parametrize(("first", "last", "step"), FEEDS_OFF_THE_HOUR.values(), ids=FEEDS_OFF_THE_HOUR)
def test_an_hour_is_ready_without_a_reading_at_its_very_end(database_url, execute, first, last, step):
    times = f"generate_series(timestamptz '2024-03-10 {first}Z', '2024-03-10 {last}Z', '{step}')"
    execute(f"create table public.bf as select {times} as time, 17 as permeability")
    furnace = unit()
    with open_database(database_url).connect() as connection:
        store_batch(connection, furnace, pull(database_url, furnace, None, NOW, deep=False), NOW)
        hours = hourly(load_readings(connection, furnace, NOW - timedelta(days=1), NOW), furnace)
        assert (hours.index[-1], hours["permeability"].iloc[-1]) == (pd.Timestamp("2024-03-10 12:00Z"), 17)
        # A feed that has stopped must not look fresh.
        later = NOW + timedelta(hours=9)
        store_batch(connection, furnace, pull(database_url, furnace, NOW, later, deep=False), later)
        assert latest_time(connection, furnace) <= NOW + timedelta(hours=1)
        again = store_batch(connection, furnace, pull(database_url, furnace, NOW, later, deep=False), later)
        assert (again.added, again.completed, again.corrected) == (0, 0, 0)


def test_a_source_url_may_name_a_driver(database_url, execute):
    execute(WIDE)
    assert len(pull(database_url.replace("postgresql:", "postgresql+psycopg:"), unit(), NOW, NOW, deep=False).rows)


def test_a_socket_folder_may_hold_an_at_sign(tmp_path):
    with pytest.raises(InputError, match="cannot be reached"):
        pull(f"postgresql://reader@/plant?host={tmp_path}/name%40domain", unit(), None, NOW, deep=False)
