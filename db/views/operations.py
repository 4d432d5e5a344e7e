"""Views of the service's own work."""

from db.views.view import View

VIEWS = [
    View(
        "report_deliveries",
        "One email to one recipient",
        "deliveries t join messages m on m.key = t.message_key",
        {
            "m.kind": "shift, monthly, warning or alert",
            "m.key as occasion": "The period or episode that the email is about",
            "m.subject": "The subject line",
            "m.created_at": "When it was queued",
            "t.recipient": "The address",
            "t.status": "sent, saved (as .eml, with no server set), pending (will be retried) or failed (given up)",
            "t.attempts": "Attempts so far",
            "t.last_attempt_at": "Time of the latest attempt",
            "t.detail": "The server's refusal, or where the message was saved",
        },
    ),
]
