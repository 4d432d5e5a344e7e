"""Postgres URLs as users give them."""

import psycopg
from psycopg.conninfo import conninfo_to_dict

HOW_TO_WRITE = (
    "Write it as postgresql://user:password@host:5432/database, with any @, / or % in the password as %40, %2F or %25."
)


def libpq_url(url: str) -> str:
    """Drops the driver from a URL in SQLAlchemy's form."""
    scheme, separator, rest = url.partition("://")
    return f"{scheme.partition('+')[0]}{separator}{rest}" if separator else url


def is_malformed(url: str) -> bool:
    """An unescaped sign moves pieces of the password into the host, port or name, which libpq's errors quote."""
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(libpq_url(url)).items()}
    except psycopg.Error:
        return True
    # A socket's folder may lie in a home such as /home/name@domain.
    host = "" if parts.get("host", "").startswith("/") else parts.get("host", "")
    return "@" in host + parts.get("dbname", "") or bool(parts.get("port", "").strip("0123456789,"))
