"""Lab results and additions that came before their heat."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

import pandas as pd
from sqlalchemy import Connection, text

from db.frames import append_frame
from db.tables import waiting_rows
from plant.config import Converter
from plant.identity import plain_number


def keep_waiting(connection: Connection, unit: Converter, rows: pd.DataFrame, import_number: int | None) -> None:
    """Keeps rows of a batch until their heats arrive."""
    cells = [
        json.dumps({name: cell for name, cell in row.items() if pd.notna(cell)}, default=str)
        for row in rows.to_dict("records")
    ]
    frame = pd.DataFrame({"plain_number": rows["heat_id"].map(plain_number).tolist(), "cells": cells})
    append_frame(connection, "waiting_rows", frame, unit=unit.name, import_number=import_number)


def take_waiting(
    connection: Connection, unit: Converter, numbers: Iterable[str] | None
) -> Iterator[tuple[int | None, pd.DataFrame]]:
    """Removes the waiting rows with these heat numbers, or all, and yields them by import, in the order they came."""
    statement = waiting_rows.delete().filter_by(unit=unit.name).returning(waiting_rows)
    if numbers is not None:
        plain = list({plain_number(number) for number in numbers})
        statement = statement.where(text("plain_number = any(:plain)").bindparams(plain=plain))
    taken = sorted(connection.execute(statement), key=lambda row: row.id)
    for import_number, rows in groupby(taken, lambda row: row.import_number):
        frame = pd.DataFrame([row.cells for row in rows])
        # Rows that belong to no import came one after another, so each corrects those before it.
        yield import_number, frame if import_number else frame.assign(file_ordinal=range(len(frame)))
