"""Email as a document, and the SMTP session that carries it."""

import hashlib
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import format_datetime

from db.outbox import Message
from plant.config import Plant
from plant.settings import Settings


def compose(message: Message, plant: Plant, recipient: str) -> EmailMessage:
    email = EmailMessage()
    email["From"] = plant.email.sender
    email["To"] = recipient
    email["Subject"] = " ".join(f"{'[Simulated] ' if plant.simulated else ''}{plant.name}: {message.subject}".split())
    email["Date"] = format_datetime(message.created_at.astimezone(plant.zone))
    # The same on every attempt, so that a mailbox drops the copy that follows a crash in mid-send.
    identity = hashlib.sha256(f"{plant.name} {message.key} {message.created_at.timestamp()} {recipient}".encode())
    email["Message-ID"] = f"<{identity.hexdigest()[:32]}@{plant.email.sender.rpartition('@')[2]}>"
    email["Auto-Submitted"] = "auto-generated"
    email.set_content(message.body, cte="quoted-printable")
    if message.attachment:
        email.add_attachment(
            message.attachment, maintype="application", subtype="pdf", filename=message.attachment_name
        )
    return email


@contextmanager
def smtp_session(settings: Settings) -> Iterator[smtplib.SMTP]:
    """Connected and logged in, with the server's certificate verified. Every failure is an OSError."""
    if settings.smtp_user and settings.smtp_security == "none":
        raise smtplib.SMTPException(
            "the password would travel unencrypted; set TUYERE_SMTP_SECURITY to starttls or tls"
        )
    trust = ssl.create_default_context(cafile=settings.smtp_ca_file)
    address = (settings.smtp_host or "", settings.smtp_port)
    if settings.smtp_security == "tls":
        opened: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=settings.smtp_timeout_s, context=trust)
    else:
        opened = smtplib.SMTP(*address, timeout=settings.smtp_timeout_s)
    with closing(opened) as session:
        if settings.smtp_security == "starttls":
            session.starttls(context=trust)
        if settings.smtp_user:
            session.login(
                settings.smtp_user, settings.smtp_password.get_secret_value() if settings.smtp_password else ""
            )
        yield session
        # What the server accepted stays accepted, however the goodbye goes.
        with suppress(OSError):
            session.quit()
