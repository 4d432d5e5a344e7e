"""The one place that reads the time, so that a benchmark can drive a year through the flows."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
