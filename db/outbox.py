"""Queued email, and each recipient's delivery."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, exists, select, update
from sqlalchemy.dialects.postgresql import insert

from db.tables import deliveries, messages

type Status = Literal["pending", "sent", "saved", "failed"]

_ADDRESSED = deliveries.join(messages, messages.c.key == deliveries.c.message_key)
_IS_PENDING = deliveries.c.status == "pending"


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


@dataclass(frozen=True)
class Undelivered:
    recipient: str
    subject: str
    detail: str
    is_pending: bool


def queue(connection: Connection, message: Message, recipients: Iterable[str]) -> bool:
    """Queues the message unless its key is known, and returns whether it did."""
    rows = [{"message_key": message.key, "recipient": address, "status": "pending"} for address in set(recipients)]
    once = insert(messages).values(asdict(message)).on_conflict_do_nothing().returning(messages.c.key)
    if not rows or not connection.scalar(once):
        return False
    connection.execute(insert(deliveries), rows)
    return True


def pending(connection: Connection) -> list[tuple[Message, str]]:
    """Returns each message with a recipient who still lacks it, oldest first."""
    query = select(messages, deliveries.c.recipient).select_from(_ADDRESSED).where(_IS_PENDING)
    rows = connection.execute(query.order_by(messages.c.created_at, messages.c.key, deliveries.c.recipient)).mappings()
    return [(Message(**{column.name: row[column] for column in messages.c}), row["recipient"]) for row in rows]


def record_attempt(
    connection: Connection, key: str, recipient: str, status: Status, detail: str, now: datetime
) -> None:
    """Stores how one delivery went."""
    of_message = deliveries.c.message_key == key
    connection.execute(
        update(deliveries)
        .where(of_message, deliveries.c.recipient == recipient)
        .values(status=status, detail=detail, attempts=deliveries.c.attempts + 1, last_attempt_at=now)
    )
    # The PDF is in the reports folder; the database needs it only while someone waits for it.
    awaited = exists().where(of_message, _IS_PENDING)
    connection.execute(update(messages).where(messages.c.key == key, ~awaited).values(attachment=None))


def has_untried(connection: Connection) -> bool:
    """Returns whether some delivery has not had its first attempt."""
    return bool(connection.scalar(select(exists().where(_IS_PENDING, deliveries.c.attempts == 0))))


def undelivered(connection: Connection, failed_since: datetime) -> list[Undelivered]:
    """Returns each delivery that waits, and each that failed lately if nothing has reached its recipient since."""
    later = deliveries.alias()
    reached = exists().where(
        later.c.recipient == deliveries.c.recipient,
        later.c.status == "sent",
        later.c.last_attempt_at > deliveries.c.last_attempt_at,
    )
    failed = (deliveries.c.status == "failed") & (deliveries.c.last_attempt_at >= failed_since) & ~reached
    query = select(deliveries.c.recipient, messages.c.subject, deliveries.c.detail, _IS_PENDING.label("is_pending"))
    rows = connection.execute(query.select_from(_ADDRESSED).where(_IS_PENDING | failed).order_by(messages.c.created_at))
    return [Undelivered(**row) for row in rows.mappings()]
