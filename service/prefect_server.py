"""The Prefect server on tuyere's Postgres: with its UI for the service, or bare and brief for one command."""

import os
import shutil
import ssl
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import URL, Connection, text
from sqlalchemy.exc import DBAPIError
lazy import httpx

from db.engine import exclusive, open_database
from plant.errors import ServiceError
from plant.settings import Settings
from plant.urls import url_parts
from service import children
from service.system import listening, login

SCHEMA = "tuyere_prefect"
START_PATIENCE_S = 300
# What the runs produced lives in tuyere's own tables.
RUNS_KEPT, EVENTS_KEPT = timedelta(days=90), timedelta(days=7)
SERVER_LOG = "prefect-server.log"
LARGEST_LOG_BYTES = 10_000_000
LIBPQ_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile", "service", "target_session_attrs")
# States and task runs go with their flow run, but logs and artifacts have no foreign key.
_DROP_OLD_RUNS = f"""
    with old as (delete from {SCHEMA}.flow_run where end_time < now() - :kept returning id),
         logs as (delete from {SCHEMA}.log where flow_run_id in (select id from old))
    delete from {SCHEMA}.artifact where flow_run_id in (select id from old)"""


@dataclass(frozen=True)
class Server:
    api_url: str
    process: subprocess.Popen[bytes]


def client_environment(settings: Settings, api_url: str) -> dict[str, str]:
    """Returns the variables that keep Prefect to this installation's server, whatever the user's profile says."""
    bypassed = ",".join(
        filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), urlsplit(api_url).hostname])
    )
    return {
        "PREFECT_HOME": str(settings.home / "prefect"),
        "PREFECT_API_URL": api_url,
        "PREFECT_API_AUTH_STRING": login(settings, "ui"),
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
    try:
        return httpx.get(
            f"{api_url}/health", timeout=timeout_s, trust_env=False, verify=ssl.create_default_context()
        ).is_success
    except httpx.TransportError:
        return False


def start_server(
    settings: Settings, database_url: str, *, with_ui: bool, meanwhile: Callable[[str], None] | None = None
) -> Server:
    """Returns the server once it answers. `meanwhile` gets the API's URL, and runs while the server starts."""
    host, port = (settings.ui_host, settings.ui_port) if with_ui else ("127.0.0.1", 0)
    engine = open_database(database_url)
    log_path = settings.home / (SERVER_LOG if with_ui else "prefect-api.log")
    with (
        listening(host, port, "TUYERE_UI_PORT") as listener,
        exclusive(engine, "prefect start"),
        # Appending lets the server write on from the start of a file that was rotated.
        log_path.open("ab") as log,
    ):
        log.truncate(0)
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
            # A bare server drops old events but no runs, and a plant that runs flows from cron has no other.
            if not with_ui:
                connection.execute(text(_DROP_OLD_RUNS), {"kept": RUNS_KEPT})
    return Server(api_url, process)


def rotate_log(home: Path) -> None:
    """Moves what the service's server has logged to one older file, once that is much."""
    path = home / SERVER_LOG
    if path.exists() and path.stat().st_size > LARGEST_LOG_BYTES:
        shutil.copyfile(path, path.with_suffix(".old.log"))
        os.truncate(path, 0)


def _schema_stamp() -> str:
    return f"Prefect {version('prefect')}"


def _server_environment(settings: Settings, connection: Connection, database_url: str, api_url: str) -> dict[str, str]:
    """Also readies Prefect's schema."""
    stamp = connection.scalar(text(f"select obj_description(to_regnamespace('{SCHEMA}'), 'pg_namespace')"))
    if stamp is None or not connection.scalar(text(f"select to_regclass('{SCHEMA}.alembic_version')")):
        # Prefect's migrations are not atomic, so a first start that was killed begins again.
        connection.execute(text(f"drop schema if exists {SCHEMA} cascade"))
        connection.execute(text(f"create schema {SCHEMA}"))
        # In the usual place, since a database can have the extension only once and others may want it too.
        place = "public" if connection.scalar(text("select to_regnamespace('public')")) else SCHEMA
        try:
            connection.execute(text(f"create extension if not exists pg_trgm schema {place}"))
        except DBAPIError as error:
            raise ServiceError(f"Prefect needs the extension pg_trgm, and cannot create it: {error.orig}") from None
        stamp = None
    trigram_schema = connection.scalar(
        text("select extnamespace::regnamespace::text from pg_extension where extname = 'pg_trgm'")
    )
    return {
        **_asyncpg_environment(database_url),
        children.TRIGRAM_SCHEMA: trigram_schema or SCHEMA,
        # Its own schema alone, or its migrations would take another application's tables and types for theirs.
        "PREFECT_SERVER_DATABASE_SQLALCHEMY_CONNECT_ARGS_SEARCH_PATH": SCHEMA,
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(stamp != _schema_stamp()),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_API_AUTH_STRING": login(settings, "ui"),
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": api_url.removesuffix("/api"),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "prefect" / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": f"P{RUNS_KEPT.days}D",
        "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": f"P{EVENTS_KEPT.days}D",
    }


def _asyncpg_environment(database_url: str) -> dict[str, str]:
    """Prefect connects with asyncpg, which takes most of libpq's options only from the environment."""
    parts = url_parts(database_url)
    if parts.get("sslrootcert") == "system":
        parts |= {"sslrootcert": ssl.get_default_verify_paths().cafile, "sslmode": "verify-full"}
    query: dict[str, str] = {key: parts[key] for key in ("host", "port") if key in parts}
    url = URL.create(
        "postgresql+asyncpg", parts.get("user"), parts.get("password"), database=parts.get("dbname"), query=query
    )
    options = {f"PG{key.upper().replace('_', '')}": parts[key] for key in LIBPQ_OPTIONS if key in parts}
    return {"PREFECT_SERVER_DATABASE_CONNECTION_URL": url.render_as_string(hide_password=False), **options}
