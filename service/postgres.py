"""Which database a home uses. The home remembers it, so that a shell with other settings cannot take another."""

from contextlib import suppress
from pathlib import Path

import psycopg
from pydantic import BaseModel

from db.engine import connect, holds_data
from plant.errors import ServiceError
from plant.settings import Settings
from plant.urls import address_of
from service.cluster import find_cluster, private_url
from service.system import make_home, write_private

PRIVATE = "its private database"
HOW_TO_MOVE = "If this home is to change its database, run `tuyere use-database`."


class Remembered(BaseModel):
    address: str
    """The user, server and name, never the password; or `PRIVATE`."""
    identity: str
    """The same under every spelling of the address, and after a failover."""


def database_url(settings: Settings) -> str:
    """Returns the URL of the home's database, starting it if it is private. Any other database is refused."""
    remembered, address = remembered_database(settings.home), _address(settings)
    if address == PRIVATE:
        require_private(settings.home, remembered)
    url = configured_url(settings)
    if remembered and (remembered.address == address or remembered.identity == _identity(url)):
        return url
    if address != PRIVATE and not _may_move(settings, url, remembered):
        raise ServiceError(
            f"{settings.home} uses {remembered.address if remembered else PRIVATE}, "
            f"but TUYERE_DATABASE_URL names {address}. {HOW_TO_MOVE}"
        )
    use_database(settings)
    return url


def configured_url(settings: Settings) -> str:
    """Returns the URL of the database that the settings name, whichever the home remembers."""
    return settings.database_url.get_secret_value() if settings.database_url else private_url(settings)


def use_database(settings: Settings) -> str:
    """Has the home remember the database that the settings name, and returns its address."""
    remembered = Remembered(address=_address(settings), identity=_identity(configured_url(settings)))
    make_home(settings.home)
    write_private(settings.home / "database.json", remembered.model_dump_json())
    return remembered.address


def remembered_database(home: Path) -> Remembered | None:
    """Returns the database that the home has used, or None if it has no record of one."""
    with suppress(FileNotFoundError):
        return Remembered.model_validate_json((home / "database.json").read_bytes())
    return None


def require_private(home: Path, remembered: Remembered | None, *, may_be_gone: bool = False) -> None:
    """Raises unless the home is new or uses its private database."""
    if remembered and remembered.address != PRIVATE:
        raise ServiceError(
            f"{home} uses {remembered.address}, but TUYERE_DATABASE_URL is not set. "
            f"Give this command the service's settings. {HOW_TO_MOVE}"
        )
    # Version 0.1 kept no record, but any flow that it ran left this folder.
    if (remembered or (home / "prefect").exists()) and not may_be_gone and find_cluster(home) is None:
        raise ServiceError(
            f"{home} has been used with a database, but holds none, and TUYERE_DATABASE_URL is not set. "
            f"Give this command the service's settings, or restore a backup. {HOW_TO_MOVE}"
        )


def _may_move(settings: Settings, url: str, remembered: Remembered | None) -> bool:
    """An empty private database binds nobody, since any command makes one before the URL is set."""
    if remembered and remembered.address != PRIVATE:
        return False
    if (remembered is None and holds_data(url)) or find_cluster(settings.home) is None:
        return True
    return not holds_data(private_url(settings))


def _address(settings: Settings) -> str:
    return address_of(settings.database_url.get_secret_value()) if settings.database_url else PRIVATE


def _identity(url: str) -> str:
    with connect(url) as session:
        try:
            [(server,)] = session.execute("select system_identifier from pg_control_system()")
        except psycopg.ProgrammingError:
            return address_of(url)
        return f"{server}/{session.info.dbname}"
