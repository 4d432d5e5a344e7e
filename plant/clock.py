"""The one place that reads the time, so that a benchmark can drive a year through the flows."""

from datetime import UTC, datetime


def now() -> datetime:
    """Returns the present time in UTC."""
    return datetime.now(UTC)
