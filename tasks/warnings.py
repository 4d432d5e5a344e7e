"""Words a furnace's warnings, and queues their email."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import Connection

from db import forecasts, outbox
from db.outbox import Message
from models.common.contracts import Predictions
from models.permeability.alarms import WARNING_H
from models.permeability.hours import HOUR
from models.permeability.labels import labels
from models.permeability.warnings import WarningEpisode, standing, warning_episodes, worth_an_email
from plant.config import Furnace
from tasks.site import Site
from templates.sentences import say

LONGEST_EPISODE = timedelta(days=7)
"""A warning that stands for longer is sent again."""


def worded(predictions: Predictions, unit: Furnace) -> Predictions:
    """Returns the predictions with a `message` beside the facts of each warning."""
    raised, label = predictions.warnings, labels(unit)
    messages = [say("furnace.warning", w=row, labels=label, ahead_h=WARNING_H) for row in raised.itertuples()]
    return replace(predictions, warnings=raised.assign(message=messages))


def queue_warning(connection: Connection, site: Site, unit: Furnace, latest_reading: datetime) -> None:
    """Queues one email for the live warnings of the newest hour, if one of their episodes is still owed one."""
    episodes = warning_episodes(forecasts.warnings(connection, unit.name, site.now - LONGEST_EPISODE, site.now))
    live = [each for each in episodes if each.origin == "live" and each.last > latest_reading - HOUR]
    if not live:
        return
    hour = max(each.last for each in live)
    if all(forecasts.any_queued(connection, _keys(unit, each)) for each in worth_an_email(episodes, hour)):
        return
    current = standing(episodes, hour)
    age_min = (site.now - latest_reading) / timedelta(minutes=1)
    body = [
        *(each.message for each in current),
        say("furnace.email_ending", latest=site.plant.local(latest_reading), age_min=age_min),
    ]
    subject = say("furnace.email_subject", unit=unit.name, kinds=[each.kind for each in current])
    message = Message(_keys(unit, current[0])[-1], "warning", site.now, subject, "\n\n".join(body) + "\n")
    outbox.queue(connection, message, site.plant.email.addresses("warning", unit.name))


def _keys(unit: Furnace, episode: WarningEpisode) -> list[str]:
    """An email is named by its hour, and tells of every warning that stands then."""
    return [
        f"warning {unit.name} at {hour.isoformat()}" for hour in pd.date_range(episode.first, episode.last, freq="h")
    ]
