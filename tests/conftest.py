import os
import shutil
import uuid

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", DO_NOT_TRACK="1")
for name in [name for name in os.environ if name.startswith(("TUYERE_", "PREFECT_"))]:
    del os.environ[name]

import psycopg
import pytest

from db.engine import open_database
from plant.settings import Settings
from service import postgres
from service.cluster import find_cluster, stop_cluster


def remove_cluster(home):
    stop_cluster(home)
    if cluster := find_cluster(home):
        shutil.rmtree(cluster.socket_folder, ignore_errors=True)
        shutil.rmtree(cluster.folder, ignore_errors=True)


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    url = postgres.database_url(Settings(home=home))
    # Flushing hundreds of throwaway databases to disk takes a minute. Tests of durability make their own cluster.
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("alter system set fsync = off")
        connection.execute("select pg_reload_conf()")
    yield url
    remove_cluster(home)


@pytest.fixture(scope="session")
def new_database(cluster_url):
    """Makes an empty database, or a copy of another, and gives its URL."""

    def create(like=None):
        name = f"test_{uuid.uuid4().hex}"
        template = psycopg.conninfo.conninfo_to_dict(like)["dbname"] if like else "template0"
        with psycopg.connect(cluster_url, autocommit=True) as connection:
            connection.execute("select pg_terminate_backend(pid) from pg_stat_activity where datname = %s", (template,))
            connection.execute(f"create database {name} template {template}")
        return cluster_url.replace("/postgres?", f"/{name}?")

    return create


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def engine(database_url):
    engine = open_database(database_url)
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def trained_url(new_database, tmp_path_factory):
    """The database of the simulated works, with a champion for each unit. Copy it before you change it."""
    from tasks.training import retrain
    from tests.service.works import TRAINED_AT, Works

    works = Works(tmp_path_factory.mktemp("trained"), new_database())
    site = works.advance(TRAINED_AT)
    for unit in site.units():
        retrain(site, unit)
    return works.url


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that neither worker is left to finish one alone."""
    items.sort(key=lambda item: (item.path.name != "test_serving.py", item.path.parent.name != "service"))
