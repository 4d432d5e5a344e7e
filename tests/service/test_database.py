"""The home's own database: which one it is, the private cluster, and backups."""

import subprocess
from pathlib import Path

import psycopg
import pytest
from alembic.script import ScriptDirectory

from db.engine import MIGRATIONS, REVISION, open_database
from db.readers import create_login
from plant.errors import InputError, ServiceError
from plant.settings import Settings
from service import cluster
from service.backup import restore_backup, write_backup
from service.postgres import database_url as database_of
from service.postgres import use_database
from service.programs import SERVER, installed_versions
from tests.conftest import remove_cluster
from tests.service.works import DAY, START, Works

VALUES = "select count(*), sum(value::numeric) from tuyere.heat_values"


@pytest.fixture(scope="module")
def filled(new_database, tmp_path_factory):
    works = Works(tmp_path_factory.mktemp("filled"), new_database())
    works.advance(START + DAY)
    write_backup(works.settings(), works.home / "dump")
    return works


@pytest.fixture
def home(tmp_path):
    yield tmp_path
    remove_cluster(tmp_path)


def test_the_revision_that_commands_expect_is_alembics_head():
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [REVISION]


def test_a_shell_without_the_services_settings_takes_no_other_database(filled, home, database_url):
    database_of(Settings(home=home, database_url=f"{filled.url}&password=hunter2"))
    assert not [path for path in home.iterdir() if "hunter2" in path.read_text()]
    bare = Settings(home=home)
    for command in (database_of, lambda _: write_backup(bare, home / "x"), lambda _: restore_backup(bare, home / "x")):
        with pytest.raises(ServiceError, match="TUYERE_DATABASE_URL is not set"):
            command(bare)
    assert [path.name for path in home.iterdir()] == ["database.json"]

    other = Settings(home=home, database_url=database_url)
    with pytest.raises(ServiceError, match="use-database"):
        database_of(other)
    assert database_of(Settings(home=home, database_url=filled.url.replace("&port=", "/.&port=")))
    use_database(other)
    assert database_of(other) == database_url


def test_a_home_of_the_first_version_gets_no_private_database_in_place_of_its_own(filled, home):
    with pytest.raises(InputError, match="nothing to back up"):
        write_backup(Settings(home=home), home / "dump")
    (home / "prefect").mkdir()
    with pytest.raises(ServiceError, match="has been used with a database"):
        database_of(Settings(home=home))
    assert database_of(Settings(home=home, database_url=filled.url)) == filled.url


def test_a_private_database_binds_the_home_once_it_holds_data(filled, home, database_url):
    private, outside = Settings(home=home), Settings(home=home, database_url=database_url)
    database_of(private)
    with pytest.raises(InputError, match="holds no data"):
        write_backup(private, home / "dump")
    assert database_of(outside) == database_url
    use_database(private)
    restore_backup(private, filled.home / "dump")
    with pytest.raises(ServiceError, match="uses its private database"):
        database_of(outside)


def test_a_damaged_dump_changes_nothing_and_a_users_view_is_never_dropped(filled, tmp_path, database_url):
    target, whole = Works(tmp_path, database_url), (filled.home / "dump").read_bytes()
    target.site()
    for content, cause in [(whole[:-2000], "nothing was changed"), (b"heat_id,p_pct\n", "not a backup")]:
        (tmp_path / "dump").write_bytes(content)
        with pytest.raises((ServiceError, InputError), match=cause):
            restore_backup(target.settings(), tmp_path / "dump")
        assert target.rows(VALUES) == [(0, None)]
    target.rows("create view public.mine as select * from tuyere.warnings")
    with pytest.raises(InputError, match=r"would drop public\.mine,"):
        restore_backup(target.settings(), filled.home / "dump")


def test_a_backup_can_be_piped_to_a_restore(filled, tmp_path, database_url):
    target = Works(tmp_path, database_url)
    with filled.start("backup", "-") as backup, target.start("restore", "-", stdin=backup.stdout) as restore:
        assert "Restored" in restore.stdout.read()
    assert target.rows(VALUES) == filled.rows(VALUES)


def test_the_private_cluster_outlives_a_logout_and_its_readers_create_nothing(home, monkeypatch):
    url = database_of(Settings(home=home))
    with open_database(url).begin() as connection:
        create_login(connection, "reader")
    with psycopg.connect(url, user="reader", autocommit=True) as reader:
        reader.execute("set default_transaction_read_only = off")
        for statement in ("create temp table t (x int)", "select lo_create(0)", "select lo_from_bytea(0, 'x')"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
        # systemd deletes a user's files in /dev/shm at logout.
        assert reader.execute("show dynamic_shared_memory_type").fetchall() == [("mmap",)]

    # The state that a logout left version 0.1 in: the server runs, and has lost its shared memory.
    for segment in (cluster.find_cluster(home).data / "pg_dynshmem").iterdir():
        segment.unlink()
    with pytest.raises(psycopg.OperationalError, match="shared memory"):
        psycopg.connect(url)
    monkeypatch.setattr(cluster, "REFUSING_PATIENCE_S", 0.2)
    psycopg.connect(database_of(Settings(home=home))).close()


def test_a_folder_with_clients_but_no_server_is_passed_over(tmp_path, monkeypatch):
    """Homebrew's libpq has initdb and pg_ctl, but no postgres."""
    for name in ("initdb", "pg_ctl"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) 99.0'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert 99 in installed_versions(("initdb",))
    assert 0 < max(installed_versions(SERVER)) < 99


def test_setup_asks_apt_for_no_package_that_the_system_lacks(tmp_path):
    """The system is Ubuntu 22.04, as far as apt's answers go."""
    answers = {"uname": "echo Linux", "dpkg-query": "exit 1", "apt-cache": "exit 100", "sudo": '"$@"'}
    for name, script in {**answers, "apt-get": 'echo "$@"; [ "$1" = update ]'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    setup = Path(__file__).parents[2] / "scripts" / "setup.sh"
    asked = subprocess.run([setup], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True, text=True).stdout
    assert "libpango-1.0-0" in asked.splitlines()[-1]
    assert "libharfbuzz-subset0" not in asked
