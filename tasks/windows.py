"""Stores a model's operating windows, with their sentences."""

import pandas as pd
from sqlalchemy import Connection

from db.model_store import save_table
from plant.config import Unit


def save_windows(connection: Connection, unit: Unit, model_id: int, windows: pd.DataFrame) -> None:
    """Stores the windows that a kind's `advise` gave."""
    save_table(connection, "windows", model_id, windows)
