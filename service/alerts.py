"""With the database or the plant file broken, no flow can queue an alert. This one goes straight to the server."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from db.outbox import Message
from plant.config import Plant
from plant.settings import Settings
from reports.email import compose
from tasks.smtp import Sender

# A restart of the database or an edit of the plant file is over by then.
ALERT_AFTER = timedelta(minutes=5)
# RFC 5321, 4.5.4.1. It also keeps an expired password from locking the account.
RETRY_AFTER = timedelta(minutes=30)


@dataclass
class Trouble:
    """One stretch of time in which the service cannot run."""

    since: datetime
    tried_at: datetime | None = None
    settled: set[str] = field(default_factory=set)
    """The addresses that the server has accepted, or has refused for good."""

    def alert(self, cause: str, settings: Settings, plant: Plant, now: datetime) -> None:
        """Emails each administrator once, if the trouble has lasted."""
        if not settings.smtp_host or now < (self.tried_at + RETRY_AFTER if self.tried_at else self.since + ALERT_AFTER):
            return
        message, sender = (
            Message("service", "alert", self.since, "The service cannot run", f"{cause}\n"),
            Sender(settings),
        )
        for address in set(plant.email.administrators) - self.settled:
            if sender.send(compose(message, plant, address)).status != "pending":
                self.settled.add(address)
        self.tried_at = now
