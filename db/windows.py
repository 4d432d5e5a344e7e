"""Windows that a change of limits puts out of force."""

from datetime import datetime

from sqlalchemy import Connection, text


def set_aside(connection: Connection, model_id: int, now: datetime) -> None:
    """Moves a model's windows into the history."""
    move = """with replaced as (delete from windows where model_id = :id returning *)
              insert into replaced_windows select *, :now from replaced"""
    connection.execute(text(move), {"id": model_id, "now": now})
