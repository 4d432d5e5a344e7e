"""The private Postgres cluster, run from the system's binaries when no database URL is set."""

import hashlib
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg

from plant.errors import ServiceError, install_hint
from plant.settings import Settings
from service.programs import SERVER, installed_versions
from service.system import file_lock, make_home, write_private

# Postgres refuses root and cannot read below root's home, so root's clusters live here.
ROOT_CLUSTERS = Path("/var/lib/tuyere")
LONGEST_SOCKET_FOLDER = 85
START_PATIENCE_S = 60
# A server that is neither starting nor stopping, and lets nobody in for this long, will not recover by itself.
REFUSING_PATIENCE_S = 5
# The socket's folder admits only its owner. Over TCP only members of the reader role get in, by password.
ACCESS_RULES = "local all all trust\nhost postgres +tuyere_reader all scram-sha-256\n"
# Postgres lets every login fill the disk in these ways, unless it is told otherwise.
READERS_CREATE_NOTHING = """
    revoke temporary on database postgres from public;
    revoke create on schema public from public;
    revoke execute on function lo_creat(integer), lo_create(oid), lo_from_bytea(oid, bytea) from public"""


@dataclass(frozen=True)
class Cluster:
    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def configuration(self) -> Path:
        return self.data / "postgresql.auto.conf"

    @property
    def socket_folder(self) -> Path:
        if len(bytes(self.folder)) <= LONGEST_SOCKET_FOLDER and not set(str(self.folder)) & set(",'\"\\"):
            return self.folder
        return Path("/tmp") / f"tuyere-{hashlib.sha256(bytes(self.folder)).hexdigest()[:16]}"

    @property
    def pid_lines(self) -> list[str]:
        try:
            return (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    @property
    def url(self) -> str:
        port = self.pid_lines[3] if len(self.pid_lines) > 3 else "5432"
        return f"postgresql://tuyere@/postgres?host={quote(str(self.socket_folder))}&port={port}"

    def is_running(self) -> bool:
        try:
            process = psutil.Process(int(self.pid_lines[0]))
            return process.status() != psutil.STATUS_ZOMBIE and Path(process.cwd()) == self.data.resolve()
        except IndexError, ValueError, psutil.NoSuchProcess, psutil.AccessDenied:
            return False

    def answers(self) -> bool:
        if not self.is_running():
            return False
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def is_in_transition(self) -> bool:
        """Returns whether the server says that it is starting, stopping or recovering."""
        return psycopg.pq.PGconn.ping(f"{self.url}&connect_timeout=5".encode()) == psycopg.pq.Ping.REJECT

    def program(self, name: str) -> Path:
        """Returns the build that matches the cluster's major version, or for a new cluster the newest."""
        by_major = installed_versions(SERVER)
        stamp = self.data / "PG_VERSION"
        major = int(stamp.read_text()) if stamp.exists() else max(by_major, default=None)
        if major is None or major not in by_major:
            hint = install_hint(apt=f"postgresql-{major}" if major else "postgresql", brew=f"postgresql@{major or 17}")
            raise ServiceError(f"Postgres is not installed. Run `{hint}`, or set TUYERE_DATABASE_URL.")
        return by_major[major] / name

    def run(self, name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        owner = _unprivileged_user()
        return subprocess.run(
            [self.program(name), *arguments],
            user=owner.pw_uid if owner else None,
            group=owner.pw_gid if owner else None,
            extra_groups=[] if owner else None,
            cwd=self.folder,
            env={"PATH": os.environ.get("PATH", ""), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )


def private_url(settings: Settings) -> str:
    """Returns the URL of the home's private database, which is made and started if need be."""
    cluster = find_cluster(settings.home)
    if cluster is None or not cluster.answers():
        make_home(settings.home)
        with file_lock(settings.home / "postgres.lock"):
            cluster = find_cluster(settings.home) or _place_cluster(settings.home)
            if not cluster.data.exists():
                _initialise(cluster)
            _start(cluster, settings)
    return cluster.url


def stop_if_set_up_otherwise(settings: Settings) -> None:
    """Stops a cluster that a command with other settings, or an older version of tuyere, has started."""
    cluster = find_cluster(settings.home)
    if cluster and cluster.is_running() and cluster.configuration.read_text() != _configuration(cluster, settings):
        stop_cluster(settings.home)


def restrict_readers(url: str) -> None:
    """Takes from the private cluster's SQL users every way to create something."""
    with psycopg.connect(url) as session:
        session.execute(READERS_CREATE_NOTHING)


def find_cluster(home: Path) -> Cluster | None:
    """Returns the home's private cluster, running or not, or None if it has none."""
    pointer = home / "postgres.location"
    if pointer.exists():
        folder = Path(pointer.read_text().strip())
        if not os.access(folder, os.X_OK):
            raise ServiceError(
                f"The database recorded in {pointer} is at {folder}, which is gone or belongs to another user. "
                "Run as the user who made it, or delete that file and restore a backup."
            )
        return Cluster(folder)
    if (home / "postgres").exists() and os.geteuid() == 0:
        raise ServiceError(f"The database in {home} belongs to {(home / 'postgres').owner()}. Run tuyere as that user.")
    return Cluster(home / "postgres") if (home / "postgres").exists() else None


def stop_cluster(home: Path) -> bool:
    """Stops the home's private cluster, and returns whether it was running."""
    cluster = find_cluster(home)
    if cluster is None or not cluster.is_running():
        return False
    with file_lock(home / "postgres.lock"):
        result = cluster.run("pg_ctl", "stop", "--mode=fast", "-D", cluster.data)
    if cluster.is_running():
        raise ServiceError(f"Postgres did not stop: {result.stderr}")
    return True


def _unprivileged_user() -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        raise ServiceError("As root, the database needs the `postgres` user. Run tuyere as an ordinary user.") from None


def _make_private(folder: Path) -> None:
    owner = _unprivileged_user()
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if folder.is_symlink() or found.st_uid not in (os.geteuid(), owner and owner.pw_uid) or found.st_mode & 0o077:
        raise ServiceError(f"{folder} is open to another user, so the database will not use it. Run chmod 700 on it.")
    if owner:
        os.chown(folder, owner.pw_uid, owner.pw_gid)


def _place_cluster(home: Path) -> Cluster:
    if os.geteuid() != 0:
        folder = home / "postgres"
    else:
        if not ROOT_CLUSTERS.exists():
            ROOT_CLUSTERS.mkdir(exist_ok=True)
            ROOT_CLUSTERS.chmod(0o711)
        folder = Path(tempfile.mkdtemp(prefix="cluster-", dir=ROOT_CLUSTERS))
        write_private(home / "postgres.location", f"{folder}\n")
    _make_private(folder)
    return Cluster(folder)


def _initialise(cluster: Cluster) -> None:
    """Builds the cluster aside and renames it, so that a kill leaves none half made."""
    _make_private(cluster.folder)
    for abandoned in cluster.folder.glob("draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = cluster.folder / f"draft-{os.getpid()}"
    result = cluster.run(
        "initdb", "-D", draft, "-U", "tuyere", "-E", "UTF8", "--no-locale", "--data-checksums", "-A", "trust"
    )
    if result.returncode:
        raise ServiceError(f"Postgres could not create a database in {cluster.folder}: {result.stderr}")
    (draft / "pg_hba.conf").write_text(ACCESS_RULES)
    draft.rename(cluster.data)


def _configuration(cluster: Cluster, settings: Settings) -> str:
    return (
        f"listen_addresses = '{settings.sql_host if settings.sql_port else ''}'\n"
        f"port = {settings.sql_port or 5432}\n"
        f"unix_socket_directories = '\"{cluster.socket_folder}\"'\n"
        # The default is POSIX shared memory, which systemd deletes when the cluster's owner logs out.
        "dynamic_shared_memory_type = mmap\n"
        # A week of daily logs, overwritten in turn.
        "logging_collector = on\nlog_filename = '%a.log'\nlog_truncate_on_rotation = on\nlog_checkpoints = off\n"
        "max_wal_size = 2GB\nrandom_page_cost = 1.5\nwork_mem = 32MB\n"
    )


def _start(cluster: Cluster, settings: Settings) -> None:
    _make_private(cluster.socket_folder)
    log = cluster.folder / "start.log"
    refusing_since = time.monotonic()
    deadline = refusing_since + START_PATIENCE_S
    while not cluster.answers():
        if not cluster.is_running():
            # A killed server's lock files may name a zombie or a reused process number.
            for stale in cluster.socket_folder.glob(".s.PGSQL.*.lock"):
                stale.unlink()
            _wait_for_orphans(cluster, deadline)
            (cluster.data / "postmaster.pid").unlink(missing_ok=True)
            cluster.configuration.write_text(_configuration(cluster, settings))
            if cluster.run("pg_ctl", "start", "-D", cluster.data, "-l", log).returncode and not cluster.is_running():
                break
            refusing_since = time.monotonic()
        elif time.monotonic() > deadline:
            break
        elif not cluster.is_in_transition() and time.monotonic() > refusing_since + REFUSING_PATIENCE_S:
            cluster.run("pg_ctl", "stop", "--mode=fast", "-D", cluster.data)
        else:
            time.sleep(0.1)
    else:
        restrict_readers(cluster.url)
        return
    logs = [log, *sorted(cluster.data.glob("log/*.log"), key=lambda path: path.stat().st_mtime)[-1:]]
    tail = "\n".join(line for path in logs for line in path.read_text(errors="replace").splitlines()[-3:])
    raise ServiceError(f"Postgres did not start in {cluster.folder}:\n{tail}")


def _wait_for_orphans(cluster: Cluster, deadline: float) -> None:
    """Backends outlive a killed server for a moment, and two servers must never share the files."""
    if not cluster.pid_lines:
        return
    data = str(cluster.data.resolve())
    while any(p.info["cwd"] == data and "postgres" in p.info["name"] for p in psutil.process_iter(["cwd", "name"])):
        if time.monotonic() > deadline:
            raise ServiceError(f"Processes of a killed Postgres still use {data}. End them, then try again.")
        time.sleep(0.1)
