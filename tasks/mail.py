"""Queues alerts, each once, and delivers whatever is queued."""

import hashlib
import smtplib
from datetime import timedelta

from sqlalchemy import Connection

from db import outbox
from db.engine import exclusive
from db.operations import record_outcome
from db.outbox import Message, Status
from models.permeability.warnings import WARNING_H
from plant import clock
from reports.email import compose, smtp_session
from tasks.site import Site

RETRY_FOR = timedelta(days=3)
# A warning would mislead after the hours that it looks ahead.
WARNING_STANDS_FOR = timedelta(hours=WARNING_H)
REFUSALS = (smtplib.SMTPRecipientsRefused, smtplib.SMTPResponseException, smtplib.SMTPNotSupportedError)


def note_outcome(
    connection: Connection, site: Site, step: str, unit: str, error: str | None, *, daily: bool = False
) -> None:
    """Records how a step went. The administrators hear once of each run of failures, or `daily` while it lasts."""
    if not site.is_present:
        return
    outcome = record_outcome(connection, step, unit, error, site.now)
    if error and outcome.failing_since:
        subject = f"{unit} {step} needs attention".strip()
        more = "This email repeats daily" if daily else "You get no further email"
        key = f"alert {step} {unit} {outcome.failing_since.isoformat()}" + (f" {site.now:%F}" if daily else "")
        message = Message(
            key, "alert", site.now, subject, f"{error}\n\n{more} until this has worked again. See `tuyere status`.\n"
        )
        outbox.queue(connection, message, site.plant.email.administrators)


def deliver(site: Site) -> list[str]:
    """Tries each waiting delivery once, recording it at once, and says what happened."""
    notes = []
    with exclusive(site.engine, "mail"):
        with site.engine.connect() as connection:
            waiting = outbox.pending(connection)
        outage = ""
        for message, recipient in waiting:
            status: Status = "pending"
            age = site.now - message.created_at
            try:
                if message.kind == "warning" and age > WARNING_STANDS_FOR:
                    status, detail = "failed", "the warning is out of date"
                elif outage:
                    detail = outage
                else:
                    status, detail = _send(site, message, recipient)
            except OSError as error:
                detail = f"{type(error).__name__}: {error}"
                # Every other message would wait for its time-out too, or repeat a login until the account locks.
                if not isinstance(error, REFUSALS) or isinstance(error, smtplib.SMTPAuthenticationError):
                    outage = detail
            if status == "pending" and age > RETRY_FOR:
                status = "failed"
            with site.engine.begin() as connection:
                outbox.record_attempt(connection, message.key, recipient, status, detail, clock.now())
            outcome = {
                "sent": "sent",
                "saved": f"no mail server is set, so it is saved as {detail}",
                "pending": f"not delivered, and will be retried ({detail})",
                "failed": f"given up ({detail})",
            }
            notes.append(f"Email to {recipient}: {outcome[status]}")
    return notes


def _send(site: Site, message: Message, recipient: str) -> tuple[Status, str]:
    email = compose(message, site.plant, recipient)
    if site.settings.smtp_host:
        with smtp_session(site.settings) as session:
            session.send_message(email)
        return "sent", ""
    identity = hashlib.sha256(email["Message-ID"].encode()).hexdigest()[:8]
    path = site.settings.reports_folder / "outbox" / f"{message.created_at:%Y-%m-%d}-{message.kind}-{identity}.eml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(email.as_bytes())
    return "saved", str(path)
