"""Keeps what the view `heats` shows beside the stored values: limits, shifts, latest inputs and the slag balance."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import batched

import pandas as pd
from sqlalchemy import Connection, select

from db.charges import review_advice
from db.frames import append_frame
from db.heats import Latest, latest_versions
from db.tables import among, grades, heat_details, heats, shift_starts, upsert
from db.versions import modelled
from models.phosphorus.features import BALANCE_FEATURES, heat_features
from plant.config import Converter, Plant
from plant.shifts import shifts_ending

HEATS_AT_ONCE = 20_000


def refresh_details(connection: Connection, plant: Plant, unit: Converter) -> None:
    """Brings every stored heat's grade, limit, shift and slag balance into line with the plant file."""
    connection.execute(shift_starts.delete().filter_by(unit=unit.name))
    starts = [{"unit": unit.name, "name": name, "starts": starts} for name, starts in plant.shifts.items()]
    connection.execute(shift_starts.insert(), starts)
    keys = connection.scalars(select(heats.c.heat_id).filter_by(unit=unit.name).distinct())
    derive_details(connection, unit, list(keys))


def derive_details(connection: Connection, unit: Converter, keys: list[str]) -> None:
    """Works out the details of these heats again, and drops those of the heats that are no longer stored."""
    for chosen in batched(keys, HEATS_AT_ONCE, strict=False):
        _delete(connection, unit, chosen)
        latest = latest_versions(connection, unit, among(heats.c.heat_id, chosen))
        if not latest.heats.empty:
            store_details(connection, unit, latest)


def store_details(connection: Connection, unit: Converter, latest: Latest) -> None:
    """Replaces the details of these heats."""
    _delete(connection, unit, latest.heats.index)
    review_advice(connection, unit, latest.heats.index)
    for written in latest.heats["grade"].unique():
        grade, limit_ppm = unit.grade_name(written), unit.turndown_limit_ppm(written)
        upsert(connection, grades, unit=unit.name, written=written, grade=grade, limit_ppm=limit_ppm)
    inputs = latest.signals[modelled(latest.signals, unit)]
    balance = heat_features(inputs, unit).filter(BALANCE_FEATURES).drop(columns=inputs.columns, errors="ignore")
    details = {
        "heat_id": latest.heats.index,
        "shift": _shifts(connection, unit, latest.heats["tapped_at"]),
        "categories": as_json(latest.categories.replace("", None)),
        "inputs": as_json(pd.concat([inputs, balance], axis=1)),
    }
    append_frame(connection, "heat_details", pd.DataFrame(details), unit=unit.name)


def as_json(frame: pd.DataFrame) -> list[str]:
    """Returns each row as a JSON object, with null for a blank. A column that is all blank is left out."""
    frame = frame.dropna(axis=1, how="all")
    return frame.to_json(orient="records", lines=True).splitlines() if frame.size else ["{}"] * len(frame)


def _delete(connection: Connection, unit: Converter, keys: Iterable[str]) -> None:
    connection.execute(heat_details.delete().filter_by(unit=unit.name).where(among(heat_details.c.heat_id, keys)))


def _shifts(connection: Connection, unit: Converter, taps: pd.Series[pd.Timestamp]) -> list[str]:
    query = select(shift_starts).filter_by(unit=unit.name)
    starts = {row.name: row.starts for row in connection.execute(query)}
    plant = Plant(name="", timezone=unit.timezone, **({"shifts": starts} if starts else {}))
    periods = shifts_ending(plant, taps.min(), taps.max() + timedelta(days=2))
    ends = pd.DatetimeIndex([period.end for period in periods])
    return [periods[position].name for position in ends.searchsorted(taps, side="right")]
