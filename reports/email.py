"""Email as a document."""

import hashlib
from contextlib import suppress
from email.message import EmailMessage
from email.utils import format_datetime

import idna

from db.outbox import Message
from plant.config import Plant


def compose(message: Message, plant: Plant, recipient: str) -> EmailMessage:
    """Returns the message as one recipient's email."""
    email, sender = EmailMessage(), _with_ascii_domain(plant.email.sender)
    email["From"] = sender
    email["To"] = _with_ascii_domain(recipient)
    email["Subject"] = " ".join(f"{'[Simulated] ' if plant.simulated else ''}{plant.name}: {message.subject}".split())
    email["Date"] = format_datetime(message.created_at.astimezone(plant.zone))
    # The same on every attempt, so that a mailbox drops the copy that follows a crash in mid-send.
    identity = hashlib.sha256(f"{plant.name} {message.key} {message.created_at.timestamp()} {recipient}".encode())
    email["Message-ID"] = f"<{identity.hexdigest()[:32]}@{sender.rpartition('@')[2]}>"
    email["Auto-Submitted"] = "auto-generated"
    email.set_content(message.body, cte="quoted-printable")
    if message.attachment:
        email.add_attachment(
            message.attachment, maintype="application", subtype="pdf", filename=message.attachment_name
        )
    return email


def _with_ascii_domain(address: str) -> str:
    """Every mail server takes hüttenwerk.example in its IDNA form, and few take it as it is."""
    name, _, domain = address.rpartition("@")
    with suppress(idna.IDNAError):
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    return f"{name}@{domain}"
