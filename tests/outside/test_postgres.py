"""tuyere as a guest on a Postgres server of the works."""

import shutil
import socket
import subprocess

import psycopg
import pytest

from plant.errors import InputError, ServiceError
from plant.settings import Settings
from service import children, programs
from service.backup import restore_backup, write_backup
from service.prefect_server import start_server
from simulator.converter import simulate_converter
from tasks.ingest import pull
from tests.outside.conftest import AS_OWNER, PASSWORD, owned_folder
from tests.service.works import DAY, START, Works, free_port, wait_for

HEATS = "select count(*), sum(value::numeric) from tuyere.heat_values"


def with_data(home, url):
    works = Works(home, url)
    works.advance(START + 2 * DAY)
    return works


def only_clients(monkeypatch, *servers):
    monkeypatch.setattr(programs, "VERSIONED_FOLDERS", tuple(str(server.programs) for server in servers))
    monkeypatch.setenv("PATH", "")


def test_a_managed_account_queries_as_the_reader_and_gives_out_logins(postgres, tmp_path):
    works = with_data(tmp_path, postgres.new_database())
    [_, (role, heats)] = works.sql("select current_user, count(distinct heat_id) from heat_values")
    assert int(heats) > 20
    assert role == ("tuyere_reader" if postgres.major >= 16 else "managed")
    assert "Password:" in works.run("sql-user", "metallurgist")


@pytest.mark.parametrize("also_its_own", [True, False])
def test_a_backup_made_beside_newer_clients_restores_to_its_own_server(
    oldest, newest, tmp_path, monkeypatch, also_its_own
):
    source, target = with_data(tmp_path / "source", oldest.new_database()), Works(tmp_path, oldest.new_database())
    only_clients(monkeypatch, newest, *[oldest] * also_its_own)
    write_backup(source.settings(), tmp_path / "dump")
    written_by = subprocess.check_output([newest.programs / "pg_restore", "--list", tmp_path / "dump"], text=True)
    assert f"pg_dump version: {oldest.major if also_its_own else newest.major}" in written_by
    only_clients(monkeypatch, newest, oldest)
    restore_backup(target.settings(), tmp_path / "dump")
    assert target.rows(HEATS) == source.rows(HEATS)


def test_a_home_moves_to_a_newer_server_by_backup_and_restore(oldest, newest, tmp_path, monkeypatch):
    works = with_data(tmp_path, oldest.new_database())
    before, old_url = works.rows(HEATS), works.url
    only_clients(monkeypatch, oldest, newest)
    write_backup(works.settings(), tmp_path / "dump")
    works.url = newest.new_database()
    restore_backup(works.settings(), tmp_path / "dump")
    assert works.rows(HEATS) == before
    works.run("sql", HEATS)
    only_clients(monkeypatch, oldest)
    with pytest.raises(ServiceError, match=f"postgresql(-client-|@){newest.major}"):
        write_backup(works.settings(), tmp_path / "second")
    works.url = old_url
    assert "use-database" in works.run("sql", HEATS, exits=1)
    with pytest.raises(InputError, match="holds data"):
        restore_backup(works.settings(), tmp_path / "dump")


def test_prefect_connects_with_the_works_own_certificates(oldest, tmp_path):
    with oldest.as_dba() as session:
        session.execute("create role certified login")
    oldest.client_certificate("certified", client := tmp_path / "client.pem")
    options = f"sslmode=verify-full&sslrootcert={oldest.folder / 'ca.pem'}&sslcert={client}&sslkey={client}"
    url = f"{oldest.new_database(owner='certified')}?{options}"
    server = start_server(Settings(home=tmp_path), url, with_ui=False)
    children.end(server.process, 5)
    assert Works(tmp_path, url).value("select count(*) from tuyere_prefect.alembic_version") == 1


@pytest.fixture
def bouncer(oldest):
    """PgBouncer in transaction mode with one server connection. Gives its port."""
    folder, port = owned_folder(), free_port()
    (folder / "users").write_text(f'"managed" "{PASSWORD}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={oldest.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    with subprocess.Popen([program, "--quiet", "pgbouncer.ini"], cwd=folder, **AS_OWNER) as process:
        with socket.socket() as probe:
            wait_for(lambda: probe.connect_ex(("127.0.0.1", port)) == 0, 20)
        yield port
        process.kill()
    shutil.rmtree(folder)


def test_a_plant_database_behind_pgbouncer_is_pulled_again_and_again_and_left_as_it_was(oldest, bouncer, tmp_path):
    plant = Works(tmp_path / "plant", oldest.new_database())
    pooled = plant.url.replace(f":{oldest.port}/", f":{bouncer}/")
    works = Works(tmp_path, oldest.new_database(), {"TUYERE_SOURCE_URL": pooled})
    works.edit_plant("lab_delay_min = 30", 'table = "public.tapped"')
    # PgBouncer sets application_name itself.
    settings = """select name from pg_settings where source = 'session' and name <> 'application_name'
                  union select name from pg_prepared_statements"""
    for days in range(1, 5):
        site, heats = works.site(START + days * DAY), simulate_converter(START, START + days * DAY)
        heats.to_sql("tapped", plant.url.replace("postgresql", "postgresql+psycopg"), index=False, if_exists="replace")
        pull(site, site.plant.unit("BOF1"), deep=True)
        assert works.value("select count(distinct heat_id) from tuyere.heat_values") == len(heats)
    with psycopg.connect(pooled) as next_client:
        assert next_client.execute(settings).fetchall() == []


def test_a_pooler_is_refused_for_tuyeres_own_database(oldest, bouncer, tmp_path):
    works = Works(tmp_path, oldest.new_database().replace(f":{oldest.port}/", f":{bouncer}/"))
    assert "Give the address of Postgres itself" in works.run("status", exits=1)
    assert works.rows("select from pg_namespace where nspname like 'tuyere%'") == []
