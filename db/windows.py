"""Windows that a change of limits puts out of force."""

from datetime import datetime

from sqlalchemy import Connection, literal, select

from db.tables import Time
from db.tables.advice import replaced_windows, windows


def set_aside(connection: Connection, model_id: int, now: datetime) -> None:
    """Moves a model's windows into the history."""
    own = windows.c.model_id == model_id
    rows = select(windows, literal(now, Time)).where(own)
    connection.execute(replaced_windows.insert().from_select([*windows.c.keys(), "replaced_at"], rows))
    connection.execute(windows.delete().where(own))
