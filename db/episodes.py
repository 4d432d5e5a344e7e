"""A furnace's upsets, wind cuts and stoppages, derived from its stored hours."""

from dataclasses import fields
from datetime import datetime

import pandas as pd
from sqlalchemy import Connection, func, select

from db.frames import append_frame, read_frame
from db.hours import COLUMNS, corrected_after, known_hours
from db.tables import furnace_episodes, furnace_hours
from models.permeability.alarms import WARNING_H
from models.permeability.episodes import Episode, find_episodes
from models.permeability.hours import HOUR, MEMORY, UNHEARD
from plant.config import Furnace

_episode, _hour = furnace_episodes.columns, furnace_hours.columns


def derive_episodes(connection: Connection, unit: Furnace, kept_until: datetime | None) -> None:
    """Replaces the episodes that the hours after `kept_until` can lengthen or begin, or else all."""
    stale, hours = furnace_episodes.delete().filter_by(unit=unit.name), select(*_hour["hour", *COLUMNS])
    start = None
    if kept_until:
        heard = (_hour.unit == unit.name, _hour.hour <= kept_until, _hour.state.not_in(UNHEARD))
        start = (connection.scalar(select(func.max(_hour.hour)).where(*heard)) or kept_until) - WARNING_H * HOUR
        open_since = select(func.min(_episode.started_at)).where(_episode.unit == unit.name, _episode.ended_at >= start)
        start = min(start, connection.scalar(open_since) or start)
        stale, hours = stale.where(_episode.started_at >= start), hours.where(_hour.hour >= start - MEMORY)
    connection.execute(stale)
    frame = read_frame(connection, hours.where(_hour.unit == unit.name).order_by(_hour.hour)).set_index("hour")
    found = [vars(each) for each in find_episodes(frame) if start is None or each.started_at >= start]
    append_frame(connection, furnace_episodes.name, pd.DataFrame(found), unit=unit.name)


def known_episodes(
    connection: Connection, unit: Furnace, after: datetime, until: datetime, as_of: datetime
) -> list[Episode]:
    """Returns the episodes with an hour in (after, until], oldest first, as they stood at `as_of`."""
    query = select(furnace_episodes).where(_episode.unit == unit.name, _episode.ended_at > after)
    rows = read_frame(connection, query.where(_episode.started_at <= until).order_by(_episode.started_at))
    found = [Episode(*row) for row in rows[[each.name for each in fields(Episode)]].to_numpy(object)]
    last = max([until, *rows["ended_at"]])
    if last > as_of or corrected_after(connection, unit, after, last, as_of):
        found = find_episodes(known_hours(connection, unit, min([after, *rows["started_at"]]) - MEMORY, last, as_of))
    return [each for each in found if each.ended_at > after and each.started_at <= until]
