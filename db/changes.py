"""Cheap signs that the database has changed, for a process that keeps models and data loaded."""

from datetime import datetime

from sqlalchemy import Connection, text

from db.engine import STORE
from db.latest import latest_time
from plant.config import Unit

_MILESTONES = text(
    """select (select model_id from champions where unit = :unit),
              (select settings_hash from applied_settings where unit = :unit),
              (select count(*) + count(undone_at) from imports where unit = :unit)"""
)
_ROWS_WRITTEN = text(
    f"""select sum(pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid))
        from pg_class where relkind = 'r' and relnamespace = '{STORE}'::regnamespace"""
)


def milestones(connection: Connection, unit: Unit, now: datetime) -> tuple[object, ...]:
    """Returns values that change at once with the unit's champion, applied settings, imports and latest row."""
    return *connection.execute(_MILESTONES, {"unit": unit.name}).one(), latest_time(connection, unit, now)


def rows_written(connection: Connection) -> int:
    """Returns a count that any write to tuyere's tables changes. Postgres publishes it up to ten seconds late."""
    return int(connection.scalar(_ROWS_WRITTEN) or 0)
