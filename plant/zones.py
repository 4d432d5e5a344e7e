"""Time zones as Postgres knows them."""

from importlib.resources import files
from typing import Any

import psycopg

from plant.errors import InputError


def set_session_zone(connection: psycopg.Connection[Any], zone: str, *, for_transaction: bool = False) -> str:
    """Sets a connection's time zone, and returns the name under which the server knows it.

    A new server may lack an old name such as Asia/Calcutta, and an old server a new one such as Europe/Kyiv.
    """
    for name in zone_names(zone):
        try:
            with connection.transaction():
                connection.execute("select set_config('timezone', %s, %s)", [name, for_transaction])
            return name
        except psycopg.errors.InvalidParameterValue:
            continue
    raise InputError(
        f"Postgres does not know the time zone {zone}. Update its tzdata, or name a city with the same clocks."
    )


def zone_names(zone: str) -> list[str]:
    """Returns the zone's name, then its present name, then its other names, by the links of the IANA database."""
    lines = files("tzdata").joinpath("zoneinfo", "tzdata.zi").read_text().splitlines()
    links = {alias: target for _, target, alias in (line.split() for line in lines if line.startswith("L "))}
    present = links.get(zone, zone)
    return list(dict.fromkeys([zone, present, *(alias for alias, target in links.items() if target == present)]))
