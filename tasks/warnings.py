"""Queues the email of a furnace's warnings."""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from db import outbox
from db.forecasts import stored_warnings
from db.outbox import Message
from plant.config import Furnace
from tasks.site import Site

# Warnings closer together than this belong to one episode.
EPISODE_GAP = timedelta(hours=4)
LONGEST_EPISODE = timedelta(days=7)


def queue_warning(connection: Connection, site: Site, unit: Furnace, latest_reading: datetime) -> None:
    """One message an episode, while the newest hour carries a live warning."""
    warnings = stored_warnings(connection, unit, site.now - LONGEST_EPISODE)
    warnings = warnings[warnings["kind"] != "no_forecast"]
    current = warnings[(warnings["origin"] == "live") & (warnings["issued_at"] > latest_reading - timedelta(hours=1))]
    if current.empty:
        return
    hours = warnings["issued_at"]
    episode_start = hours[~(hours.diff() <= EPISODE_GAP)].iloc[-1]
    prefix = f"warning {unit.name} at "
    if outbox.queued_since(connection, prefix, episode_start):
        return
    age_min = (site.now - latest_reading) / timedelta(minutes=1)
    body = [
        *current["message"],
        f"The latest reading is from {site.plant.local(latest_reading)}, {age_min:.0f} minutes before this warning.",
        "You get no further email about this episode.",
    ]
    subject = f"{unit.name} warning: {', '.join(current['kind']).replace('_', ' ')}"
    message = Message(f"{prefix}{hours.iloc[-1].isoformat()}", "warning", site.now, subject, "\n\n".join(body) + "\n")
    outbox.queue(connection, message, site.plant.email.addresses("warning", unit.name))
