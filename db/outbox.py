"""Queued email, and each recipient's delivery."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, text

type Status = Literal["pending", "sent", "saved", "failed"]


@dataclass(frozen=True)
class Message:
    key: str
    """Names the occasion. A recipient gets one message for each."""
    kind: str
    created_at: datetime
    subject: str
    body: str
    attachment_name: str | None = None
    attachment: bytes | None = None


def queue(connection: Connection, message: Message, recipients: Iterable[str]) -> bool:
    """Says whether the message was new."""
    statement = """insert into messages
                   values (:key, :kind, :created_at, :subject, :body, :attachment_name, :attachment)
                   on conflict do nothing"""
    addresses = [{"key": message.key, "recipient": recipient} for recipient in set(recipients)]
    if not addresses or not connection.execute(text(statement), vars(message)).rowcount:
        return False
    connection.execute(
        text("insert into deliveries (message_key, recipient, status) values (:key, :recipient, 'pending')"), addresses
    )
    return True


def queued_since(connection: Connection, key_prefix: str, moment: datetime) -> bool:
    query = text("select exists (select from messages where starts_with(key, :prefix) and created_at >= :moment)")
    return bool(connection.scalar(query, {"prefix": key_prefix, "moment": moment}))


def pending(connection: Connection) -> list[tuple[Message, str]]:
    """Each message with a recipient who still lacks it, oldest first."""
    query = """select m.*, d.recipient from deliveries d join messages m on m.key = d.message_key
               where d.status = 'pending' order by m.created_at, m.key, d.recipient"""
    return [(Message(*row[:-1]), row[-1]) for row in connection.execute(text(query))]


def record_attempt(
    connection: Connection, key: str, recipient: str, status: Status, detail: str, now: datetime
) -> None:
    connection.execute(
        text(
            """update deliveries set status = :status, detail = :detail, attempts = attempts + 1, last_attempt_at = :now
               where (message_key, recipient) = (:key, :recipient)"""
        ),
        {"key": key, "recipient": recipient, "status": status, "detail": detail, "now": now},
    )
    # The PDF is in the reports folder; the database needs it only while someone waits for it.
    connection.execute(
        text(
            """update messages set attachment = null where key = :key
               and not exists (select from deliveries where message_key = :key and status = 'pending')"""
        ),
        {"key": key},
    )


def undelivered(connection: Connection, failed_since: datetime) -> list[tuple[str, str, str]]:
    """Recipient, subject and cause."""
    query = """select d.recipient, m.subject, d.detail from deliveries d join messages m on m.key = d.message_key
               where d.status = 'pending' or d.status = 'failed' and d.last_attempt_at >= :since
               order by m.created_at"""
    return [(row[0], row[1], row[2]) for row in connection.execute(text(query), {"since": failed_since})]
