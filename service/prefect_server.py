"""The Prefect server on tuyere's Postgres: with its UI for the service, or bare and brief for one command."""

import os
import secrets
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from urllib.parse import urlsplit

from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Connection, text

from db.engine import exclusive, open_database
from plant.errors import ServiceError
from plant.settings import Settings
from plant.urls import libpq_url
from service import children
from service.system import file_lock, write_private

SCHEMA = "tuyere_prefect"
START_PATIENCE_S = 300


@dataclass(frozen=True)
class Server:
    api_url: str
    process: subprocess.Popen[bytes]


def ui_auth(settings: Settings) -> str:
    """`user:password`, generated once unless the environment gives it."""
    if settings.ui_auth:
        return settings.ui_auth.get_secret_value()
    path = settings.home / "ui-login"
    with file_lock(settings.home / "ui-login.lock"):
        if not path.exists():
            write_private(path, f"tuyere:{secrets.token_urlsafe(18)}\n")
    return path.read_text().strip()


def client_environment(settings: Settings, api_url: str) -> dict[str, str]:
    """Keeps Prefect to this installation's server, whatever the user's own Prefect profile says."""
    bypassed = ",".join(
        filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), urlsplit(api_url).hostname])
    )
    return {
        "PREFECT_HOME": str(settings.home / "prefect"),
        "PREFECT_API_URL": api_url,
        "PREFECT_API_AUTH_STRING": ui_auth(settings),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "DO_NOT_TRACK": "1",
        "PREFECT_TASKS_DEFAULT_NO_CACHE": "true",
        "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
        "PREFECT_LOGGING_EXTRA_LOGGERS": "tuyere",
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        "NO_PROXY": bypassed,
        "no_proxy": bypassed,
    }


def answers(api_url: str, timeout_s: float = 2) -> bool:
    """Returns whether a Prefect API is up at this URL."""
    # Imported late, so that a server that is starting need not wait for it.
    import httpx

    try:
        return httpx.get(
            f"{api_url}/health", timeout=timeout_s, trust_env=False, verify=ssl.create_default_context()
        ).is_success
    except httpx.TransportError:
        return False


def start_server(
    settings: Settings, database_url: str, *, with_ui: bool, meanwhile: Callable[[str], None] | None = None
) -> Server:
    """Returns once it answers. `meanwhile` gets the API's URL, and runs while the server starts."""
    host, port = (settings.ui_host, settings.ui_port) if with_ui else ("127.0.0.1", 0)
    engine = open_database(database_url)
    log_path = settings.home / ("prefect-server.log" if with_ui else "prefect-api.log")
    with _listening(host, port) as listener, exclusive(engine, "prefect start"), log_path.open("wb") as log:
        api_url = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{listener.getsockname()[1]}/api"
        with engine.begin() as connection:
            environment = client_environment(settings, api_url) | _server_environment(
                settings, connection, database_url, api_url
            )
        role = ["ui" if with_ui else "api", str(listener.fileno())]
        process = children.spawn(role, environment, settings.home, log, [listener.fileno()])
        if meanwhile:
            meanwhile(api_url)
        deadline = time.monotonic() + START_PATIENCE_S
        while not answers(api_url, timeout_s=1):
            if process.poll() is not None or time.monotonic() > deadline:
                children.end(process, 0)
                last_lines = "\n".join(log_path.read_text(errors="replace").splitlines()[-5:])
                raise ServiceError(f"The Prefect server did not start. {log_path} ends:\n{last_lines}")
            time.sleep(0.05)
        with engine.begin() as connection:
            connection.execute(text(f"comment on schema {SCHEMA} is '{_schema_stamp()}'"))
    return Server(api_url, process)


@contextmanager
def _listening(host: str, port: int) -> Iterator[socket.socket]:
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise ServiceError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Set TUYERE_UI_PORT to a free port."
        ) from None
    with listener:
        # Accepted sockets inherit it; without it each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener


def _schema_stamp() -> str:
    return f"Prefect {version('prefect')}"


def _server_environment(settings: Settings, connection: Connection, database_url: str, api_url: str) -> dict[str, str]:
    """Also readies Prefect's schema."""
    stamp = connection.scalar(text(f"select obj_description(to_regnamespace('{SCHEMA}'), 'pg_namespace')"))
    if stamp is None:
        # Prefect's migrations are not atomic, so a first start that was killed begins again.
        connection.execute(text(f"drop schema if exists {SCHEMA} cascade"))
        connection.execute(text(f"create schema {SCHEMA}"))
    trigram_schemas = connection.scalars(
        text("select extnamespace::regnamespace::text from pg_extension where extname = 'pg_trgm'")
    )
    return {
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": _asyncpg_url(database_url),
        "PREFECT_SERVER_DATABASE_SQLALCHEMY_CONNECT_ARGS_SEARCH_PATH": ",".join([SCHEMA, *trigram_schemas]),
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(stamp != _schema_stamp()),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_API_AUTH_STRING": ui_auth(settings),
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": api_url.removesuffix("/api"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "prefect" / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Drops flow runs after 90 days. What they produced lives in tuyere's own tables.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    }


def _asyncpg_url(database_url: str) -> str:
    parts = {key: str(value) for key, value in conninfo_to_dict(libpq_url(database_url)).items()}
    query = {new: parts[old] for old, new in {"host": "host", "port": "port", "sslmode": "ssl"}.items() if old in parts}
    url = URL.create(
        "postgresql+asyncpg", parts.get("user"), parts.get("password"), database=parts.get("dbname"), query=query
    )
    return url.render_as_string(hide_password=False)
