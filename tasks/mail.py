"""Queues alerts and furnace warnings, each once, and delivers whatever is queued."""

import hashlib
import smtplib
from datetime import datetime, timedelta

from sqlalchemy import Connection

from db import outbox
from db.engine import exclusive
from db.operations import record_outcome
from db.outbox import Message, Status
from db.predictions import stored_warnings
from models.permeability.warnings import WARNING_H
from plant import clock
from plant.config import Furnace
from reports.email import compose, smtp_session
from tasks.site import Site

RETRY_FOR = timedelta(days=3)
# A warning would mislead after the hours that it looks ahead.
WARNING_STANDS_FOR = timedelta(hours=WARNING_H)
# Warnings closer together than this belong to one episode.
EPISODE_GAP = timedelta(hours=4)
LONGEST_EPISODE = timedelta(days=7)
REFUSALS = (smtplib.SMTPRecipientsRefused, smtplib.SMTPResponseException, smtplib.SMTPNotSupportedError)


def note_outcome(connection: Connection, site: Site, step: str, unit: str, error: str | None) -> None:
    """Records how a step went. The administrators hear once of each run of failures."""
    if not site.is_present:
        return
    outcome = record_outcome(connection, step, unit, error, site.now)
    if error and outcome.failing_since:
        subject = f"{unit} {step} needs attention".strip()
        body = f"{error}\n\nYou get no further email until this has worked again. See `tuyere status`.\n"
        message = Message(f"alert {step} {unit} {outcome.failing_since.isoformat()}", "alert", site.now, subject, body)
        outbox.queue(connection, message, site.plant.email.administrators)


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
