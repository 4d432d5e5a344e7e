"""Postgres URLs as users give them."""

import psycopg
from psycopg.conninfo import conninfo_to_dict

HOW_TO_WRITE = (
    "Write it as postgresql://user:password@host:5432/database, with any @, / or % in the password as %40, %2F or %25."
)


def libpq_url(url: str) -> str:
    """Returns the URL without the driver that SQLAlchemy's form adds."""
    scheme, separator, rest = url.partition("://")
    return f"{scheme.partition('+')[0]}{separator}{rest}" if separator else url


def url_parts(url: str) -> dict[str, str]:
    """Returns the URL's parts under libpq's keywords, such as host and dbname."""
    return {key: str(value) for key, value in conninfo_to_dict(libpq_url(url)).items()}


def is_malformed(url: str) -> bool:
    """Returns whether the URL is unreadable, or an unescaped sign has moved part of its password into another part."""
    try:
        parts = url_parts(url)
    except psycopg.Error:
        return True
    # A socket's folder may lie in a home such as /home/name@domain.
    host = "" if parts.get("host", "").startswith("/") else parts.get("host", "")
    return "@" in host + parts.get("dbname", "") or bool(parts.get("port", "").strip("0123456789,"))


def address_of(url: str) -> str:
    """Returns where the URL leads, in words that are safe to show and to store."""
    if is_malformed(url):
        return "a malformed URL"
    parts = url_parts(url)
    server = parts.get("host") or parts.get("hostaddr") or parts.get("service") or "this machine"
    return f"the database {parts.get('dbname', parts.get('user', 'of its user'))} on {server}:{parts.get('port', 5432)}"
