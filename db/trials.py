"""The outcomes of the plant file's trials."""

import pandas as pd
from sqlalchemy import Connection

from db.engine import lock_until_commit
from db.frames import append_frame
from db.tables import trial_outcomes


def replace_trials(connection: Connection, unit: str, outcomes: pd.DataFrame) -> None:
    """Stores these outcomes in place of all that the unit had."""
    lock_until_commit(connection, f"trials {unit}")
    connection.execute(trial_outcomes.delete().where(trial_outcomes.c.unit == unit))
    append_frame(connection, trial_outcomes.name, outcomes, unit=unit)
