"""Servers that belong to the works and not to tuyere. Each is started here, on loopback, in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
import trustme

from service.programs import SERVER, installed_versions
from tests.service.conftest import copy_of_works, mailbox, prefect, served, works  # noqa: F401
from tests.service.works import free_port

PROGRAMS = Path(os.environ.get("OUTSIDE_PROGRAMS", "/nonexistent"))
AS_OWNER = {"user": "postgres"} if os.geteuid() == 0 else {}
PASSWORD = "not-a-secret"


def owned_folder():
    folder = Path(tempfile.mkdtemp(prefix="tuyere-outside-", dir="/tmp"))
    if AS_OWNER:
        shutil.chown(folder, "postgres")
    return folder


class Postgres:
    """A server as a DBA runs it: passwords, TLS, and for tuyere an account that is no superuser."""

    def __init__(self, programs):
        self.programs, self.folder, self.port = programs, owned_folder(), free_port()
        self.data, self.authority = self.folder / "data", trustme.CA()
        self.run("initdb", "-D", self.data, "-U", "dba", "-E", "UTF8", "--no-locale", "--no-sync", "-A", "trust")
        self.authority.cert_pem.write_to_path(self.folder / "ca.pem")
        self.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        (self.folder / "server.pem").chmod(0o600)
        if AS_OWNER:
            shutil.chown(self.folder / "server.pem", "postgres")
        (self.data / "pg_hba.conf").write_text(
            "local all all trust\nhostssl all certified all cert\nhost all all all scram-sha-256\n"
        )
        (self.data / "postgresql.auto.conf").write_text(
            f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{self.folder}'\n"
            "fsync = off\nssl = on\nssl_ca_file = '../ca.pem'\n"
            "ssl_cert_file = '../server.pem'\nssl_key_file = '../server.pem'\n"
        )
        self.run("pg_ctl", "start", "-D", self.data, "-l", self.folder / "log")
        with self.as_dba() as session:
            self.major = session.info.server_version // 10_000
            session.execute(f"create role managed login createrole createdb password '{PASSWORD}'")

    def run(self, name, *arguments):
        subprocess.run([self.programs / name, *arguments], check=True, capture_output=True, cwd="/", **AS_OWNER)

    def as_dba(self):
        return psycopg.connect(host=str(self.folder), port=self.port, user="dba", dbname="postgres", autocommit=True)

    def new_database(self, owner="managed"):
        name = f"works_{uuid.uuid4().hex}"
        with self.as_dba() as session:
            session.execute(f"create database {name} owner {owner}")
        return f"postgresql://{owner}:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def client_certificate(self, user, path):
        certificate = self.authority.issue_cert(user, common_name=user)
        certificate.private_key_and_cert_chain_pem.write_to_path(path)
        path.chmod(0o600)

    def remove(self):
        self.run("pg_ctl", "stop", "-D", self.data, "--mode=immediate")
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def versions():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
        return installed_versions(SERVER)


@pytest.fixture(scope="session")
def oldest(versions):
    server = Postgres(versions[min(versions)])
    yield server
    server.remove()


@pytest.fixture(scope="session")
def newest(versions):
    if max(versions) < 17:
        pytest.skip("No Postgres 17 or later is installed. micromamba or conda would supply one.")
    server = Postgres(versions[max(versions)])
    yield server
    server.remove()


@pytest.fixture(params=["oldest", "newest"])
def postgres(request):
    return request.getfixturevalue(request.param)
