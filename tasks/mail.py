"""Queues alerts, each once, and delivers whatever is queued."""

import hashlib
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection

from db import outbox
from db.engine import exclusive
from db.operations import record_outcome
from db.outbox import Message
from models.permeability.alarms import WARNING_H
from plant import clock
from reports.email import compose
from tasks.site import Site
from tasks.smtp import Attempt, Sender
from templates.sentences import say

RETRY_FOR = timedelta(days=3)
# A warning would mislead after the hours that it looks ahead.
WARNING_STANDS_FOR = timedelta(hours=WARNING_H)


@dataclass(frozen=True)
class Delivery:
    recipient: str
    attempt: Attempt

    @property
    def sentence(self) -> str:
        return say("service.delivery", recipient=self.recipient, attempt=self.attempt)


def alert(connection: Connection, site: Site, occasion: str, subject: str, *paragraphs: str) -> None:
    """Queues an email to the administrators, once for each occasion."""
    message = Message(f"alert {occasion}", "alert", site.now, subject, "\n\n".join(paragraphs) + "\n")
    outbox.queue(connection, message, site.plant.email.administrators)


def note_outcome(
    connection: Connection, site: Site, step: str, unit: str, error: str | None, *, daily: bool = False
) -> None:
    """Records how a step went. The administrators hear once of each run of failures, or `daily` while it lasts."""
    if not site.is_present:
        return
    outcome = record_outcome(connection, step, unit, error, site.now)
    if error and outcome.failing_since:
        occasion = f"{step} {unit} {outcome.failing_since.isoformat()}" + (f" {site.now:%F}" if daily else "")
        subject = say("service.needs_attention", unit=unit, step=step)
        alert(connection, site, occasion, subject, error, say("service.until_mended", daily=daily))


def deliver(site: Site) -> list[Delivery]:
    """Tries each waiting delivery once, recording it at once, and returns how each went."""
    sender, deliveries = Sender(site.settings), []
    with exclusive(site.engine, "mail"):
        with site.engine.connect() as connection:
            waiting = outbox.pending(connection)
        if not site.settings.smtp_host and site.settings.mail_marker.exists():
            return [Delivery(to, Attempt("pending", say("service.left_to_service"))) for _, to in waiting]
        for message, recipient in waiting:
            age = site.now - message.created_at
            if message.kind == "warning" and age > WARNING_STANDS_FOR:
                attempt = Attempt("failed", say("service.warning_expired"))
            elif site.settings.smtp_host:
                attempt = sender.send(compose(message, site.plant, recipient))
            else:
                attempt = _save(site, message, recipient)
            if attempt.status == "pending" and age > RETRY_FOR:
                attempt = replace(attempt, status="failed")
            deliveries.append(Delivery(recipient, attempt))
            with site.engine.begin() as connection:
                outbox.record_attempt(connection, message.key, recipient, attempt.status, attempt.detail, clock.now())
                if attempt.status == "failed" and message.kind != "alert":
                    subject, body = say("service.undeliverable", recipient=recipient), deliveries[-1].sentence
                    alert(
                        connection, site, f"undeliverable {recipient} {site.now:%G-%V}", subject, message.subject, body
                    )
    return deliveries


def _save(site: Site, message: Message, recipient: str) -> Attempt:
    email = compose(message, site.plant, recipient)
    identity = hashlib.sha256(email["Message-ID"].encode()).hexdigest()[:8]
    path = site.settings.reports_folder / "outbox" / f"{message.created_at:%Y-%m-%d}-{message.kind}-{identity}.eml"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(email.as_bytes())
    except OSError as error:
        return Attempt("pending", str(error))
    return Attempt("saved", str(path))
